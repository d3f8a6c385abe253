import datetime

import numpy as np
import pandas as pd
import pytest

from rulesplit import RuleSplitClassifier
from rulesplit.tables.cells import Field
from rulesplit.tables.fields import Schema
from rulesplit.tables.schema import Column
from rulesplit.tables.sizes import require_size

RNG = np.random.default_rng(0)
NUMBERS = RNG.normal(size=60)
WHOLE = RNG.choice(10**6, 60, replace=False)


@pytest.mark.parametrize(
    ("name", "cells", "kind", "aside"),
    [
        ("x", NUMBERS, "number", ""),
        ("x", NUMBERS.astype(str), "number", ""),
        ("x", pd.array([1, 2, None] * 20, "Int64"), "number", ""),
        ("x", [True, False, None] * 20, "flag", ""),
        ("x", pd.Categorical([1, 2, 3] * 20), "category", ""),
        ("x", ["1", "2", "5 or more"] * 20, "category", ""),
        ("x", [datetime.date(2024, 1, day) for day in (1, 2, 9)] * 20, "date", ""),
        ("x", [0.1 + 0.2, 0.3] * 30, "number", "constant"),
        ("x", ["a", None] * 30, "category", ""),
        ("x", [None] * 60, "number", "empty"),
        (
            "x",
            [f"Person {i} of the first sixty" for i in range(60)],
            "text",
            "",
        ),
        ("x", RNG.permutation(60), "number", "an identifier"),
        ("customerId", WHOLE, "number", "an identifier"),
        ("amount_paid", np.sort(WHOLE), "number", ""),
        ("x", pd.date_range("2024", periods=60).astype(str), "date", ""),
    ],
)
def test_kinds_and_columns_set_aside(name, cells, kind, aside):
    table = pd.DataFrame({name: cells, "other": NUMBERS[::-1]})
    model = RuleSplitClassifier(random_state=0).fit(table, table.other > 0)
    assert (Schema.learn(table)[0].fields[0].kind, model.set_aside_.get(name, "")) == (kind, aside)


def test_a_slip_in_a_numeric_column_is_named():
    with pytest.raises(ValueError, match="'x' takes numbers, but row 60 has '1O'"):
        RuleSplitClassifier().fit(pd.DataFrame({"x": [*NUMBERS, "1O"]}), np.arange(61) % 2)


def test_a_category_is_the_same_whatever_its_type():
    column = Column("x", "category", ("01", "02"))
    for cells in ([2, 3, None], [2.0, 3.0, np.nan], ["02", "3", None]):
        np.testing.assert_equal(column.encode(pd.Series(cells)), [1, -1, np.nan])


def test_dates_keep_their_time_whatever_their_unit_or_zone():
    noon = pd.Series(pd.to_datetime(["1970-01-03 12:00"]))
    for cells in (noon.dt.as_unit("s"), noon.dt.as_unit("ns"), noon.dt.tz_localize("UTC")):
        assert Column("x", "date").encode(cells).tolist() == [2.5]


def test_limits_are_named():
    require_size(1_000_000, 100)
    for shape, what in (((6e6, 2), "rows"), ((2, 1001), "columns"), ((2e6, 60), "cells")):
        with pytest.raises(ValueError, match=what):
            require_size(*shape)


def test_a_padded_level_of_an_earlier_model_is_still_matched():
    schema, column = Schema((Field("x", "category", ()),)), Column("x", "category", (" ?", " a"))
    assert column.read(schema.read(pd.DataFrame({"x": [" a", " ?"]}))).tolist() == [1, 0]
