import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from rulesplit.data.problems import PROBLEMS
from rulesplit.data.synthetic import ProblemDataModule
from rulesplit.training.checkpoint import load_ensemble
from rulesplit.training.fit import Method, fit_ensemble

QUICK = "model.steps=20", "model.attempts=1", "data.test_rows=500", "trainer.progress_bar=false"
QUICK += ("explain.rows=0",)
AXES = "train", "experiment=toy2d_axes", *QUICK
OWN = (
    "arrays",
    "table",
    "datamodule",
    "manifest",
    "dominoes",
    "backgrounds",
    "reviews",
    "shoes",
    "clothes",
    "coloured_digits",
)
EXPERIMENTS = [path.stem for path in (Path(__file__).parents[2] / "conf/experiment").iterdir()]


def test_every_experiment_config_has_a_test():
    # The others are run in test_images.py, test_own.py, test_evaluate.py and test_pretrained.py.
    assert set(EXPERIMENTS) == {*PROBLEMS, "dsprites_vae", "dsprites", "slack_pixels", *OWN}


@pytest.mark.parametrize(
    ("name", "recipe"),
    [*((name, "fast") for name in PROBLEMS), ("toy2d_axes", "paper"), ("toy8d", "paper")],
)
def test_every_synthetic_experiment_writes_a_run_whose_scores_match_its_checkpoint(
    cli, metrics, name, recipe
):
    small = ["model.steps=null", "model.epochs=2", "++normal.epochs=1"]
    small += ["model.width=16", "model.attempts=1", "data.test_rows=500", "explain.rows=2"]
    size = {"rows_per_class": 300} if name == "toy8d" else {"grid_side": 20}
    small += [f"data.{key}={value}" for key, value in size.items()]
    status, out, err = cli("train", f"experiment={name}", f"recipe={recipe}", *small)
    assert status == 0, err

    [folder] = Path("outputs").iterdir()
    result = metrics(folder)
    data = ProblemDataModule(name, test_rows=500, **size)
    predicted = load_ensemble(folder / "last.ckpt").log_odds(data.test_x) > 0
    for index, (rule, member) in enumerate(result["matched"].items()):
        correct = predicted[:, int(member[-1]) - 1] == data.test_labels[:, index]
        assert result["recovery"][rule] == result["accuracy"][member][rule] == correct.mean()
        assert f"{correct.mean():.3f}*" in out
    assert len(set(result["matched"].values())) == len(PROBLEMS[name].rules)
    assert ("svm" in result["accuracy"]) == (name == "toy8d")
    assert (result["format"], result["train_cpu_seconds"] > 0) == (3, True)
    assert [len(list(folder.glob(f"figures/*.{kind}"))) for kind in ("png", "pdf")] == [6, 6]
    assert "100%" in err
    assert out.endswith(f"Report: {folder.resolve() / 'report.html'}\n")


@pytest.mark.parametrize(("name", "mix"), [("toy2d_oblique", 0.05), ("toy2d_axes", 1)])
def test_the_default_loss_finds_both_rules_and_the_rate_without_being_told_it(
    configured, name, mix
):
    task = configured(f"experiment={name}", f"data.mix={mix}", "seed=100", "model.steps=700")
    task.data.mix = task.data.unlabelled_labels = None
    ensemble = fit_ensemble(task.model, task.data, 100).ensemble
    correct = ensemble.predict(task.data.test_x)[:, :, None] == task.data.test_labels[:, None]
    assert correct.mean(0).max(0).min() > 0.95
    assert np.ptp(ensemble.predict(task.data.unlabelled), axis=1).mean() == pytest.approx(
        mix, abs=0.04
    )
    assert (task.data.y == ensemble.predict(task.data.x).T).mean(1).min() > 0.97


def test_the_default_run_recovers_both_rules_and_the_normal_model_neither(cli, metrics):
    assert cli("train", "experiment=toy2d_rotated", "seed=100", "hydra.run.dir=run")[0] == 0
    assert min(metrics("run")["recovery"].values()) >= 0.98
    assert max(metrics("run")["accuracy"]["normal"].values()) < 0.85


def test_the_config_and_the_classes_have_the_same_defaults(configured):
    task = configured("experiment=toy2d_axes", "model.steps=3000")
    assert task.model.build(task.data).hparams == Method().build(task.data).hparams


@pytest.mark.parametrize(
    ("name", "activation", "rate", "steps", "normal_steps"),
    [("toy2d_quadratic", "softplus", 1e-3, 250, 250), ("toy8d", "relu", 1e-4, 39_200, 9800)],
)
def test_the_paper_recipe_is_what_the_authors_ran(
    configured, name, activation, rate, steps, normal_steps
):
    experiment = configured(f"experiment={name}", "recipe=paper")
    ours, normal = (m.build(experiment.data).hparams for m in (experiment.model, experiment.normal))
    expected = {"width": 256, "activation": activation, "start": "dense", "rescale": False}
    expected |= {"logits": 2, "probes": 0, "schedule": "constant"}
    penalty = {"lam": 2.56, "lam_ramp": [0, 0]}
    assert experiment.model.kind.__name__ == "OrthogonalGradients"
    assert ours.items() >= (expected | penalty | {"learning_rate": rate, "steps": steps}).items()
    assert normal.items() >= (expected | {"learning_rate": 1e-3, "n_members": 1}).items()
    assert (experiment.model.attempts, normal["steps"]) == (1, normal_steps)


def test_the_same_seed_gives_the_same_numbers_in_a_sweep_and_in_a_new_process(cli, metrics):
    assert cli(*AXES, "-m", "seed=1,0", "hydra.sweep.dir=sweep")[0] == 0
    command = [sys.executable, "-m", "rulesplit", *AXES, "seed=0", "hydra.run.dir=again"]
    subprocess.run(command, check=True, capture_output=True)
    folders = "sweep/0_toy2d_axes_seed1", "sweep/1_toy2d_axes_seed0", "again"
    one, zero, again = ({**metrics(folder), "train_cpu_seconds": 0} for folder in folders)
    assert zero == again
    assert zero["objectives"] != one["objectives"]


def test_a_module_named_in_the_config_is_the_member(cli, metrics):
    member = "model.member={_target_: torch.nn.Linear, in_features: 2, out_features: 1}"
    status, _, err = cli(
        *AXES, member, "model.steps=400", "model.learning_rate=0.1", "hydra.run.dir=r"
    )
    assert status == 0, err
    assert min(metrics("r")["recovery"].values()) > 0.97
    assert Path("r/last.ckpt").stat().st_size < 10_000


@pytest.mark.parametrize(("members", "unmatched"), [(1, 1), (5, 0)])
def test_too_few_or_too_many_members_still_give_a_report(cli, metrics, members, unmatched):
    assert cli(*AXES, f"model.n_members={members}", "hydra.run.dir=run")[0] == 0
    assert list(metrics("run")["recovery"].values()).count(None) == unmatched
    assert ("no member" in Path("run/report.html").read_text("utf-8")) == bool(unmatched)


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("experiment=toy9d", "experiment/toy9d"),
        ("model.lam=-1", "lam must not be negative"),
        ("model.n_members=0", "n_members must be a whole number of at least 1"),
        ("model.epochs=3", "one of model.steps and model.epochs"),
        ("+lam=5", "unknown setting lam"),
        ("baselines.enabled=no", "baselines.enabled must be one of True, False"),
        ("--experiment", "without dashes"),
        ("hydra.run.dir=runs (old)", "two sets of quotes"),
        ("hydra.run.dir=/dev/null/run", "Not a directory"),
        ("hydra.sweep.dir=s", "a single run takes hydra.run.dir"),
        ("+trainer.precison=64", "unknown setting trainer.precison"),
        ("+trainer.max_epochs=3", "set model.steps"),
        ("+trainer.devices=2", "one device"),
        ("+trainer.precision=16-true", "trainer.precision on "),
        ("+trainer.gradient_clip_val=high", "gradient_clip_val"),
        ("+callbacks.a._target_=torch.nn.ReLU", "must be a pytorch_lightning.Callback"),
        ("+logger.projet=x", "logger needs a _target_"),
        ("+normal.step=3", "unknown setting normal.step"),
        ("returns=worst", "returns must be one of"),
        ("model._target_=torch.nn.ReLU", "subclass of rulesplit.Ensemble"),
        ("model.optimizer={_target_: torch.optim.SGD, moment: 1}", "model.optimizer.moment"),
        ("seed=-1", "seed"),
        ("+model.lamda=1", "unknown setting model.lamda"),
        ("data.grid_side=1", "grid_side"),
        ("model.member={_target_: nowhere.Net}", "nowhere"),
        ("model.member=Linear", "needs a _target_"),
        ("trainer.accelerator=tpu", "accelerator"),
    ],
)
def test_bad_settings_give_a_short_error_and_write_nothing(cli, override, cause):
    status, _, err = cli(*AXES, override)
    assert status == 1
    assert cause in err
    assert "Traceback" not in err
    assert len(err.splitlines()) < 10
    assert not list(Path().glob("outputs/*"))


def test_a_failed_run_writes_no_metrics_and_keeps_its_checkpoint_from_other_settings(cli):
    saving = "trainer.checkpoint_seconds=0", "trainer.log_points=1"
    status, _, err = cli(*AXES, *saving, "model.learning_rate=1e30", "hydra.run.dir=run")
    assert (status, "non-finite" in err, "Traceback" in err) == (1, True, False)
    assert not Path("run/metrics.json").exists()
    status, _, err = cli(*AXES, *saving, "hydra.run.dir=run")
    assert (status, "model.learning_rate was 1e+30 and is now 0.01" in err) == (1, True)


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"]])
def test_help_does_not_load_torch(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "rulesplit", *arguments]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    assert "experiment=NAME" in done.stdout
    assert "torch" not in done.stderr
