"""A fitted schema reads each later cell as training meant it, or names the cell and the option."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulesplit.encoders.tables import TableFeatures
from rulesplit.errors import RuleSplitError
from rulesplit.tables.cells import TEXT, CellReader, Field
from rulesplit.tables.fields import Schema

SWAP = str.maketrans(".,", ",.")
NUMBER_FORMS = [
    lambda v: f"{v:.3f}".rstrip("0").rstrip("."),
    lambda v: f"{v:,.3f}".rstrip("0").rstrip("."),
    lambda v: f"{v:.3f}".rstrip("0").rstrip(".").translate(SWAP),
    lambda v: f"{v:,.3f}".rstrip("0").rstrip(".").translate(SWAP),
    lambda v: f" € {v:,.4f}".replace(",", " "),
]
DATE_FORMS = [
    lambda day, form=form: day.strftime(form)
    for form in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%d %B %Y")
]
NUMBERS = st.one_of(st.integers(1, 9999).map(lambda n: n / 1000), st.integers(0, 99_999))
DATES = st.dates(datetime.date(1940, 1, 1), datetime.date(1999, 12, 31)).map(pd.Timestamp)
TRAINING = {
    "number": [0.5, 1.234, 20_000.25],
    "date": [pd.Timestamp("1940-01-25"), pd.Timestamp("1999-12-01")],
}


@st.composite
def columns(draw):
    """A field, the form that it was fitted on, another form, and new values."""
    kind = draw(st.sampled_from(["number", "date"]))
    forms, values = (NUMBER_FORMS, NUMBERS) if kind == "number" else (DATE_FORMS, DATES)
    fitted, other = draw(st.sampled_from(forms)), draw(st.sampled_from(forms))
    training = TRAINING[kind] + [pd.Timestamp("1970-01-20")] * (kind == "date")
    field, _ = CellReader(separator="\t").learn(cells(map(fitted, training)))
    return field, fitted, other, draw(st.lists(values, min_size=1, max_size=4))


def cells(texts):
    return pd.Series(list(texts), dtype=TEXT, name="x")


def answers(field, texts, **options):
    """The values, or None after a message that names one of the cells and an option."""
    try:
        return CellReader(separator="\t", **options).read(field, cells(texts)).tolist()
    except RuleSplitError as error:
        message = str(error)
    assert any(repr(text.strip()) in message for text in texts)
    assert "--decimal" in message or "--dates" in message
    return None


@given(columns())
def test_a_cells_value_never_depends_on_the_other_rows(column):
    field, fitted, other, values = column
    own = list(map(fitted, values))
    assert [answers(field, [text])[0] for text in own] == answers(field, own) == values
    mixed = own + list(map(other, values))
    for text, together in zip(mixed, answers(field, mixed) or (), strict=False):
        assert answers(field, [text]) in ([together], None)


@given(columns())
def test_another_spelling_is_read_rightly_or_named_with_the_option_that_settles_it(column):
    field, _, other, values = column
    if field.kind == "number":  # the last value shows which spelling it is
        values, option = [*values, 0.25], {"decimal": "," if "," in other(0.5) else "."}
    else:
        values = [*values, pd.Timestamp("1950-03-28")]
        option = {"order": "mdy" if other(values[-1]).startswith("03") else "dmy"}
    texts = list(map(other, values))
    assert answers(field, texts) in (values, None)
    assert answers(field, texts[-1:]) == values[-1:]
    assert answers(field, texts, **option) == values


def test_a_mark_that_training_never_had_is_not_guessed():
    field, _ = CellReader(separator="\t").learn(cells(["0.5", "1.234"]))
    assert [answers(field, texts) for texts in (["1,234"], ["1,234", "0,5"])] == [
        None,
        [1.234, 0.5],
    ]


@pytest.mark.parametrize(
    ("digits", "years"),
    [((41, 55, 70, 99, 0), (1941, 2000)), ((40, 65), (1940, 1965)), ((24, 35, 54), (2024, 2054))],
)
def test_years_of_two_digits_in_training_lie_together(digits, years):
    assert CellReader().learn(cells(f"12/31/{year:02}" for year in digits))[0].years == years


def test_a_century_that_training_leaves_open_is_named():
    with pytest.raises(RuleSplitError, match="century of '12/31/15'"):
        CellReader().read(Field("x", "date", years=(1900, 2020)), cells(["12/31/15"]))


@pytest.mark.parametrize(
    ("texts", "kind"),
    [
        ([f"the router {i} is slow again" for i in range(40)], "text"),
        (["本店推荐这个商品" + chr(0x4E00 + i) for i in range(40)], "text"),
        (["never married at all", "married to a civilian"] * 20, "category"),
        ([f"person{i}@mail.example" for i in range(40)], "category"),
        ([f"1 234 {i:03} €" for i in range(40)], "number"),
    ],
)
def test_free_text_is_recognised(texts, kind):
    assert Schema.learn(pd.DataFrame({"x": texts}))[0].kinds == {"x": kind}


def test_images_are_paths_beside_the_table(tmp_path):
    field, paths = CellReader(folder=tmp_path).learn(cells(["a\\1.png", ""]), "image")
    assert (field.kind, paths[0], pd.isna(paths[1])) == ("image", tmp_path / "a/1.png", True)


def test_features_survive_json_and_read_a_new_table_as_training_was():
    table = pd.DataFrame({"dose": ["0,5", "1,5", "", "2,5"], "region": ["EU", "NA"] * 2})
    features = TableFeatures.learn(*Schema.learn(table), np.ones(4, bool))
    stored = TableFeatures.from_json(json.loads(json.dumps(features.to_json())))
    new = pd.DataFrame({"region": [" NA", "Mars"], "dose": ["1,234", "?"]})
    assert stored == features
    assert stored.encode(stored.schema.read(new)).tolist() == [[1.234, 0, 0, 1], [1.5, 1, 0, 0]]
