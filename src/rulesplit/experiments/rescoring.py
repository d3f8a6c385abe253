"""`rulesplit evaluate`: a finished run's networks, scored on the same data or on new data.

Classes and encoders come from the command line alone. The folder gives weights and plain values.
"""

import json
from collections.abc import Sequence
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from hydra import compose, initialize_config_module
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from rulesplit.data.rows import RowsDataModule, Trained
from rulesplit.errors import RuleSplitError
from rulesplit.experiments import folder as run_files
from rulesplit.experiments.build import Config, build_data, build_method
from rulesplit.experiments.evaluation import Scored, answer, scores_on_rules
from rulesplit.experiments.folder import Run
from rulesplit.experiments.own_code import allow_own_imports
from rulesplit.experiments.report.summaries import remarks, scores_text
from rulesplit.experiments.settings import decisive
from rulesplit.files import csv_text, refuse_existing, write_folder
from rulesplit.training.answers import MEAN
from rulesplit.training.checkpoint import read_checkpoint, restore_ensemble
from rulesplit.training.ensemble import Ensemble
from rulesplit.training.finetuning import FineTuning
from rulesplit.training.runtime import Runtime

FORMAT = 1
NEVER_IMPORTED = "a name in a folder is never imported"
SCORES, PREDICTIONS = "evaluation.json", "predictions.csv"


def rescore(place: Path, overrides: list[str]) -> str:
    """Score a run, or a checkpoint inside one. Write two files, and return a summary."""
    run = _run_around(place)
    typed = {override.partition("=")[0].lstrip("+~") for override in overrides}
    settings, out = _settings(run, overrides, typed)
    refuse_existing([out / SCORES, out / PREDICTIONS], overwrite=False)
    runtime = Runtime(settings["trainer"]["accelerator"], threads=None)
    metrics = run.metrics
    trained = Trained(
        metrics.get("classes", [False, True]), metrics.get("source", {}), metrics.get("reading", {})
    )
    with runtime.isolated(settings["seed"]):
        data = build_data(settings, runtime.device, torch.get_num_threads(), trained)
        _require_same_meaning(run, data, trained)
        members = place if place.is_file() else run.folder / run_files.CHECKPOINT
        ensemble = _load(members, settings, typed, data)
        normal = _load(run.folder / run_files.NORMAL_CHECKPOINT, settings, typed, data)
        if ensemble.n_members != sum(name.startswith("member_") for name in metrics["accuracy"]):
            raise RuleSplitError(f"{members} does not hold the run's members, but another stage's")
        names = data.test_names
        if ensemble.tuned:
            data = FineTuning().pixels(data, runtime.device)
        test = answer(data, "test", normal, ensemble, runtime.device)
        data.close()
    if test is None:
        raise RuleSplitError("the data has no test rows to score")
    scores = {"format": FORMAT, "rows": len(test.labels)} | scores_on_rules(test, data, ensemble)
    table = csv_text(_predictions(test, data, names))
    write_folder(out, {SCORES: json.dumps(scores, indent=2) + "\n", PREDICTIONS: table}, False)
    written = f"Scores: {out / SCORES}", f"Predictions: {out / PREDICTIONS}"
    scored = f"Scored on {len(test.labels):,} rows {data.scored}".strip() + "."
    return "\n".join([scored, scores_text(scores), *remarks(scores), "", *written])


def _run_around(place: Path) -> Run:
    folders = place.absolute().parents if place.is_file() else [place]
    folder = next(filter(run_files.is_run, folders), None)
    if folder is None:
        raise RuleSplitError(f"{place} is no run folder; a checkpoint must be inside its run's")
    if not (folder / run_files.METRICS).exists():
        raise RuleSplitError(f"the run in {folder} has not finished")
    if not (run := run_files.read_run(folder)).has_members:
        raise RuleSplitError(f"the run in {folder} has no members to score")
    return run


def _settings(run: Run, overrides: list[str], typed: set[str]) -> tuple[Config, Path]:
    """Our config for the run's experiment with these overrides, and the folder to write."""
    if "experiment" not in typed:
        ours = {path.name for path in (files("rulesplit.conf") / "experiment").iterdir()}
        if f"{run.config['name']}.yaml" not in ours:
            raise RuleSplitError("give experiment=NAME, and the other overrides of train")
        overrides = [f"experiment={run.config['name']}", *overrides]
    if "seed" not in typed:  # another seed's test rows may be this one's training rows
        overrides = [f"seed={int(run.config['seed'])}", *overrides]
    with initialize_config_module("rulesplit.conf", version_base="1.3"):
        config = compose("config", overrides, return_hydra_config=True)
    HydraConfig.instance().set_config(config)
    out = f"outputs/{datetime.now():%Y-%m-%d_%H-%M-%S-%f}_evaluation"
    out = config.hydra.run.dir if "hydra.run.dir" in typed else out
    wanted = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    OmegaConf.set_struct(wanted, False)
    if OmegaConf.is_missing(wanted.data, "_target_"):
        member = " and model.member" if run.config["model"].get("member") else ""
        raise RuleSplitError(f"give data._target_{member} again: {NEVER_IMPORTED}")
    if wanted.data._target_ == run.config["data"]["_target_"]:
        for key, value in _plain_data_settings(run).items():
            if f"data.{key}" not in typed:
                wanted.data[key] = value
    if run.task == "dsprites" and "data.vae" not in typed:
        wanted.data.vae = str(run.folder)
    if (
        run.metrics.get("encoder", {}).get("size")
        and wanted.get("encoder")
        and "encoder.size" not in typed
    ):
        wanted.encoder.size = [int(side) for side in run.metrics["encoder"]["size"]]
    allow_own_imports()
    settings = OmegaConf.to_container(wanted, resolve=True, throw_on_missing=True)
    return cast(Config, settings), Path(out)


def _plain_data_settings(run: Run) -> Config:
    """The run's data settings, without any that names a class, interpolates or downloads."""
    stored = run.config["data"].items()
    plain = {k: v for k, v in stored if not any(s in repr((k, v)) for s in ("_target_", "${"))}
    return {
        key: value
        for key, value in plain.items()
        if key != "seed" and decisive({"data": {key: value}})
    }


def _require_same_meaning(run: Run, data: RowsDataModule, trained: Trained) -> None:
    """Refuse rows that another encoder made, and labels of other classes."""
    stored = run.metrics.get("encoder", {})
    if any(stored[key] != data.encoder.get(key) for key in stored.keys() - {"name"}):
        given = " ".join(f"encoder.{key}={value}" for key, value in stored.items() if value)
        raise RuleSplitError(f"the run was trained on another encoder's features; give {given}")
    vae = run.metrics.get("vae", {}).get("weights_sha256")
    if vae and vae != data.checksums().get("vae"):
        raise RuleSplitError("the run was trained on another VAE's latents")
    if data.classes != trained.classes:
        raise RuleSplitError(f"the run has the classes {trained.classes}, not {data.classes}")


def _load(path: Path, settings: Config, typed: set[str], data: RowsDataModule) -> Ensemble:
    saved, method = read_checkpoint(path, "ensemble"), build_method(settings["model"], typed)
    member = method.settings.get("member")
    if saved.get("custom_member") and member is None:
        raise RuleSplitError(f"give model.member again: {NEVER_IMPORTED}")
    if tuned := saved.get("architecture", {}).get("tuned"):
        tuned["encoder"] = dict(data.encoder)
    if saved.get("custom_forward"):
        if not method.kind.__module__.startswith("rulesplit."):
            return method.kind.load_from_checkpoint(path, member=member, weights_only=True).eval()
        raise RuleSplitError(f"give model._target_ again: {NEVER_IMPORTED}")
    return restore_ensemble(saved, member if saved.get("custom_member") else None)


def _predictions(test: Scored, data: RowsDataModule, names: Sequence[Any]) -> pd.DataFrame:
    """A row for each test row: the true labels, and each network's answer with its probability."""

    def spelled(values: Any) -> Any:
        return np.array(data.classes)[values] if data.classes else values

    table: dict[str, Any] = {"row": names or np.arange(1, len(test.labels) + 1)}
    table |= {f"true {rule}": spelled(y) for rule, y in zip(data.rules, test.labels.T, strict=True)}
    if test.groups is not None:
        table["group"] = test.groups
    sure = np.concatenate([test.normal.probabilities, test.members.probabilities], 1)
    for index, (name, answers) in enumerate(test.predictions(with_mean=False).items()):
        table[name] = spelled(answers)
        if data.classes:
            table[f"{name} probability"] = sure[:, index].max(1).round(6)
    return pd.DataFrame(table | {MEAN: spelled(test.members.mean)})
