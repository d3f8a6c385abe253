"""The notebook and the practitioner's pages run as they are written."""

import html
import json
import re
import shutil
from pathlib import Path

import pytest

from rulesplit import RuleSplitClassifier

ROOT = Path(__file__).parents[2]


def test_the_notebook_goes_from_a_leak_to_an_alarm():
    cells = json.loads((ROOT / "notebooks/leaky_table.ipynb").read_bytes())["cells"]
    names = {}
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        assert cell["outputs"] == []
        exec("".join(cell["source"]), names)
    assert names["leaks"] == ["status"]
    assert names["reliance"]["reliance"].tolist()[:2] == pytest.approx([1, 0], abs=0.05)
    assert names["scores"]["forest"] < 0.55 < 0.75 < names["scores"]["honest rule"]
    assert names["alarms"] == {"January": False, "February": False, "March": True}


def test_a_fitted_model_shows_its_report_and_any_other_its_parameters(loans_model):
    shown = loans_model._repr_mimebundle_()
    assert "Two separate rules each predict" in html.unescape(shown["text/html"])
    assert (shown["text/html"].count("<"), shown["text/plain"]) == (2, repr(loans_model))
    assert "RuleSplitClassifier" in RuleSplitClassifier()._repr_html_()


def test_the_gate_fails_on_a_leak_until_it_is_settled(cli, example):
    shutil.copytree(example, "docs/example")
    page = (ROOT / "docs/gate.md").read_text("utf-8")
    leaky, ignored, tested = map(str.split, re.findall(r"```bash\nrulesplit (.*)\n```", page))
    commands = leaky, ignored, [*leaky, "--keep", "branch"]
    assert [cli(*command)[0] for command in commands] == [3, 0, 0]
    status, out, _ = cli(*tested)
    result = json.loads(out)
    assert (status, result["passed"], result["test"]["n_shared"]) == (0, False, 0)
    [suspect] = result["suspects"]
    assert (suspect["column"], suspect["kind"], suspect["partners"]) == ("branch", "exact", [])
    assert set(result) <= set(re.findall(r"`(\w+)`", page))


def test_the_estimators_example_prints_what_its_comment_says(cli, example, capsys):
    shutil.copytree(example, "docs/example")
    [code] = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/estimator.md").read_text("utf-8"), re.S
    )
    exec(code, {})
    assert f"  # {capsys.readouterr().out}" in code
