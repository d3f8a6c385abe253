"""What our LightningModules share: a number of steps, an optimiser and its schedule."""

import json
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor

from rulesplit.errors import (
    DivergenceError,
    RuleSplitError,
    require_choice,
    require_count,
    require_number,
)
from rulesplit.nn.optimizers import Adam, Muon

MakeOptimizer = Callable[..., torch.optim.Optimizer]
OPTIMIZERS: dict[str, MakeOptimizer] = {"adam": Adam, "muon": Muon}
NO_VALIDATION = "there are no validation rows: set data.val_share, or give some"
SCHEDULES = "one_cycle", "trapezoid", "constant"


def is_ours(instance: object) -> bool:
    return type(instance).__module__.startswith("rulesplit.")


class ScheduledModule(pl.LightningModule):
    """A `training_step` returns `loss` and any other terms in a dict. They are logged for it.

    The arguments of every subclass are saved as hyperparameters, if they are plain values.
    `optimizer` is a name, or a function of the parameters and the learning rate.
    """

    remedy = "a lower learning_rate"
    steps_done = 0  # fewer than `total_steps` after training, if a callback stopped it

    def __init__(
        self, steps: int, learning_rate: float, schedule: str, optimizer: str | MakeOptimizer
    ) -> None:
        super().__init__()
        self.steps = require_count("steps", steps)
        self.learning_rate = require_number("learning_rate", learning_rate, positive=True)
        require_choice("schedule", schedule, SCHEDULES)
        if not callable(optimizer):
            require_choice("optimizer", optimizer, tuple(OPTIMIZERS))
        self.schedule = schedule
        self.make_optimizer = optimizer if callable(optimizer) else OPTIMIZERS[optimizer]
        self.save_hyperparameters(logger=False)
        for name in list(self.hparams):
            try:  # a checkpoint is read without pickle, so it can hold nothing else
                self.hparams[name] = json.loads(json.dumps(self.hparams[name]))
            except TypeError:
                del self.hparams[name]

    @property
    def total_steps(self) -> int:
        """A method that trains in turns has `steps` steps, and the whole schedule, in each."""
        return self.steps

    @property
    def is_built_in(self) -> bool:
        """Whether all the code of a step is ours, which is tested to suit a CUDA graph."""
        return is_ours(self) and self.make_optimizer in OPTIMIZERS.values()

    def rate_factor(self, step: int) -> float:
        """The share of `learning_rate` at this step.

        One cycle peaks at 30% of `steps`. A trapezoid rises for 200 steps; its last 40% falls.
        """
        step %= self.steps
        done = step / self.steps
        if self.schedule == "constant":
            return 1.0
        if self.schedule == "trapezoid":
            return min(1, (step + 1) / 200, (1 - done) / 0.4)
        if done < 0.3:
            return 0.04 + 0.96 * math.sin(math.pi / 2 * done / 0.3) ** 2
        return math.cos(math.pi / 2 * (done - 0.3) / 0.7) ** 2

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = self.make_optimizer(self.parameters(), self.learning_rate)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, self.rate_factor)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def measures(self, batch: Any) -> dict[str, Tensor | float]:
        """More values to log. They are computed only after the steps that are logged."""
        return {}

    def record(self, values: Mapping[str, Tensor | float]) -> None:
        """Log values of the step just done. `self.log` would take a millisecond for each."""
        numbers = {name: float(value) for name, value in values.items()}
        self.trainer.callback_metrics.update({k: torch.tensor(v) for k, v in numbers.items()})
        if self.logger and numbers and not self.trainer.sanity_checking:
            self.logger.log_metrics(numbers, self.global_step - 1)

    def require_finite(self, loss: Tensor, step: int) -> None:
        if not loss.isfinite():
            raise DivergenceError(
                f"the loss became non-finite (NaN or infinity) by step {step}; try {self.remedy}"
            )


class Monitors(pl.Callback):
    """Checks what other callbacks watch, just before they first look for it."""

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        for callback in () if trainer.sanity_checking else trainer.callbacks:
            if not isinstance(key := getattr(callback, "monitor", None), str):
                continue
            if getattr(pl_module, "n_members", 0) == 1:  # the normal model is its only member
                key = callback.monitor = re.sub(r"member_\d+", "member_1", key)
            if key not in trainer.callback_metrics:
                logged = ", ".join(k for k in trainer.callback_metrics if k.startswith("val/"))
                raise RuleSplitError(
                    f"{type(callback).__name__} watches {key}, which is not logged; "
                    + (f"validation gives {logged}" if logged else NO_VALIDATION)
                )


class StepLogs(pl.Callback):
    """Logs some steps, and notices a diverged loss then, so that no other step waits for a GPU."""

    _loss_so_far: Tensor | float = 0.0

    @torch.no_grad()
    def on_train_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self._loss_so_far += outputs["loss"]
        done = trainer.global_step
        if done % trainer.log_every_n_steps == 0 or done == trainer.max_steps:
            pl_module.require_finite(self._loss_so_far, done)
            values = outputs | pl_module.measures(batch)
            pl_module.record({f"train/{name}": value for name, value in values.items()})
