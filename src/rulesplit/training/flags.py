"""Which of the Trainer's flags and callbacks a user may add, and why others are refused."""

from collections.abc import Mapping, Sequence
from inspect import signature
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning import callbacks
from pytorch_lightning.utilities.model_helpers import is_overridden

from rulesplit.errors import RuleSplitError, require_choice

HONOURED = (
    *("precision", "gradient_clip_val", "gradient_clip_algorithm", "deterministic", "benchmark"),
    *("detect_anomaly", "profiler", "enable_model_summary", "enable_progress_bar"),
    *("log_every_n_steps", "val_check_interval", "limit_val_batches", "num_sanity_val_steps"),
)
_LENGTH = "the schedule needs a known length; set model.steps or model.epochs"
_ONE_DEVICE = "a job has one device; spread a sweep over several"
_WHOLE_BATCHES = "a step is one batch; raise data.batch_size"
_REASONS = {
    **dict.fromkeys(("max_steps", "max_epochs", "min_steps", "min_epochs", "max_time"), _LENGTH),
    **dict.fromkeys(("fast_dev_run", "limit_train_batches", "overfit_batches"), _LENGTH),
    **dict.fromkeys(("devices", "num_nodes", "strategy", "sync_batchnorm"), _ONE_DEVICE),
    "accumulate_grad_batches": _WHOLE_BATCHES,
    "logger": "give logger=NAME or logger._target_",
}
_ALREADY_SO = {"devices": 1, "num_nodes": 1, "accumulate_grad_batches": 1, "strategy": "auto"}
_UNFIT_CALLBACKS = {
    callbacks.GradientAccumulationScheduler: _WHOLE_BATCHES,
    callbacks.StochasticWeightAveraging: "training is one endless epoch; try WeightAveraging",
    callbacks.LearningRateFinder: "it could not resume; sweep model.learning_rate",
    callbacks.BatchSizeFinder: "it could not resume; sweep data.batch_size",
}


# These neither change the module nor look inside a step.
_CALLBACKS_BESIDE_A_GRAPH = (
    *(callbacks.EarlyStopping, callbacks.ModelCheckpoint, callbacks.LearningRateMonitor),
    *(callbacks.DeviceStatsMonitor, callbacks.ModelSummary, callbacks.Timer),
    *(callbacks.TQDMProgressBar, callbacks.RichProgressBar),
)
_HOOKS_IN_A_STEP = (
    "on_before_zero_grad",
    "on_before_backward",
    "on_after_backward",
    "on_before_optimizer_step",
)


def obstacle_to_capture(flags: Mapping[str, Any], added: Sequence[Any], asked: bool) -> str:
    """The first flag or callback that a captured step could not honour, in words, if any.

    A user who has `asked` for capture vouches that their callbacks leave the module alone.
    """
    if flags.get("precision", 32) not in (32, "32-true"):
        return "trainer.precision needs the eager step"
    for name in ("gradient_clip_val", "detect_anomaly", "profiler"):
        if flags.get(name):
            return f"trainer.{name} needs the eager step"
    for callback in added:
        name = type(callback).__name__
        if any(is_overridden(hook, callback, pl.Callback) for hook in _HOOKS_IN_A_STEP):
            return f"{name} acts inside the step"
        if not asked and type(callback) not in _CALLBACKS_BESIDE_A_GRAPH:
            return f"{name} might change the module; if it does not, set trainer.capture=true"
    return ""


def require_honoured(flags: Mapping[str, Any], added: Sequence[object], device: str) -> None:
    """Refuse whatever would be ignored, or would break the schedule or an exact resume."""
    for name, value in flags.items():
        if name not in signature(pl.Trainer).parameters:
            raise RuleSplitError(f"unknown setting trainer.{name}")
        if name not in HONOURED and (name, value) not in _ALREADY_SO.items():
            reason = _REASONS.get(name, "rulesplit sets it, so that a run can resume exactly")
            raise RuleSplitError(f"trainer.{name} cannot be honoured: {reason}")
    # True half precision would round the rows before they are scaled.
    precisions: tuple[object, ...] = (32, "32-true", 64, "64-true", "bf16-mixed", "bf16")
    if device == "cuda":
        precisions += ("16-mixed", 16)
    require_choice(f"trainer.precision on {device}", flags.get("precision", 32), precisions)
    for callback in added:
        name = type(callback).__name__
        if not isinstance(callback, pl.Callback):
            raise RuleSplitError(f"a callback must be a pytorch_lightning.Callback, got {name}")
        for kind, reason in _UNFIT_CALLBACKS.items():
            if isinstance(callback, kind):
                raise RuleSplitError(f"{name} cannot be honoured: {reason}")
