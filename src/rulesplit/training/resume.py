"""Periodic checkpoints, from which training goes on exactly as if it had never stopped.

Lightning stores the weights, the optimiser and the step. Batches, probes and noise are functions
of the seed and the step, so they need no state.
"""

import signal
import threading
import time
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.io import TorchCheckpointIO
from pytorch_lightning.utilities.exceptions import SIGTERMException

from rulesplit.errors import RuleSplitError
from rulesplit.training.checkpoint import read_checkpoint, write_checkpoint
from rulesplit.training.history import History


class AtomicIO(TorchCheckpointIO):
    """Lightning's own is not atomic across file systems, and hides a PermissionError."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        write_checkpoint(Path(path), "progress", checkpoint)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        try:
            return read_checkpoint(Path(path), "progress")
        except RuleSplitError as error:
            raise RuleSplitError(f"{error}; delete it to train that stage again") from error


class Checkpoints(pl.Callback):
    """Saves to `path` every so many seconds, on SIGTERM, and after the last step.

    Lightning's ModelCheckpoint stores no random state, and does not save on SIGTERM.
    """

    def __init__(self, path: Path, seconds: float) -> None:
        self.path, self.seconds = path, seconds
        self.earlier_cpu_seconds = 0.0  # spent by the processes before this one
        self._started, self._saved = time.process_time(), time.monotonic()
        self._random: list[torch.Tensor] = []
        self.terminated = self._leaving = self._finished = False

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        trainer.should_stop |= self._finished  # a callback may have stopped it early
        if isinstance(trainer.logger, History):
            trainer.logger.resume_at(trainer.global_step)
        self._on_cuda = pl_module.device.type == "cuda"
        if self._random:
            torch.set_rng_state(self._random[0])
        if len(self._random) > 1 and self._on_cuda:
            torch.cuda.set_rng_state(self._random[1])
        if threading.current_thread() is threading.main_thread():
            # With Lightning's handler, a signal during logging or validation would leave unsaved.
            signal.signal(signal.SIGTERM, lambda *_: setattr(self, "terminated", True))
        self.terminated |= trainer.received_sigterm

    def on_train_batch_start(self, *_: Any, **__: Any) -> None:
        if self._leaving:  # only now has the saved step been logged
            raise SIGTERMException

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any, **__: Any) -> None:
        if trainer.global_step == trainer.max_steps or trainer.should_stop:
            return  # wait for the last logs, since a finished stage never runs again
        if self.terminated or time.monotonic() - self._saved >= self.seconds:
            self._save(trainer)
            self._leaving = self.terminated  # perhaps only since the save began

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._finished = True
        self._save(trainer)

    def state_dict(self) -> dict[str, Any]:
        # Our code never draws from the global generators, but a user's module may.
        random = [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if self._on_cuda else [])]
        spent = self.earlier_cpu_seconds + time.process_time() - self._started
        return {"random": random, "cpu_seconds": spent, "finished": self._finished}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._random, self.earlier_cpu_seconds = state_dict["random"], state_dict["cpu_seconds"]
        self._finished = state_dict.get("finished", False)

    def _save(self, trainer: pl.Trainer) -> None:
        if isinstance(trainer.logger, History):
            trainer.logger.write()
        trainer.save_checkpoint(self.path, weights_only=False)  # that is, with the optimiser
        self._saved = time.monotonic()
