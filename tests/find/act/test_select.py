import io
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from rulesplit import RuleSplitClassifier, load_model

STORED = Path(__file__).parents[2] / "stored"


def test_a_selected_rule_needs_and_holds_only_its_own_columns(ward_model, draw, tmp_path):
    table, y = draw(2000, 1)
    one = ward_model.select(ward_model.partial_rules_[0])
    assert one.score(table[["b", "c", "a"]], y) == pytest.approx(
        0.83, abs=0.025
    )  # the best possible
    one.save(tmp_path)
    assert "east" not in (tmp_path / "model.json").read_text()
    assert np.array_equal(
        load_model(tmp_path).predict_proba(table[["a", "b", "c"]]), one.predict_proba(table)
    )
    assert np.array_equal(
        ward_model.select(1).predict(table[["ward"]]), ward_model.predict_rules(table)[:, 0]
    )


def test_fitting_it_again_in_a_pipeline_does_not_bring_the_shortcut_back(ward_model, draw):
    table, y = draw(1500, 1)
    one = ward_model.select(2)
    assert np.array_equal(
        make_pipeline(FunctionTransformer(), one).predict(table), one.predict(table)
    )
    again = make_pipeline(FunctionTransformer(), clone(one)).fit(table, y)
    assert np.array_equal(again.predict(table.assign(ward="east")), again.predict(table))
    assert again.score(table, y) > 0.8


def test_a_model_of_an_array_takes_the_rules_columns_alone_or_a_file_with_no_header(cli):
    x = np.random.default_rng(100).normal(size=(400, 4))
    one = RuleSplitClassifier(random_state=100).fit(x, x[:, 3] + x[:, 1] > 0).select(1)
    assert np.array_equal(one.predict(x[:, [1, 3]]), one.predict(x))
    one.save("m")
    np.savetxt("t.csv", x, delimiter=",")
    labels = pd.read_csv(io.StringIO(cli("predict", "m", "t.csv", "--no-header")[1]))
    assert np.array_equal(labels.rule_1, one.predict(x))


def test_a_rule_that_does_not_exist_is_named(ward_model, loans_model):
    for rule in (0, 3, "a", loans_model.rules_[0]):
        with pytest.raises(ValueError, match=r"there is no .* count from 1 to 2"):
            ward_model.select(rule)


def test_a_rule_of_format_1_can_be_selected_and_saved(tmp_path):
    model, rows = (
        load_model(STORED / "model1_classes"),
        pd.read_csv(STORED / "model1_classes/rows.csv"),
    )
    model.select(model.rules_[1]).save(tmp_path)
    assert np.array_equal(
        load_model(tmp_path).predict(rows[["amount"]]), model.predict_rules(rows)[:, 1]
    )
    with pytest.raises(ValueError, match="run `rulesplit find` on its table again"):
        model.monitor(rows)


def test_pick_weighs_the_model_without_suspects_and_its_command_runs(cli, ward_model, draw):
    def conclusion(rows):
        rows.to_csv("t.csv", index=False)
        cli("monitor", "my model", "t.csv", "--out", "check", "--overwrite")
        asked = pd.read_csv("check/label_next.csv")
        assert len(asked) == 60
        asked.assign(y=y[asked.row - 1]).to_csv("labelled.csv", index=False)
        return cli("pick", "my model", "labelled.csv")[1].splitlines()[-1]

    ward_model.save("my model")
    table, y = draw(3000, 2)
    assert "too thin to be sure; so far it fits rule 1" in conclusion(table)
    command = conclusion(table.assign(ward=table.ward.to_numpy()[::-1]))
    status, out, _ = cli(*shlex.split(command.replace("TABLE", "t.csv"))[1:])
    labels = pd.read_csv(io.StringIO(out))
    assert (status, list(labels)) == (0, ["row", "rule_2"])
    assert (labels.rule_2 == y).mean() > 0.8
