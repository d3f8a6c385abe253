import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from rulesplit.experiments.paper.dsprites import frozen_vae
from rulesplit.training import resume
from rulesplit.training.checkpoint import save_vae

QUICK = "model.attempts=1", "data.test_rows=500", "trainer.progress_bar=false", "explain.rows=0"
RUN = "train", "experiment=toy2d_axes", *QUICK, "model.steps=200", "+normal.steps=20"
OFTEN = "trainer.checkpoint_seconds=0"


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def step_reached(folder):
    path = Path(folder, "progress/ensemble.ckpt")
    return torch.load(path, weights_only=True)["global_step"] if path.exists() else 0


@pytest.fixture
def after_writes(monkeypatch):
    """Do something once, when a run has written some checkpoints."""

    def arrange(count, action):
        write, written = resume.write_checkpoint, []

        def counted(*arguments):
            write(*arguments)
            written.append(1)
            if len(written) == count:
                action()

        monkeypatch.setattr(resume, "write_checkpoint", counted)

    return arrange


def terminate():
    os.kill(os.getpid(), signal.SIGTERM)


def test_a_run_killed_between_and_during_writes_ends_as_an_undisturbed_one(cli, metrics):
    assert cli(*RUN, "hydra.run.dir=whole")[0] == 0
    command = [sys.executable, "-m", "rulesplit", *RUN, OFTEN, "hydra.run.dir=cut"]
    for step, during_a_write in ((30, False), (60, True)):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None and step_reached("cut") < step:
                time.sleep(0.01)
            while during_a_write and process.poll() is None:
                process.send_signal(signal.SIGSTOP)
                os.waitpid(process.pid, os.WUNTRACED)
                if any(Path("cut/progress").glob(f".*.{process.pid}.partial")):
                    break
                process.send_signal(signal.SIGCONT)
                time.sleep(0.0007)
            process.kill()
        assert process.returncode == -signal.SIGKILL
        assert step <= step_reached("cut") < 200

    status, out, _ = cli(*RUN, "hydra.run.dir=cut")
    assert (status, "Resuming" in out) == (0, True)
    for name in ("last.ckpt", "normal.ckpt"):
        a, b = (
            torch.load(f"{f}/{name}", weights_only=True)["state_dict"] for f in ("whole", "cut")
        )
        assert all(torch.equal(a[key], b[key]) for key in a)
    assert metrics("cut")["accuracy"] == metrics("whole")["accuracy"]
    assert sorted(os.listdir("cut")) == sorted(os.listdir("whole"))  # noqa: PTH208
    assert not Path("cut/progress").exists()


def test_a_finished_run_is_skipped_and_other_settings_are_refused(cli):
    assert cli(*RUN, "hydra.run.dir=run")[0] == 0
    before = contents("run")
    status, out, _ = cli(*RUN, OFTEN, "model.lam=1", "logger=wandb", "hydra.run.dir=run")
    assert (status, "Skipped" in out) == (0, True)
    status, _, err = cli(*RUN, "model.lam=2", "hydra.run.dir=run")
    assert (status, "model.lam was 1 and is now 2" in err) == (1, True)
    assert contents("run") == before


def test_sigterm_ends_a_sweep_with_status_143_and_the_same_command_goes_on(cli, after_writes):
    sweep = *RUN, "model.steps=20", OFTEN, "-m", "seed=0,1,2", "hydra.sweep.dir=s"
    after_writes(50, terminate)  # the first job writes 40
    assert cli(*sweep)[0] == 143
    _, out, _ = cli("report", "s")
    assert [line.split(": ")[-1] for line in out.splitlines() if line.startswith("  job ")] == [
        "not finished",
        "not started",
    ]

    status, _, err = cli(*sweep, "model.lam=2")
    assert (status, "holds another sweep (in job 0, model.lam was unset" in err) == (1, True)
    status, out, _ = cli(*sweep)
    assert (status, out.count("Skipped"), out.count("Resuming")) == (0, 1, 1)
    assert "Left out" not in cli("report", "s")[1]


def test_a_full_disk_is_a_short_error_and_leaves_the_last_checkpoint_whole(cli, after_writes):
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    after_writes(7, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limit[1])))
    try:
        status, _, err = cli(*RUN, OFTEN, "hydra.run.dir=run")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert (status, len(err.splitlines())) == (1, 2)
    assert "File too large" in err
    assert "progress/ensemble.ckpt" in err
    assert (step_reached("run"), len(contents("run/progress"))) == (7, 1)


def test_a_read_only_folder_is_a_short_error(cli, after_writes, monkeypatch):
    def refuse(source, target):  # as root, permission bits would stop nothing
        raise PermissionError(13, "Permission denied")

    after_writes(3, lambda: monkeypatch.setattr(Path, "replace", refuse))
    status, _, err = cli(*RUN, OFTEN, "hydra.run.dir=run")
    assert (status, "Permission denied" in err, step_reached("run")) == (1, True, 3)


@pytest.mark.parametrize("finished", [False, True])
def test_a_vae_is_known_by_its_weights_and_not_by_its_path(cli, after_writes, finished):
    few = "data.rows_per_class=50", "data.unlabelled_rows=50", "model.steps=4"
    command = "train", "experiment=dsprites", *QUICK, *few, OFTEN, "hydra.run.dir=run"
    vae = frozen_vae()
    save_vae(vae, Path("v.ckpt"))
    after_writes(0 if finished else 2, terminate)
    assert cli(*command, "data.vae=v.ckpt")[0] == (0 if finished else 143)
    Path("v.ckpt").rename("moved.ckpt")
    vae.vae.basis *= 2
    save_vae(vae, Path("v.ckpt"))
    status, _, err = cli(*command, "data.vae=v.ckpt")
    assert (status, "other input files (vae was" in err) == (1, True)
    assert cli(*command, "data.vae=moved.ckpt")[0] == 0


def test_sigterm_lets_joblibs_workers_save(cli):
    sweep = "launcher=joblib", "seed=0,1,2", "model.steps=20000", "trainer.log_points=2000"
    command = [sys.executable, "-m", "rulesplit", *RUN, *sweep, "hydra.sweep.dir=s"]
    with subprocess.Popen([*command, "trainer.checkpoint_seconds=1000"]) as process:
        while process.poll() is None and len(list(Path("s").glob("*/history/*/*.csv"))) < 2:
            time.sleep(0.05)
        process.terminate()
    assert process.returncode == 143
    assert [step_reached(job) > 0 for job in sorted(Path("s").glob("*_seed*"))] == [True, True]
