import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from matplotlib.figure import Figure

from rulesplit.experiments.folder import find_runs
from rulesplit.experiments.report.groups import group_runs
from rulesplit.experiments.report.sweep_plots import sweep_figures
from rulesplit.experiments.settings import METHODS

QUICK = "model.steps=5", "model.attempts=1", "data.test_rows=200", "trainer.validations=1"
AXES = "train", "experiment=toy2d_axes", *QUICK, "explain.rows=0", "hydra.sweep.dir=s"
SWEEPS = {
    "seeds": (None, []),
    "lam": ("model.lam", ["0", "0.1", "1", "2.56", "25.6"]),
    "members": ("model.n_members", ["1", "2", "3", "4"]),
    "label_noise": ("data.label_noise", ["0", "0.05", "0.1", "0.2"]),
    "methods": (
        "model.method",
        sorted({*METHODS} - {"ace", "dfr", "ceiling", "orthogonal_gradients"}),
    ),
}


@pytest.fixture
def no_figures(monkeypatch):
    """They take most of a short job's time, and test_train.py draws them."""
    monkeypatch.setattr("rulesplit.experiments.job.save_figures", lambda run: None)
    monkeypatch.setattr("rulesplit.experiments.report.page.planes.independence", Figure)
    monkeypatch.setattr("rulesplit.experiments.paper.synthetic.plane_maps", lambda *arguments: {})


def test_every_named_sweep_is_tested():
    assert {path.stem for path in (Path(__file__).parents[2] / "conf/sweep").iterdir()} == {
        *SWEEPS,
        "mix",
    }


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("name", SWEEPS)
def test_a_named_sweep_is_one_command_and_is_reported_in_order(cli, name):
    key, values = SWEEPS[name]
    status, _, err = cli(*AXES, f"sweep={name}", *(["seed=100"] if key else []))
    assert status == 0, err
    status, out, _ = cli("report", "s")
    rows = csv.DictReader(Path("s/summary.csv").read_text("utf-8").splitlines())
    groups = list(dict.fromkeys((row["variant"], row["runs"]) for row in rows))
    assert groups == ([(f"{key}={value}", "1") for value in values] or [("", "5")])
    assert ("against the swept setting" in Path("s/report.html").read_text("utf-8")) == bool(key)
    assert ("±" in out) == (not key)


@pytest.mark.usefixtures("no_figures")
def test_the_mix_sweep_draws_a_line_of_the_worst_rule_for_every_method(cli):
    status, _, err = cli(
        *AXES, "sweep=mix", "seed=100", "data.mix=0.1,1", "data.unlabelled_rows=99"
    )
    assert status == 0, err
    [(_, figure)] = sweep_figures(group_runs(find_runs(Path("s"))[0]))
    worst = figure.axes[0]
    assert (worst.get_title(), worst.get_xlabel()) == ("The worst rule", "data.mix")
    assert {line.get_label(): len(line.get_xdata()) for line in worst.lines} == dict.fromkeys(
        METHODS.keys() - {"ceiling", "orthogonal_gradients"}, 2
    )
    title = "toy2d_axes, recipe=fast, data.mix=1 model.method=divdis"
    [line] = [line for line in cli("report", "s")[1].splitlines() if line.startswith(title + "  ")]
    [run] = next(
        group.runs for group in group_runs(find_runs(Path("s"))[0]) if group.title == title
    )
    agreeing = min(run.metrics["where_rules_agree"][f"member_{i}"] for i in (1, 2))
    expected = [run.metrics["worst_rule"]] * 2 + [agreeing, run.metrics["mix_rate"]]
    assert line.removeprefix(title).split()[:4] == [f"{value:.3f}" for value in expected]


@pytest.mark.usefixtures("no_figures")
def test_the_report_names_failed_jobs_and_the_others_still_run(cli):
    status, _, err = cli(*AXES, "-m", "model.learning_rate=1e30,-1,0.01")
    assert (status, "job 0 failed" in err, "job 1 failed" in err) == (1, True, True)
    status, out, _ = cli("report", "s")
    assert (status, "Member 1" in out, out.count("\n  job ")) == (0, True, 2)
    for text in (out, Path("s/report.html").read_text("utf-8")):
        assert "model.learning_rate=1e+30): failed: the loss became non-finite" in text
        assert "model.learning_rate=-1): failed: learning_rate must be greater than 0" in text


@pytest.mark.usefixtures("no_figures")
def test_a_setting_that_only_the_swept_experiments_have_is_named_with_its_remedy(cli):
    status, _, err = cli("train", "sweep=seeds", "experiment=dominoes,shoes", "encoder.size=null")
    assert (status, "use +encoder.size=null" in err) == (1, True)


def test_a_mistyped_sweep_can_be_put_right_and_then_given_more_seeds(cli):
    assert cli(*AXES, "sweep=lam", "model.width=0")[0] == 1
    assert cli(*AXES, "sweep=lam", "model.lam=0,1", "seed=0")[0] == 0
    status, out, _ = cli(*AXES, "sweep=lam", "model.lam=0,1", "seed=0,1")
    assert (status, out.count("Skipped"), len(list(Path("s").glob("*/metrics.json")))) == (0, 2, 4)


@pytest.mark.parametrize("launcher", ["launcher=joblib", "hydra/launcher=submitit_local"])
def test_a_launcher_gives_the_same_numbers_and_reports_a_failure(cli, metrics, launcher):
    axes = *AXES, "trainer.accelerator=cpu"  # submitit_local hides any GPU
    assert cli(*axes, "hydra.run.dir=alone")[0] == 0
    command = [sys.executable, "-m", "rulesplit", *axes, "-m", launcher, "model.lam=-1,1"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "must not be negative" in done.stderr
    assert metrics("s/1_toy2d_axes_seed0")["objectives"] == metrics("alone")["objectives"]
    assert "must not be negative" in json.loads(Path("s/jobs/0.json").read_text())["error"]


def test_the_slurm_launcher_asks_for_one_gpu_a_job_and_requeues(cli):
    _, out, _ = cli("train", "experiment=toy8d", "launcher=slurm", "--cfg", "hydra")
    hydra = yaml.safe_load(out)["hydra"]
    launcher = hydra["launcher"]
    assert (hydra["mode"], launcher["gres"], launcher["tasks_per_node"]) == ("MULTIRUN", "gpu:1", 1)
    assert launcher["max_num_timeout"] > 0


def test_without_slurm_the_launcher_gives_a_short_error(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    status, _, err = cli(*AXES, "launcher=slurm")
    assert (status, "srun" in err, len(err.splitlines()) < 4) == (1, True, True)
