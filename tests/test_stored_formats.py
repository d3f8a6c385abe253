"""Files in tests/stored were written by released versions. Never regenerate them; add new ones."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from rulesplit.data.problems import PROBLEMS
from rulesplit.training.checkpoint import load_ensemble

FORMAT_1 = Path(__file__).parent / "stored/format1"


def test_a_format_1_checkpoint_still_predicts_its_rules():
    metrics = json.loads((FORMAT_1 / "metrics.json").read_text())
    problem = PROBLEMS["toy2d_axes"]
    x = problem.uniform(5000, np.random.default_rng(0))
    predicted = load_ensemble(FORMAT_1 / "last.ckpt").log_odds(x) > 0
    for labels, (rule, member) in zip(problem.labels(x).T, metrics["matched"].items(), strict=True):
        accuracy = np.mean(predicted[:, int(member[-1]) - 1] == labels)
        assert accuracy == pytest.approx(metrics["recovery"][rule], abs=0.01)


def test_a_format_1_run_still_makes_a_report(cli):
    shutil.copytree(FORMAT_1, "run")
    status, out, _ = cli("report", "run")
    recovery = json.loads((FORMAT_1 / "metrics.json").read_text())["recovery"]
    assert status == 0
    assert all(f"{accuracy:.3f}*" in out for accuracy in recovery.values())
