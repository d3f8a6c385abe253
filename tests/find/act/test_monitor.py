import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rulesplit import RuleSplitClassifier, RuleSplitRegressor


def broken(table, column="ward"):
    return table.assign(**{column: table[column].to_numpy()[::-1]})


def test_the_alarm_sounds_for_a_break_and_not_for_other_shares(ward_model, draw):
    def rate(change, share):
        return np.mean(
            [ward_model.monitor(change(draw(400, seed, share)[0])).alarm for seed in range(40)]
        )

    assert rate(broken, 0.3) == 1
    assert max(rate(lambda table: table, share) for share in (0.1, 0.3, 0.7)) <= 0.05


@pytest.mark.parametrize("part", [0, 0.5, 1])
def test_the_agreement_that_is_kept_is_the_share_of_rows_that_are_intact(ward_model, draw, part):
    table, count = draw(20_000, 1)[0], int(20_000 * part)
    result = ward_model.monitor(pd.concat([table[:count], broken(table[count:])]))
    assert result.pairs[0].kept == pytest.approx(part, abs=0.06)
    assert result.parted == [(1, 2)] * (part < 1)


def test_many_classes_and_numbers_are_monitored_too():
    rng = np.random.default_rng(100)
    y = rng.integers(3, size=1600)
    table = pd.DataFrame({"a": y + rng.normal(0, 0.2, 1600), "b": rng.normal(-y, 0.2)})
    for model in (RuleSplitClassifier(random_state=100), RuleSplitRegressor(random_state=100)):
        model.fit(table[:1000], y[:1000])
        assert model.monitor(table[1000:][y[1000:] > 0]).alarm is False
        assert model.monitor(broken(table[1000:], "b")).alarm is True


def test_a_rule_that_no_longer_knows_its_categories_is_named_with_its_rows(loans, loans_model):
    first, second = loans_model.predict_rules(loans[0]).T
    table = loans[0][first == second].replace(["Harbour", "Station"], "Airport")
    result = loans_model.monitor(table)
    assert (result.alarm, "new to training: branch in 4" in result.reason) == (True, True)
    assert (table.branch[result.to_label] == "Airport").sum() > 15


def test_there_is_never_an_empty_all_clear(cli, ward_model, draw):
    table = draw(500, 1)[0]
    for model, rows, reason in (
        (ward_model, table[:12], "too few rows"),
        (ward_model.select(1), table, "nothing to compare"),
    ):
        with pytest.warns(UserWarning, match=reason):
            assert model.monitor(rows).alarm is None
        model.save("m", overwrite=True)
        rows.to_csv("t.csv", index=False)
        status, out, _ = cli("monitor", "m", "t.csv")
        assert (status, out.startswith("No verdict"), reason in out) == (4, True, True)
    err = cli("predict", "m", "t.csv", "--out", "p.csv")[2]
    assert ("disagree on 0" in err, "nothing to compare" in err) == (False, True)


def test_periods_show_when_the_rules_parted(cli, ward_model, draw):
    ward_model.save("m")
    table = draw(1600, 1)[0].assign(**{"<i>day": pd.date_range("2025-01-01", "2025-04-30", 1600)})
    table[:1200].to_csv("before.csv", index=False)
    assert cli("monitor", "m", "before.csv")[0] == 0
    pd.concat([table[:1200], broken(table[1200:])]).to_csv("t.csv", index=False)
    status, out, _ = cli("monitor", "m", "t.csv", "--by", "<i>day", "--json", "--out", "o")
    result = json.loads(out)
    assert (status, result["alarm"], result["parted"]) == (3, True, [[1, 2]])
    assert {name: each["alarm"] for name, each in result["periods"].items()} == {
        "2025-01": False, "2025-02": False, "2025-03": False, "2025-04": True,
    }  # fmt: skip
    assert min(result["to_label"]) > 1190
    page = Path("o/monitor.html").read_text("utf-8")
    assert ("<img" in page, "<i>" in page) == (True, False)


def test_bad_input_is_named(cli, ward_model, draw):
    ward_model.save("m")
    table = draw(50, 1)[0]
    for rows, options, cause in (
        (table.drop(columns="b"), [], "no column 'b'"),
        (table[:0], [], "is empty"),
        (table, ["--by", "week"], "no column 'week'"),
    ):
        rows.to_csv("t.csv", index=False)
        status, _, err = cli("monitor", "m", "t.csv", *options)
        assert (status, cause in err) == (1, True)


@pytest.mark.parametrize("share", [0.15, 0.5, 0.95, 1])
@pytest.mark.parametrize(("column", "filler"), [("ward", None), ("ward", "?!"), ("a", None)])
@pytest.mark.filterwarnings("ignore:the monitor has no verdict")
def test_broken_input_never_quietens_an_alarm(ward_model, draw, share, column, filler):
    table = broken(draw(1000, 1)[0])
    table[column] = table[column].mask(np.arange(1000) < 1000 * share, filler)
    result = ward_model.monitor(table)
    assert result.alarm is not False
    assert f"{column} in {share:.0%}" in result.reason


@pytest.mark.parametrize("change", [{"a": 0.0}, {"a": np.nan}, {"ward": "west"}])
@pytest.mark.filterwarnings("ignore:the monitor has no verdict")
def test_a_column_that_is_stuck_or_newly_blank_gives_no_all_clear(draw, change):
    table, y = draw(2000, 100)
    table.loc[:60, "a"] = np.nan  # so that gaps are nothing new
    model = RuleSplitClassifier(random_state=100).fit(table, y)
    result = model.monitor(draw(600, 1)[0].assign(**change))
    assert (result.alarm is not False, f"{min(change)} in 100%" in result.reason) == (True, True)


def test_a_period_without_a_rare_event_is_not_taken_for_broken_input():
    rng = np.random.default_rng(100)
    y = rng.random(5000) < 0.04
    table = pd.DataFrame({"refund": np.where(y, 1.0, np.nan), "risk": rng.normal(3 * y)})
    model = RuleSplitClassifier(random_state=100).fit(table[:3000], y[:3000])
    result = model.monitor(table[3000:], by=np.arange(2000) // 60)
    assert [("cells" in each.reason) for each in result.periods.values()] == [False] * 34


def test_rows_with_no_period_are_judged_too(ward_model, draw):
    table = draw(6000, 1)[0].assign(day=pd.date_range("2025-01-01", "2025-03-31", 6000))
    table = pd.concat([table[:5600], broken(table[5600:]).assign(day=pd.NaT)])
    result = ward_model.monitor(table, by="day")
    assert (result.alarm, result.periods["(missing)"].alarm) == (True, True)
    assert min(result.to_label) >= 5600
