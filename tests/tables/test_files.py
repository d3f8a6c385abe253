import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulesplit.errors import RuleSplitError
from rulesplit.tables.cells import TEXT, CellReader
from rulesplit.tables.reading import Hints, open_table

CLEAN = """größe,town,paid,seen,label
1234.5,Zürich,True,2024-01-31,none
-0.25,"Bern, BE",False,2024-02-01,full
,none,,,full
"""
EUROPEAN = """größe;town;paid;seen;label
1.234,5;Zürich;TRUE;31.01.2024;none
-0,25;Bern, BE;FALSE;01.02.2024;full
-;none;#N/A;;full
"""
SPACED = """ größe , town ,paid,seen, label\u00a0
"1,234.50" , Zu\u0308rich ,true,1/31/2024, none
−0.25, "Bern, BE",false,2/1/2024,full
NA,none,?,null,full
"""
EXPECTED = {
    "größe": [1234.5, -0.25, None],
    "town": ["Zürich", "Bern, BE", "none"],
    "paid": [True, False, None],
    "seen": [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01"), None],
    "label": ["none", "full", "full"],
}


def read(path, decimal=None, **hints):
    file = open_table(path, ["label"], Hints(decimal=decimal, **hints))
    table = file.learn(dict.fromkeys(file.cells) | {"label": "label"})[1]
    assert table.index.tolist() == list(range(1, len(table) + 1))
    return table.astype(object).where(table.notna(), None).to_dict("list")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        EUROPEAN,
        SPACED,
        CLEAN.replace("-0.25", "0.25-")
        .replace("2024-01-31", "31 Jan 2024")
        .replace("2024-02-01", "1 February 2024"),
        CLEAN.encode("utf-8-sig"),
        EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
        EUROPEAN.replace(";", "\t").encode("utf-16"),
        EUROPEAN.replace(";", "|").replace("\n", "\r"),
        "sep=;\nReport, for 2024;;;;\n;;;;\n" + EUROPEAN,
        "label\nExported,today\n\n" + CLEAN.replace("\n", "\n\n,,,,\n  \n"),
        "".join(f",{line},\n" for line in CLEAN.splitlines()),
        CLEAN + CLEAN.splitlines()[0],
    ],
)
def test_text_as_people_save_it_reads_like_a_clean_file(saved, content):
    assert read(saved(content)) == EXPECTED


def test_workbooks_and_parquet_read_like_a_clean_file(tmp_path):
    table = pd.DataFrame(EXPECTED)
    table.to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["Made up"]}).to_excel(book, sheet_name="Notes", index=False)
        table.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "A title"
        book.sheets["Data"].merge_cells("F5:F6")
    assert read(tmp_path / "t.parquet") == read(tmp_path / "t.xlsx") == EXPECTED


def test_two_fitting_sheets_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for year in (2023, 2024):
            table = pd.DataFrame({"x": [year], "label": ["a"]})
            table.to_excel(book, sheet_name=str(year), index=False)
    with pytest.raises(RuleSplitError, match="sheets '2023', '2024'; choose one with --sheet"):
        read(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx", sheet="2024")["x"] == [2024]


def test_whatever_is_skipped_or_filled_is_noted(saved):
    notes = open_table(saved("Title\nx,y,label\n1,2,a\n\n3,4\n5,6,b\n"), ["label"]).notes
    assert [note.split()[0] for note in notes] == ["Lines", "Empty", "Rows"]
    assert all(note.endswith(": 1.") for note in notes)


def test_an_ambiguous_number_is_settled_by_other_columns_or_by_the_user(saved):
    assert read(saved("x;y;label\n1.234;0,5;a\n"))["x"] == [1234]
    assert read(saved("x;y;label\n1.234;0.5;a\n"))["x"] == [1.234]
    path = saved("x;label\n1,234;a\n")
    with pytest.raises(RuleSplitError, match=r"'1,234' in column 'x'.*--decimal"):
        read(path)
    assert [read(path, mark)["x"] for mark in ".,"] == [[1234], [1.234]]


@pytest.mark.parametrize(
    ("text", "order"),
    [("2/1/24 1:30 PM", "mdy"), ("01-02-2024 13:30:00", "dmy"), ("2024-02-01T14:30+01:00", None)],
)
def test_a_date_with_a_time(text, order):
    [date] = CellReader(order=order).learn(pd.Series([text], dtype=TEXT))[1]
    assert date == pd.Timestamp("2024-02-01 13:30")


def test_codes_stay_text_and_another_encoding_can_be_named(saved):
    path = saved("zip,label\n01234,Łódź\n12345,=A1\n7,'=A1\n".encode("cp1250"))
    expected = {"zip": ["01234", "12345", "7"], "label": ["Łódź", "=A1", "=A1"]}
    assert read(path, encoding="cp1250") == expected


@given(st.lists(st.floats(-1e15, 1e15), min_size=1, max_size=5), st.sampled_from(".,"))
def test_any_float_comes_back_exactly(values, mark):
    cells = pd.Series([repr(value).replace(".", mark) for value in values], dtype=TEXT)
    assert np.array_equal(CellReader(mark).learn(cells, "number")[1], values)


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "t.csv", "is empty"),
        ("x,label\n\n", "t.csv", "is empty"),
        ("x,x ,label\n1,2,a\n", "t.csv", "two columns are named 'x'"),
        ("x,lable\n1,a\n", "t.csv", "no column 'label'; did you mean 'lable'"),
        ("LABEL,Label\n1,a\n", "t.csv", "could be the column 'LABEL' or 'Label'"),
        ("x,label\n1,a\n1,5,a\n2,b\n", "t.csv", "row 2 has 3 cells, but the header has 2"),
        ('x,y,label\n1,"2,5",a\n1,"2,a\n3,4,b\n5,6,b\n', "t.csv", "quote is not closed"),
        ("d,label\n01/02/2024,a\n", "t.csv", "day or the month first"),
        ("d,label\n2024-02-30,a\n", "t.csv", "row 1 has '2024-02-30'"),
        (",".join(map(str, range(1001))), "t.csv", "more than 1,000 columns"),
        (bytes(range(256)), "t.csv", "not text|not look like text"),
        (CLEAN, "t.xlsx", "damaged or of another format"),
        (CLEAN, "t.parquet", "damaged or of another format"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(saved, content, name, cause):
    with pytest.raises(RuleSplitError, match=cause):
        read(saved(content, name))


def test_a_long_file_is_refused_before_its_end(saved, monkeypatch):
    monkeypatch.setattr("rulesplit.tables.sizes.MOST_ROWS", 1000)
    with pytest.raises(RuleSplitError, match="more than 1,000 rows"):
        read(saved("x,label\n" + "1,a\n" * 15_000 + "a,row,that,is,too,long\n"))
