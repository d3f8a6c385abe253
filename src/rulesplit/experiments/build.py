"""Turn a composed config into plain objects, so that nothing below the command knows Hydra."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import fields
from inspect import signature
from pathlib import Path
from traceback import extract_tb
from typing import Any, Protocol

import pytorch_lightning as pl
import torch
from hydra.errors import InstantiationException
from hydra.utils import get_class, get_object, instantiate
from pytorch_lightning.loggers import Logger
from torch import nn

from rulesplit.data.rows import RowsDataModule, Trained
from rulesplit.data.streamed import StreamedDataModule
from rulesplit.errors import RuleSplitError, require_choice, require_count
from rulesplit.experiments.folder import HISTORY, PROGRESS
from rulesplit.experiments.own_code import INSTALLED
from rulesplit.experiments.paper.baselines import Baselines
from rulesplit.training.ensemble import Ensemble
from rulesplit.training.finetuning import FineTuning
from rulesplit.training.fit import Method, objective
from rulesplit.training.history import Mirror
from rulesplit.training.local_independence import LocalIndependence
from rulesplit.training.runtime import Runtime
from rulesplit.training.scheduled import NO_VALIDATION

Config = dict[str, Any]
TASKS = {  # by name, since the paper's are slow to import
    "rows": "rulesplit.experiments.ensemble_run.EnsembleRun",
    "colours": "rulesplit.experiments.colours.ColoursRun",
    "synthetic": "rulesplit.experiments.paper.synthetic.SyntheticRun",
    "dsprites": "rulesplit.experiments.paper.dsprites.SpritesRun",
    "vae": "rulesplit.experiments.paper.pretraining.PretrainingRun",
    "slack_pixels": "rulesplit.experiments.paper.slack_pixels.SlackPixelsRun",
}
COMMON = {"name", "task", "recipe_name", "encoder", "trainer", "callbacks", "logger", "returns"}
OUR_TRAINER_KEYS = (
    *("accelerator", "threads", "log_points", "validations"),
    *("progress_bar", "checkpoint_seconds", "capture"),
)


class Task(Protocol):
    """One kind of experiment, built and ready to run."""

    runtime: Runtime
    data: Any

    @property
    def inputs(self) -> dict[str, str]:
        """Checksums of the files that it reads, which must not change before a resume."""

    def run(self, folder: Path) -> dict[str, Any]:
        """Write checkpoints and maps into `folder`, and return the metrics."""


def build_logger(settings: Config, folder: Path, sweep: Path | None) -> Logger | None:
    """The user's logger, if any. The run folder's own history is always written."""
    node = {
        key: value for key, value in (settings.get("logger") or {}).items() if value is not None
    }
    if not node:
        return None
    logger = _instantiate("logger", node, save_dir=str(folder), sweep=sweep and sweep.name)
    return _require(Logger, "logger", logger)  # type: ignore[no-any-return]


def build_task(
    settings: Config,
    folder: Path | None = None,
    mirror: Mirror | None = None,
    typed: Collection[str] = (),
) -> Task:
    """Check every setting, make the data, and try a step. Nothing is written until it runs.

    `typed` are the keys that the command line names.
    """
    require_choice("task", settings["task"], tuple(TASKS))
    kind = get_class(TASKS[settings["task"]])
    wanted = {each.name for each in fields(kind)}
    if unknown := {k for k, v in settings.items() if v is not None} - COMMON - wanted:
        raise RuleSplitError(f"unknown setting {min(unknown)}")
    seed = require_count("seed", settings["seed"], minimum=0)
    runtime = _runtime(settings, folder, mirror)
    parts: Config = {"runtime": runtime, "seed": seed}
    threads = torch.get_num_threads()  # encoding gains from them all, as a small step does not
    with runtime.isolated(seed):
        if settings["task"] == "vae":
            parts["model"] = _instantiate("model", _with_optimizer(settings["model"]), seed=seed)
            return kind(data=_instantiate("data", settings["data"]), **parts)  # type: ignore[no-any-return]
        method = build_method(settings["model"], typed)
        parts["data"] = data = build_data(settings, runtime.device, threads)
        watched = (getattr(each, "monitor", None) or "" for each in runtime.callbacks())
        if any(key.startswith("val/") for key in watched) and not len(data.val_x):
            raise RuleSplitError(f"a callback watches val/, but {NO_VALIDATION}")
        if settings.get("finetune"):
            if not data.encoder.get("size"):
                raise RuleSplitError("finetune needs images: a manifest, or an image benchmark")
            with _as_error_in("finetune"):
                parts["finetune"] = FineTuning(**settings["finetune"])
        parts["model"] = method.for_data(parts["data"], seed)
        if "normal" in wanted:
            parts["normal"] = parts["model"].normal(**_with_optimizer(settings["normal"]))
            with _as_error_in("explain"):
                parts["explain"] = _explained_rows(parts["data"], **settings["explain"])
        if "baselines" in wanted:
            with _as_error_in("baselines"):
                parts["baselines"] = Baselines(**settings["baselines"])
        task: Task = kind(**parts)
        for key in sorted({"model", "normal"} & parts.keys()):
            with _as_error_in(key):
                objective(parts[key].build(parts["data"]).eval(), parts["data"], seed, count=16)
    return task


def _runtime(settings: Config, folder: Path | None, mirror: Mirror | None) -> Runtime:
    flags = dict(settings["trainer"])
    ours = {key: flags.pop(key) for key in OUR_TRAINER_KEYS if key in flags}
    nodes: Config = {}
    for key, group in {
        "callbacks": settings.get("callbacks"),
        "trainer.callbacks": flags.pop("callbacks", None),
    }.items():
        if isinstance(group, dict) and "_target_" in group:
            group = [group]
        named = group.items() if isinstance(group, dict) else enumerate(group or [])
        nodes |= {f"{key}.{name}": node for name, node in named if node is not None}
    return Runtime(
        **ours,
        flags={
            k: _instantiate(f"trainer.{k}", v) if _names_class(v) else v for k, v in flags.items()
        },
        callbacks=lambda: [_instantiate(key, node) for key, node in nodes.items()],
        history=folder and folder / HISTORY,
        mirror=mirror,
        progress=folder and folder / PROGRESS,
    )


def build_data(
    settings: Config, device: str, threads: int, trained: Trained | None = None
) -> RowsDataModule:
    """The data that the settings describe, to train on or to score a `trained` run."""
    offered: Config = {"seed": settings["seed"], "trained": trained}
    if settings.get("encoder"):
        if "encoder" not in signature(_target("data", settings["data"])).parameters:
            raise RuleSplitError(f"experiment={settings['name']} has no use for an encoder")
        offered["encoder"] = _instantiate(
            "encoder", settings["encoder"], device=device, threads=threads
        )
        offered["device"] = device
    data = _require(
        pl.LightningDataModule, "data", _instantiate("data", settings["data"], **offered)
    )
    if isinstance(data, RowsDataModule):
        return data
    with _as_error_in("data"):
        return StreamedDataModule(data, settings["seed"], device, trained)


def build_method(node: Config, typed: Collection[str] = ()) -> Method:
    """The method that the `model` settings describe."""
    kind = _target("model", node)
    if not (isinstance(kind, type) and issubclass(kind, Ensemble)):
        raise RuleSplitError(
            f"model._target_ must be a subclass of rulesplit.Ensemble, got {node['_target_']}"
        )
    model = _with_optimizer({key: value for key, value in node.items() if key != "_target_"})
    if not issubclass(kind, LocalIndependence):  # the default config has that class's settings
        for key in signature(LocalIndependence).parameters:
            if f"model.{key}" not in typed:
                model.pop(key, None)
    if (model.get("steps") is None) == (model.get("epochs") is None):
        raise RuleSplitError("set one of model.steps and model.epochs, and the other to null")
    if (member := model.get("member")) is not None:
        model["member"] = lambda: _require(
            nn.Module, "model.member", _instantiate("model.member", member)
        )
    return Method(
        kind, **{key: value for key, value in model.items() if value is not None or key != "steps"}
    )


def _with_optimizer(model: Config) -> Config:
    """An optimiser that is named by `_target_` becomes a function of the parameters and rate."""
    if not isinstance(node := model.get("optimizer"), dict):
        return model
    if "lr" in node:
        raise RuleSplitError("the optimiser's rate is model.learning_rate")
    make = _instantiate("model.optimizer", node | {"_partial_": True})
    with _as_error_in("model.optimizer"):
        make(nn.Linear(1, 1, bias=False).parameters(), 1e-3)
    return model | {"optimizer": make}


def _explained_rows(data: RowsDataModule, rows: int) -> int:
    if require_count("explain.rows", rows, minimum=0) and not (data.rules and data.classes):
        raise RuleSplitError("explain.rows needs test rows, and a target with classes")
    return rows


def _instantiate(key: str, node: Any, **offered: Any) -> Any:
    """Instantiate a config node, passing any `offered` argument that it accepts and lacks."""
    names = signature(_target(key, node)).parameters
    given = {name: offered[name] for name in offered if name in names and name not in node}
    with _as_error_in(key):
        make: Callable[..., Any] = instantiate(node | {"_partial_": True}, _convert_="all")
        return make if node.get("_partial_") else make(**given)


def _target(key: str, node: Any) -> Any:
    if not _names_class(node):
        raise RuleSplitError(f"{key} needs a _target_ that names a class, got {node!r}")
    try:
        return get_object(node["_target_"])
    except (ImportError, ValueError) as error:
        raise RuleSplitError(
            f"{key}._target_={node['_target_']}: {error.__cause__ or error}"
        ) from error


def _names_class(node: object) -> bool:
    return isinstance(node, dict) and "_target_" in node


def _require(kind: type, key: str, built: Any) -> Any:
    if not isinstance(built, kind):
        raise RuleSplitError(f"{key} must be a {kind.__name__}, got {type(built).__name__}")
    return built


@contextmanager
def _as_error_in(key: str) -> Iterator[None]:
    """Re-raise a failure as a short error that names the setting and the user's line of code."""
    try:
        yield
    except (RuleSplitError, OSError):
        raise
    except Exception as failure:
        error = (
            failure.__cause__ or failure if isinstance(failure, InstantiationException) else failure
        )
        # Hydra suggests a + after any typo, so a mistyped key gets this far.
        unknown = re.search(r"got an unexpected keyword argument '(.*?)'", str(error))
        frames = [
            f for f in extract_tb(error.__traceback__) if not f.filename.startswith(INSTALLED)
        ]
        if unknown and (not frames or frames[-1].name == "__init__"):
            raise RuleSplitError(f"unknown setting {key}.{unknown[1]}") from error
        where = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
        raise RuleSplitError(f"{key}: {type(error).__name__}: {error}{where}") from error
