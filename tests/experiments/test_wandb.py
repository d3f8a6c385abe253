"""The real client, offline: runs are read back from their transaction logs."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import wandb

from rulesplit.experiments.report.dashboard import dashboard
from rulesplit.experiments.wandb_logger import QueuedWandbLogger
from rulesplit.training import resume

QUICK = "logger=wandb", "model.steps=4", "trainer.validations=2"
AXES = "train", "experiment=toy2d_axes", *QUICK, "data.test_rows=200", "model.attempts=1"
AXES += ("explain.rows=0",)


@pytest.fixture(autouse=True)
def service(monkeypatch, tmp_path):
    """No login, and a socket on loopback in place of the service, which nothing may call."""
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "home" / name))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{listener.getsockname()[1]}")
        yield
        wandb.teardown()
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def leet(*arguments):
    command = [sys.executable, "-m", "wandb", "leet", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def logs(folder):
    return sorted(Path(folder).glob("**/offline-run-*/*.wandb"), key=lambda p: p.stat().st_mtime_ns)


def summary(log):
    return json.loads(leet("inspect", "--summary", "--json", log))


def curve(log, key):
    return {
        row["step"]: row[key] for row in json.loads(leet("history", "--keys", key, log))["rows"]
    }


def test_each_job_of_a_sweep_is_its_own_run_with_its_own_exit_state(cli, metrics):
    status, _, err = cli(*AXES, "-m", "model.learning_rate=1e30,0.01", "hydra.sweep.dir=mine")
    assert (status, err.count("wandb sync ")) == (1, 2)
    failed, finished = map(summary, logs("mine"))
    assert [(run["state"], run["exit_code"]) for run in (failed, finished)] == [
        ("failed", 1),
        ("finished", 0),
    ]
    assert (failed["config"]["model.learning_rate"], finished["config"]["seed"]) == (1e30, 0)
    for log in logs("mine"):
        assert '"run_group":"mine"' in leet("inspect", "--json", log).replace(" ", "")

    result, files = metrics("mine/1_toy2d_axes_seed0"), logs("mine")[1].parent / "files"
    for rule, value in result["recovery"].items():
        assert finished["summary"][f"final/recovery/{rule}"] == value
        assert curve(logs("mine")[1], f"recovery/{rule}")[4] == pytest.approx(value)
    table = json.loads((files / finished["summary"]["results"]["path"]).read_text())
    assert table["data"] == [[model, *row.values()] for model, row in result["accuracy"].items()]
    assert [path.name for path in files.iterdir()] == ["media"]  # no code, packages or console


def test_further_attempts_go_on_along_the_same_curve(cli):
    assert cli(*AXES, "model.attempts=3", "model.good_enough=0", "hydra.run.dir=r")[0] == 0
    assert list(curve(logs("r")[0], "recovery/f1")) == [2, 4, 6, 8, 10, 12]


def test_a_resumed_job_is_a_new_run_with_the_whole_curve(cli, monkeypatch):
    write = resume.write_checkpoint

    def write_and_terminate(path, kind, content):
        write(path, kind, content)
        if content["global_step"] == 3:
            os.kill(os.getpid(), signal.SIGTERM)

    with monkeypatch.context() as patch:
        patch.setattr(resume, "write_checkpoint", write_and_terminate)
        assert cli(*AXES, "trainer.checkpoint_seconds=0", "hydra.run.dir=r")[0] == 143
    assert cli(*AXES, "hydra.run.dir=r")[0] == 0
    assert [summary(log)["exit_code"] for log in logs("r")] == [143, 0]
    assert [list(curve(log, "train/loss")) for log in logs("r")] == [[1, 2, 3], [1, 2, 3, 4]]


def test_every_panel_of_the_dashboard_shows_keys_that_are_logged(cli, monkeypatch):
    monkeypatch.setattr("rulesplit.experiments.paper.pretraining.SCORED", 256)
    small = "data.rows_per_class=50 data.test_rows=50 model.attempts=1 explain.rows=0"
    for overrides in (
        "toy2d_axes model.attempts=1 explain.rows=0",
        f"toy8d {small} baselines.enabled=false model.width=4",
        f"dsprites {small} data.unlabelled_rows=50",
        "dsprites_vae",
        "slack_pixels",
    ):
        assert cli("train", *QUICK, *f"experiment={overrides}".split())[0] == 0
    logged = {key for log in logs("outputs") for key in summary(log)["summary"]}

    view = dashboard("someone", "rulesplit")
    shown = set()
    for panel in (panel for section in view.sections for panel in section.panels):
        keys = [k for name in ("y", "metrics", "media_keys") for k in getattr(panel, name, [])]
        if pattern := getattr(panel, "metric_regex", None):
            keys += filter(re.compile(pattern).match, logged)
        assert keys
        shown |= {*keys, getattr(panel, "x", "step")}
    assert {"recovery/f4", "recovery/scale", "vae/reconstructions"} <= shown <= logged
    assert "recovery/scale" in view._to_model().model_dump_json()  # what `save` would send


def test_a_login_means_online(monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    with socket.create_server(("127.0.0.1", 0)) as listener:  # this one may be called
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{listener.getsockname()[1]}")
        assert QueuedWandbLogger("run").mode == "online"


@pytest.mark.parametrize("by_variable", [False, True])
def test_offline_is_respected_although_there_is_a_login(cli, monkeypatch, by_variable):
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    if by_variable:
        monkeypatch.setenv("WANDB_MODE", "offline")
    assert cli(*AXES, f"logger.mode={'auto' if by_variable else 'offline'}")[0] == 0
    assert len(logs("outputs")) == 1


def test_online_without_a_login_is_an_error_and_not_a_prompt(cli):
    status, _, err = cli(*AXES, "logger.mode=online")
    assert (status, "wandb login" in err) == (1, True)


def test_the_default_logger_never_starts_wandb(cli, monkeypatch):
    monkeypatch.setattr(wandb, "setup", pytest.fail)
    monkeypatch.setattr(wandb, "init", pytest.fail)
    assert cli(*AXES, "logger=csv", "hydra.run.dir=r")[0] == 0
    assert (Path("r/history/ensemble/metrics.csv").exists(), logs(".")) == (True, [])


def test_publishing_without_a_login_is_a_short_error():
    script = Path(__file__).parents[2] / "scripts/publish_dashboard.py"
    done = subprocess.run([sys.executable, script, "someone"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (
        1,
        "error: there is no W&B login; run `wandb login`\n",
    )
