"""GrowingSpheres on each kind of column, and when answers are hard to come by."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from rulesplit import GrowingSpheres, local_fidelity

RNG = np.random.default_rng(100)
DAYS = pd.Series(pd.date_range("2023-01-01", periods=700)).sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "cells",
    [
        DAYS,
        DAYS.dt.as_unit("s"),
        DAYS.dt.tz_localize("Europe/Oslo"),
        DAYS.dt.date,
        DAYS - DAYS.min(),
    ],
)
def test_dates_and_durations_move_by_days(cells):
    table, day = pd.DataFrame({"when": cells, "x": RNG.random(700)}), datetime.timedelta(1)
    row = table.sort_values("when").iloc[[350]]
    start = row.when.iloc[0]

    def predict(rows):
        assert rows.dtypes.equals(table.dtypes)
        return rows.when > start + 2 * day

    found = GrowingSpheres(predict, table).explain(row)
    assert found.counterfactuals.when.iloc[0] == start + 3 * day
    assert found.table().move.tolist() == ["+3 days"]
    for limit in ({"directions": {"when": "down"}}, {"ranges": {"when": (None, start + day)}}):
        assert not GrowingSpheres(predict, table, max_queries=500, **limit).explain(row).found


@pytest.mark.parametrize("dtype", [object, np.float16, np.float32, "Float64", "double[pyarrow]"])
def test_numbers_of_any_type_stop_just_past_the_boundary(dtype):
    table = pd.DataFrame({"x": [-0.01, *RNG.normal(size=200)], "two": np.arange(201) % 2.0})
    table = table.astype(dtype)
    found = GrowingSpheres(lambda rows: rows.x.astype(float) > 0, table).explain(table[:1])
    assert 0 < found.counterfactuals.x[0] < 0.02
    assert found.counterfactuals.dtypes.equals(table.dtypes)


@pytest.mark.parametrize("dtype", [bool, int, float])
@pytest.mark.parametrize("dropped", [False, True])
def test_a_one_hot_set_moves_as_one(dtype, dropped):
    plain = pd.DataFrame({"x": RNG.normal(size=200), "town": RNG.choice(list("abcd"), 200)})
    table = pd.get_dummies(plain, dtype=dtype, drop_first=dropped)

    def predict(rows):
        assert rows.filter(like="town").sum(axis=1).isin([1, 1 - dropped]).all()
        return rows.town_c + rows.x / 9 > 0.5

    found = GrowingSpheres(predict, table).explain(table[:20])
    assert (found.found.all(), set(found.l0)) == (True, {1})
    assert (predict(found.counterfactuals) != predict(table[:20])).all()
    assert "town_c" in found.table().feature.tolist()
    assert (
        not GrowingSpheres(predict, table, frozen="town_d", max_queries=900)
        .explain(table[:3])
        .found.any()
    )
    assert local_fidelity(predict, table, table[:1]).table.fidelity.min() > 0.95


def test_a_polars_table_gives_what_the_pandas_one_does():
    table = pd.DataFrame(
        {"a": RNG.normal(size=99), "b": RNG.integers(50, size=99), "on": DAYS[:99].to_numpy()}
    )
    polar = pl.from_pandas(table).cast({"on": pl.Date})

    def on_polars(rows):
        assert rows.schema == polar.schema
        return rows["a"] + rows["b"] > 25

    expected = GrowingSpheres(lambda rows: rows.a + rows.b > 25, table, frozen=["a"]).explain(
        table[:4]
    )
    found = GrowingSpheres(on_polars, polar, frozen=["a"]).explain(polar[:4]).counterfactuals
    assert found.equals(pl.from_pandas(expected.counterfactuals).cast({"on": pl.Date}))


def test_answers_are_found_under_a_cost_that_ties_two_columns():
    table = pd.DataFrame(RNG.integers(20, 60, (300, 4)), columns=["age", "years", "pay", "debt"])

    def cost(before, after):
        moved = after - before
        tied = (moved.age == moved.years) & (moved.pay == 0) & (moved.debt == 0)
        return np.where(tied, moved.age.abs(), np.inf)

    rows = table.query("years < 35 and age < 40")[:8]
    found = GrowingSpheres(lambda rows: rows.years > 40, table, cost=cost).explain(rows)
    assert (found.counterfactuals - rows).age.tolist() == (41 - rows.years).tolist()


def test_it_gives_up_only_when_the_budget_or_the_possible_answers_are_used_up():
    table = pd.DataFrame(RNG.random((300, 3)), columns=list("abc"))
    speck = GrowingSpheres(lambda rows: ((rows[["a", "b"]] - 0.3).abs() < 0.005).all(axis=1), table)
    assert speck.explain(table[:3]).found.all()

    def never(rows):
        return np.zeros(len(rows))

    found = GrowingSpheres(never, table, max_queries=30_000).explain(table[:1])
    assert (found.queries[0], "budget of 30000" in found.reasons[0]) == (29_999, True)
    assert GrowingSpheres(never, table > 0.5).explain(table[:1] > 0.5).queries[0] < 10_000
    free = GrowingSpheres(
        lambda rows: rows.a > 0.5, table, cost=lambda a, b: a.a * np.inf, max_queries=3000
    )
    assert free.explain(table[:1]).reasons == ["the cost forbids every answer that was met"]
