"""Opt-in, on a real SLURM: scripts/local_slurm.sh .venv/bin/pytest tests/cli/test_slurm.py"""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

pytestmark = pytest.mark.skipif(
    "RULESPLIT_TEST_SLURM" not in os.environ, reason="run it through scripts/local_slurm.sh"
)
ROOT = Path(__file__).parents[2]
JOB = (
    "experiment=toy2d_axes",
    "+normal.steps=20",
    "explain.rows=0",
    "trainer.accelerator=cpu",  # the node's GPUs are stand-ins
    "trainer.checkpoint_seconds=0.5",
)


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def wait_for(path):
    deadline = time.monotonic() + 400
    while not Path(path).exists():
        assert time.monotonic() < deadline, f"{path} never came"
        time.sleep(0.1)


@pytest.fixture
def is_undisturbed(cli):
    """Whether a folder has the weights of seed 0, trained here in one go."""
    assert cli("train", *JOB, "hydra.run.dir=whole")[0] == 0

    def check(folder):
        a, b = (torch.load(f"{f}/last.ckpt", weights_only=True) for f in ("whole", folder))
        return all(map(torch.equal, a["state_dict"].values(), b["state_dict"].values()))

    return check


def test_a_sweep_survives_a_requeue_and_the_signal_of_a_time_limit(is_undisturbed):
    sweep = "launcher=slurm", "model.lam=1,1.0", "hydra.sweep.dir=s"
    with subprocess.Popen([sys.executable, "-m", "rulesplit", "train", *JOB, *sweep]) as process:
        try:
            wait_for("s/0_toy2d_axes_seed0/progress/ensemble.ckpt")
            array = run("squeue", "-h", "-o", "%F").split()[0]
            run("scontrol", "requeue", f"{array}_0")
            wait_for("s/1_toy2d_axes_seed0/progress/ensemble.ckpt")
            run("scancel", "--signal=USR2", f"{array}_1")
            assert process.wait(timeout=400) == 0
        finally:
            process.kill()
    for job in (0, 1):
        assert is_undisturbed(f"s/{job}_toy2d_axes_seed0")
        [log] = Path(f"s/.submitit/{array}_{job}").glob("*.out")
        assert "Resuming" in log.read_text()


def test_the_sbatch_example_requeues_itself_before_its_time_is_up(is_undisturbed):
    Path("outputs").mkdir()
    Path(".venv").symlink_to(sys.prefix)
    job = run("sbatch", "--parsable", ROOT / "scripts/train.sbatch", *JOB)
    wait_for(f"outputs/slurm_{job}/progress/ensemble.ckpt")
    run("scancel", "--batch", "--signal=USR1", job)
    wait_for(f"outputs/slurm_{job}/report.html")
    assert is_undisturbed(f"outputs/slurm_{job}")
    assert "Resuming" in Path(f"outputs/slurm_{job}.log").read_text()
