import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

from rulesplit import RuleSplitClassifier
from rulesplit.encoders.tables import read_inputs
from rulesplit.find.describe.cards import make_card
from rulesplit.find.describe.next_rows import Examples, contested_rows
from rulesplit.tables.schema import Column, encode


def test_a_cards_counterfactual_holds_for_its_rule_and_for_its_sketch():
    table, y = load_breast_cancer(return_X_y=True, as_frame=True)
    findings = RuleSplitClassifier(random_state=101, steps=10).fit(table, y).findings_
    rule_set = findings.rule_set
    assert len(findings.sketches) > 2
    for member, sketch in enumerate(findings.sketches):
        card = make_card(findings, member, Examples(table, y.to_numpy(float)))
        changes = {name: float(new) for name, _, new in card.example.changes}
        rows = pd.concat([table.loc[[card.row]], table.loc[[card.row]].assign(**changes)])
        x, shown = (
            encode(rule_set.columns, rows),
            [int(card.example.label), int(card.example.new_label)],
        )
        assert rule_set.answers([member], x)[:, 0].tolist() == shown
        assert sketch(read_inputs(x, rule_set.predictors[member].inputs)).tolist() == shown
        assert card.axes[0].column.title in card.rule.sketch


def test_a_picture_turns_where_the_sketch_does():
    table = pd.DataFrame({"dose": np.random.default_rng(100).uniform(0, 10, 500).round(1)})
    findings = RuleSplitClassifier(random_state=100).fit(table, table.dose > 7).findings_
    card = make_card(findings, 0, None)
    assert card.rule.sketch.startswith("if dose > 7 →")
    assert card.axes[0].grid[card.mean.argmax(1) == 1].min() == pytest.approx(7.1, abs=0.15)


def test_rows_are_made_up_only_from_columns_that_vary_freely():
    rng = np.random.default_rng(100)
    y, size = rng.random(800) < 0.5, rng.random(800)
    for shared, made_up in ((0, 20), (0.9, 0)):
        table = pd.DataFrame(
            {"a": 3 * y + size, "b": 3 * y + shared * size + rng.random(800) * 1.5}
        )
        findings = RuleSplitClassifier(random_state=100).fit(table, y).findings_
        rows = contested_rows(findings, Examples(table, y * 1.0))
        assert (len(findings.rules), sum(row.number is None for row in rows)) == (2, made_up)


def test_zero_has_no_sign():
    assert Column("days").show(-0.0) == "0"
