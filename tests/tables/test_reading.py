"""Each kind of file that is easy to misread."""

import bz2
import csv
import gzip
import io
import lzma
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulesplit import RuleSplitClassifier, load_model
from rulesplit.errors import RuleSplitError
from rulesplit.tables.reading import Hints, open_table

PLAIN = "size,town,y\n1.5,Oslo,a\n2.5,Bern,b\n4,Oslo,a\n"
VALUES = {"size": [1.5, 2.5, 4], "town": ["Oslo", "Bern", "Oslo"], "y": ["a", "b", "a"]}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, name="t.csv", **hints):
    """The values, and the notes as one text."""
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    file = open_table(Path(name), ["y"], Hints(**hints))
    _, table = file.learn({name: None for name in file.cells if name not in file.index})
    return table.astype(object).where(table.notna(), None).to_dict("list"), " ".join(file.notes)


def sheet(rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("t.xlsx")
    return read(None, "t.xlsx")


def zipped(content, names=("t.csv", "__MACOSX/._t.csv")):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return packed.getvalue()


WORD = st.text("bcé東 ,;|\t\"'\n\\#", max_size=8).map(lambda text: f"k{text}z")


@given(
    st.lists(st.tuples(WORD, st.floats(-1e9, 1e9), WORD), min_size=1, max_size=12),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([bytes, gzip.compress]),
    st.booleans(),
)
def test_a_table_in_any_dialect_comes_back(rows, separator, quoting, end, encoding, pack, title):
    text = io.StringIO("A title" + end * 2 if title else "", newline="")
    text.seek(0, io.SEEK_END)
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=end)
    writer.writerows([("note", "size", "y"), *rows])
    expected = dict(zip(("note", "size", "y"), map(list, zip(*rows, strict=True)), strict=True))
    assert read(pack(text.getvalue().encode(encoding)))[0] == expected


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(PLAIN.encode(), mtime=0),
        bz2.compress(PLAIN.encode()),
        lzma.compress(PLAIN.encode()),
        pa.compress(PLAIN.encode(), "zstd", asbytes=True),
        zipped(PLAIN),
        "'size'\t'town'\t'y'\n1.5\t'Oslo'\t'a'\n2.5\t'Bern'\t'b'\n4\t'Oslo'\t'a'\n",
        PLAIN.replace("a\n", "a\r\n"),
        pd.DataFrame(VALUES, [7, 7, 9]).to_csv(),
        '"size","town","y"\n"r1",1.5,"Oslo","a"\n"r2",2.5,"Bern","b"\n"r3",4,"Oslo","a"\n',
        PLAIN + "Total,,\n",
        PLAIN.replace("y\n", "y\n(m),,-\n"),
        PLAIN + "\nSource: our own survey\n",
    ],
)
def test_these_read_like_the_plain_file(content):
    assert read(content)[0] == VALUES


@pytest.mark.parametrize("last", ["66,Total,132", "66,,132", "Mean,,11"])
def test_a_total_is_no_row_wherever_its_word_stands(last):
    body = "x,shop,y\n" + "".join(f"{i},a,{2 * i}\n" for i in range(12))
    values, notes = read(f"{body}{last}\n")
    assert (len(values["y"]), "Totals" in notes) == (12, True)
    assert len(read(f"{body}3,,6\n")[0]["y"]) == 13


def test_standard_input_and_a_folder_of_parquet_files(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(PLAIN.encode()))))
    assert read(None, "-")[0] == VALUES
    pd.DataFrame(VALUES, pd.Index([5, 9, 6], name="key")).to_parquet("parts", partition_cols="y")
    found = pd.DataFrame(read(None, "parts")[0]).sort_values("size")
    assert found.to_dict("list") == VALUES


def test_no_row_is_joined_to_another_or_lost_in_silence():
    for separator in ",\t":
        values, notes = read('n,s,y\n1,"big,0\n2,"big,1\n3,small,1\n'.replace(",", separator))
        assert (values["y"], "not closed" in notes) == ([0, 1, 1], True)
    assert read('n,s,y\n1,a,0\n2,"b,1\n3,c,1\n')[0]["n"] == [1, 2, 3]
    joined = 'n,s,y\n1,"a,0\n2,b",1\n'  # which is valid as it stands
    assert "--quote none" in read(joined)[1]
    assert read(joined, quote="none")[0]["y"] == [0, 1]
    assert read("n,s,y\n1,'tis,0\n2,boys',1\n#3,c,1\n")[0]["y"] == [0, 1, 1]
    assert read(f"s,y\n{'long ' * 60_000}x,a\nb,b\n")[0]["y"] == ["a", "b"]


def test_many_long_rows_are_read():
    assert len(read("s,y\n" + f"{'x' * 40_000},a\n" * 3000)[0]["y"]) == 3000


def test_typed_cells_keep_their_type_and_value():
    day = pd.Timestamp("2024-03-02")
    rows = [("dose", "note", "seen", "y"), (1.125, "1,5", day, 1), ("2,5", "7,25", "31.01.2024", 0)]
    values, _ = sheet([*rows, (3, "2,5", "01.02.2024", 1)])
    assert (values["dose"], values["seen"][0]) == ([1.125, 2.5, 3], day)
    end = np.array(["9999-12-31", "2024-01-01"], "M8[us]")
    table = pa.table(
        {"until": end, "code": ["20", "7"], "y": pa.array(["NA", "x"]).dictionary_encode()}
    )
    pq.write_table(table, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    values, _ = read(None, "t.parquet")
    assert (values["until"][0].year, values["code"]) == (9999, ["20", "7"])


def test_a_header_over_two_rows_is_one_header():
    rows = [
        ("y", "Before", None, "After", None),
        (None, "low", "high", "low", "last"),
        ("a", 1, 2, 3, 4),
    ]
    values, _ = sheet(rows, "A1:A2", "B1:C1", "D1:E1")
    assert values == {"y": ["a"], "Before low": [1], "high": [2], "After low": [3], "last": [4]}


def test_na_is_missing_only_where_it_cannot_be_a_value():
    content = "y,answer,size,metal\nEU,YES,1,Na\nNA,NA,NA,K\nAPAC,NO,-999,NA\n"
    values, notes = read(content)
    assert (values["y"][1], "--missing NA" in notes) == ("NA", True)
    assert (values["answer"][1], values["size"][1], values["metal"]) == (
        None,
        None,
        ["Na", "K", None],
    )
    values, _ = read(content, missing=["NA", "-999"])
    assert (values["y"][1], values["size"]) == (None, [1, None, None])


def test_a_stray_cell_never_changes_a_columns_type_in_silence():
    def table(cells):
        return "v,y\n" + "".join(f"{cell},a\n" for cell in cells)

    with pytest.raises(RuleSplitError, match=r"row 1 has 'about 7\.5'.*--missing"):
        read(table(["about 7.5", *np.arange(14) / 4]))
    with pytest.raises(RuleSplitError, match=r"takes dates.*, but row 3 has 'soon'"):
        read(table(["2024-01-01", "2024-01-02", "soon"]))
    assert "categories, because row 4 has 'many'" in read(table([1, 2, 2, "many"]))[1]
    assert "categories, because row 3 has 'maybe'" in read(table([True, False, "maybe"]))[1]
    assert read(table([1.5, "07", 2]))[0]["v"] == [1.5, 7, 2]


@pytest.mark.parametrize("pack", [gzip.compress, zipped])
def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch, pack):
    monkeypatch.setattr("rulesplit.tables.sizes.MOST_BYTES", 10**6)
    with pytest.raises(RuleSplitError, match="larger than"):
        read(pack(PLAIN.encode() * 100_000))


def test_an_archive_that_is_cut_short_or_holds_two_files_is_named():
    with pytest.raises(RuleSplitError, match="damaged"):
        read(gzip.compress(PLAIN.encode())[:-12])
    with pytest.raises(RuleSplitError, match="has 2 files"):
        read(zipped(PLAIN, ["a.csv", "b.csv"]))


@pytest.fixture
def shops():
    rng = np.random.default_rng(100)
    shop = rng.choice([10, 20, 30, 40], 200)
    return pd.DataFrame(
        {"luck": rng.integers(30, size=200), "shop": shop, "y": np.where(shop % 20, "EU", "NA")}
    )


def test_columns_that_are_named_by_years_are_a_header_even_for_a_target_among_them(cli):
    values = np.random.default_rng(100).normal(size=(200, 4)).round(2)
    table = pd.DataFrame(values, columns=[2000, 2005, 2010, 2015]).assign(region=["n", "s"] * 100)
    table.to_csv("t.csv", index=False)
    status, out, _ = cli("find", "t.csv", "--target", "2010", "--out", "o")
    assert (status, "predicts “2010”" in out, "on 200 rows" in out) == (0, True, True)


def test_a_file_with_no_header_is_named_even_if_a_cell_equals_the_target(cli, shops):
    shops.to_csv("t.csv", header=False, index=False)
    for target in ("y", "15", str(shops.shop[0]), "column3"):
        assert (
            "no header; give --no-header"
            in cli("find", "t.csv", "--target", target, "--out", "o")[2]
        )
    assert (
        "from column2"
        in cli("find", "t.csv", "--no-header", "--target", "column3", "--out", "o")[1]
    )
    assert len(cli("predict", "o", "t.csv", "--no-header")[1].splitlines()) == 201


def test_two_spellings_are_one_value_and_one_name(cli, shops):
    shops.assign(y=[*shops.y[:150], *shops.y[150:].str.lower() + "."]).to_csv("t.csv")
    _, out, _ = cli("find", "t.csv", "--target", "Y", "--categories", "SHOP", "--out", "o")
    assert load_model("o").classes_.tolist() == ["EU", "NA"]
    for note in ("was read as 'EU'", "'y' was taken for 'Y'", "An index, which is no column"):
        assert note in out.replace("as 'NA', and", "as 'EU', and")
    shops.astype({"shop": float}).rename(columns=str.upper).to_csv("new.csv", index=False)
    _, out, err = cli("pick", "o", "new.csv")
    assert (out.endswith("--rule 1\n"), "new category" in err) == (True, False)
    cli("find", "t.csv", "--target", "y", "--as-written", "--out", "w")
    assert len(load_model("w").classes_) == 4


def test_a_model_remembers_the_users_marks_for_missing_cells(cli, shops):
    shops.assign(shop=shops.shop.where(shops.y == "EU", -1)).to_csv("t.csv", index=False)
    _, out, _ = cli("find", "t.csv", "--target", "y", "--missing", "-1", "--out", "o")
    assert "shop is missing → NA" in out
    assert "right on" in (out := cli("pick", "o", "t.csv")[1])
    assert pd.read_csv(
        io.StringIO(cli("predict", "o", "t.csv")[1]), keep_default_na=False
    ).rule_1.equals(shops.y)


def test_the_estimator_takes_polars_and_warns_of_lost_names():
    table = pl.DataFrame(
        {"day": pl.date_range(pl.date(2024, 1, 1), pl.date(2024, 9, 1), eager=True)}
    )
    table = table.sample(fraction=1, shuffle=True, seed=0)
    y = table["day"].dt.month() > 4
    model = RuleSplitClassifier(random_state=0).fit(table, y)
    assert (model.rules_[0].sketch[:20], model.score(table, y) > 0.98) in [
        (f"if day > 2024-0{m}", True) for m in ("4-29 ", "4-30 ", "5-01 ", "4-28 ")
    ]
    with pytest.warns(UserWarning, match="X does not have valid feature names"):
        model.predict(table.to_numpy())
