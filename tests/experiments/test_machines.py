import json
import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from rulesplit.experiments.machines import least_used_card
from rulesplit.training.runtime import Runtime

RUN = "train", "experiment=toy2d_axes", "model.steps=10", "model.attempts=1", "explain.rows=0"
RUN += "data.test_rows=50", "trainer.accelerator=cpu", "hydra.run.dir=run"


def test_jobs_spread_over_the_cards_and_a_new_one_takes_the_card_that_was_freed(tmp_path):
    (tmp_path / "jobs").mkdir()
    jobs = [ExitStack() for _ in range(6)]
    cards = [job.enter_context(least_used_card(tmp_path, 3)) for job in jobs[:5]]
    jobs[1].close()
    assert (cards, jobs[5].enter_context(least_used_card(tmp_path, 3))) == ([0, 1, 2, 0, 1], 1)
    for job in jobs:
        job.close()


@pytest.fixture
def stopped(cli, monkeypatch):
    """Run a job that is terminated just before its end."""

    def run(*overrides):
        with monkeypatch.context() as patch:
            patch.setattr("rulesplit.experiments.job.save_figures", lambda run: sys.exit(143))
            assert cli(*RUN, *overrides)[0] == 143

    return run


def test_a_run_goes_on_on_another_device_and_records_that(cli, metrics, monkeypatch, stopped):
    with monkeypatch.context() as patch:
        patch.setattr(Runtime, "device_name", "Card")
        patch.setattr(Runtime, "device", "cpu")
        stopped("trainer.accelerator=cuda")
    status, out, err = cli(*RUN, "trainer.capture=false")
    assert (status, "has been on Card, then cpu" in out) == (0, True), err
    assert metrics("run")["devices"] == ["Card", "cpu"]
    assert json.loads(Path("run/versions.json").read_text())["devices"] == ["Card", "cpu"]


@pytest.mark.parametrize(("when", "asked"), [("2027-01-02T03:04:05", "requeue 7\n"), ("N/A", "")])
def test_only_a_preempted_slurm_job_asks_to_be_requeued(monkeypatch, stopped, when, asked):
    Path("asked").touch()
    for name, body in {"squeue": f"echo {when}", "scontrol": 'echo "$@" > asked'}.items():
        Path(name).write_text(f"#!/bin/sh\n{body}\n")
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    stopped()
    assert Path("asked").read_text() == asked
