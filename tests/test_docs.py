import re
import shutil
from dataclasses import fields
from pathlib import Path

from rulesplit.training.recipe import Recipe

ROOT = Path(__file__).parents[1]


def test_the_readmes_example_prints_what_its_comment_says(capsys, monkeypatch):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    monkeypatch.chdir(ROOT)
    exec(code, {})
    assert f"  # {capsys.readouterr().out}" in code


def test_the_readmes_commands_print_what_it_shows(cli, example):
    shutil.copytree(example, "docs/example")
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    steps = "".join(blocks).split("$ rulesplit ")[1:]
    assert len(steps) == 4
    for step in steps:
        command, shown = step.removesuffix("...\n").split("\n", 1)
        status, out, _ = cli(*command.split())
        # Another processor may round differently, and so move a boundary a little.
        out, shown = (re.sub(r"\d[\d.]+", "N", text) for text in (out, shown))
        assert (status, out[: len(shown)]) == (0, shown)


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
