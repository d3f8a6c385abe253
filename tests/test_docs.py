import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(("page", "count"), [("README.md", 1), ("docs/walkthrough.md", 6)])
def test_the_commands_print_what_the_page_shows(cli, example, monkeypatch, page, count):
    shutil.copytree(example, "docs/example")
    monkeypatch.setattr(sys, "path", list(sys.path))
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    steps = "".join(blocks).split("$ rulesplit ")[1:]
    assert len(steps) == count
    for step in steps:
        command, shown = step.removesuffix("\n...\n").split("\n", 1)
        status, out, _ = cli(*command.split())
        # Another processor may round differently, and so move a boundary a little.
        out, shown = (re.sub(r"-?\.?\d[\d.]+", "N", text) for text in (out, shown))
        assert (status, out[: len(shown)]) == (3 * command.startswith("monitor"), shown)


def test_the_walkthrough_in_python_ends_in_an_alarm(capsys, example, tmp_path, monkeypatch):
    page = (ROOT / "docs/walkthrough.md").read_text("utf-8")
    shutil.copytree(example, tmp_path / "docs/example")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], {})
    assert capsys.readouterr().out.endswith("\nTrue\n")


def test_every_link_in_the_docs_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            path = page.parent / name if name else page
            assert path.exists(), (page, name)
            if anchor:
                headings = re.findall("^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_readmes_figures_are_those_of_the_results():
    readme, results = (
        (ROOT / name).read_text("utf-8") for name in ("README.md", "docs/results.md")
    )
    prose = re.sub(r"```.*?```|\(http.*?\)", "", readme, flags=re.DOTALL)
    figure = r"(?<![\w.])[01]?\.\d{2,3}(?!\d)"
    runs = re.findall(rf"{figure}(?: / {figure})*|\d+ of \d+", prose)
    assert len(runs) > 10
    assert [each for each in runs if each not in results] == []


def test_every_model_setting_is_documented():
    page = (ROOT / "docs/configuration.md").read_text("utf-8")
    files = (ROOT / f"conf/model/{name}.yaml" for name in ("ensemble", "local_independence"))
    keys = {key for file in files for key in yaml.safe_load(file.read_bytes())} - {"defaults"}
    assert set(re.findall(r"`model\.(\w+)`", page)) == keys


def test_the_explanation_example_reaches_its_target_within_its_constraints(tmp_path, monkeypatch):
    page = (ROOT / "docs/explanations.md").read_text("utf-8")
    [code], names = re.findall(r"```python\n(.*?)```", page, re.DOTALL), {}
    monkeypatch.chdir(tmp_path)
    exec(code, names)
    new = names["result"].counterfactuals
    assert names["model"].predict(new).tolist() == [1, 1]
    assert new["alcohol"].equals(names["X"]["alcohol"][:2])
