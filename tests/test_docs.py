import re
from dataclasses import fields
from pathlib import Path

from rulesplit.training.recipe import Recipe

ROOT = Path(__file__).parents[1]


def test_the_readmes_example_finds_three_accurate_and_different_rules(capsys):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    exec(code, {})
    lines = [line.split(" | ") for line in capsys.readouterr().out.splitlines()]
    assert min(float(accuracy) for accuracy, *_ in lines) >= 0.85
    assert len({frozenset(columns) for _, *columns in lines}) == 3


def test_every_model_setting_is_documented():
    page = (ROOT / "docs/configuration.md").read_text("utf-8")
    assert set(re.findall(r"`model\.(\w+)`", page)) == {f.name for f in fields(Recipe)} | {"member"}


def test_the_explanation_example_reaches_its_target_within_its_constraints(tmp_path, monkeypatch):
    page = (ROOT / "docs/explanations.md").read_text("utf-8")
    [code], names = re.findall(r"```python\n(.*?)```", page, re.DOTALL), {}
    monkeypatch.chdir(tmp_path)
    exec(code, names)
    new = names["result"].counterfactuals
    assert names["model"].predict(new).tolist() == [1, 1]
    assert new["alcohol"].equals(names["X"]["alcohol"][:2])
