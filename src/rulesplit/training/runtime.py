"""Building and running Lightning's Trainer, without leaving changes in global state."""

import logging
import os
import random
import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning.callbacks import Checkpoint, ProgressBar
from pytorch_lightning.strategies import SingleDeviceStrategy, Strategy
from pytorch_lightning.utilities.exceptions import SIGTERMException
from pytorch_lightning.utilities.seed import isolate_rng
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from rulesplit.errors import RuleSplitError, require_choice, require_count, require_number
from rulesplit.training.capture import CapturedStep, say_eager
from rulesplit.training.devices import choose_device, repeatable_convolutions, repeatable_operators
from rulesplit.training.flags import obstacle_to_capture, require_honoured
from rulesplit.training.history import History, Mirror
from rulesplit.training.resume import AtomicIO, Checkpoints
from rulesplit.training.scheduled import Monitors, ScheduledModule, StepLogs

_LOG_LEVELS = {
    "pytorch_lightning": logging.ERROR,
    "lightning_fabric": logging.ERROR,
    "pytorch_lightning.callbacks": logging.INFO,  # these two speak only when a user asks
    "pytorch_lightning.profilers": logging.INFO,
}


@dataclass(frozen=True)
class Runtime:
    """How a module is trained, apart from the method: device, threads, logs and checkpoints.

    Attributes:
        capture: whether to replay the step as a CUDA graph. `auto` does so for our own modules.
        flags: further arguments for Lightning's Trainer.
        callbacks: makes the user's callbacks, afresh for each stage of a run.
        history: a folder for each stage's logs, which `mirror` also gets.
        progress: a folder for each stage's checkpoint. A stage goes on from any that it finds.
    """

    accelerator: str = "auto"
    capture: bool | str = "auto"
    threads: int | None = 1
    log_points: int = 50
    validations: int = 10
    progress_bar: bool = False
    checkpoint_seconds: float = 30
    flags: Mapping[str, Any] = field(default_factory=dict)
    callbacks: Callable[[], list[pl.Callback]] = list
    history: Path | None = None
    mirror: Mirror | None = None
    progress: Path | None = None
    _said: set[str] = field(default_factory=set, init=False, repr=False)

    def __post_init__(self) -> None:
        require_choice("progress_bar", self.progress_bar, (True, False))
        require_choice("capture", self.capture, ("auto", True, False))
        if self.threads is not None:
            require_count("threads", self.threads)
        require_count("log_points", self.log_points)
        require_count("validations", self.validations)
        require_number("checkpoint_seconds", self.checkpoint_seconds)
        require_honoured(self.flags, added := self.callbacks(), self.device)
        if self.flags or added:
            try:
                with self.isolated(0):
                    self._trainer(1, added, False)
            except (MisconfigurationException, ValueError, TypeError, RuntimeError) as error:
                raise RuleSplitError(f"trainer: {error}") from error

    @cached_property
    def device(self) -> str:
        return choose_device(self.accelerator)

    @property
    def device_name(self) -> str:
        return torch.cuda.get_device_name() if self.device == "cuda" else "cpu"

    def describe(self) -> dict[str, Any]:
        """The card and the number of threads, for a run's metrics. Call it inside `isolated`."""
        return {"device": self.device_name, "threads": torch.get_num_threads()}

    @contextmanager
    def isolated(self, seed: int) -> Iterator[None]:
        """Quieten Lightning and set threads and seeds; put everything back afterwards."""
        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            for name, level in _LOG_LEVELS.items():
                logger = logging.getLogger(name)
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(level)
            if self.threads is not None:
                stack.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(self.threads)
                stack.enter_context(threadpool_limits(self.threads, "blas"))  # NumPy's and SciPy's
            # glibc returns a step's buffers to the system and faults them in again, which costs a
            # tenth of the time at width 256. Once it has freed a block this large, it keeps them.
            torch.empty(24 << 20, dtype=torch.uint8)
            # Our code draws from its own generators. A user's module uses the global ones.
            stack.enter_context(isolate_rng(include_cuda=self.device == "cuda"))
            random.seed(seed)
            np.random.seed(seed % 2**32)  # noqa: NPY002
            torch.default_generator.manual_seed(seed)
            if self.device == "cuda":
                torch.cuda.manual_seed(seed)
                stack.enter_context(repeatable_convolutions())
            yield

    def fit(self, module: ScheduledModule, data: pl.LightningDataModule, stage: str) -> float:
        """Train one stage. Return the CPU seconds that earlier processes spent on it."""
        added = self.callbacks()
        callbacks, strategy = [StepLogs(), Monitors(), *added], self._strategy(module, added)
        if self.progress_bar:
            callbacks.append(_Progress(stage))
        saver = self.progress and Checkpoints(
            self.progress / f"{stage}.ckpt", self.checkpoint_seconds
        )
        logger = History(self.history, stage, self.mirror) if self.history else False
        if saver:
            callbacks.append(saver)
        trainer = self._trainer(module.total_steps, callbacks, logger, strategy)
        saved = saver.path if saver and saver.path.exists() else None
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        main = threading.current_thread() is threading.main_thread()
        try:
            if saver and main:
                # Lightning also calls the handler that it finds, which might leave before we save.
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
            # Our own steps have no operator that varies from run to run, and a user's may have.
            unknown = self.device == "cuda" and not module.is_built_in
            with repeatable_operators(unknown and self.flags.get("deterministic") is None):
                trainer.fit(module, datamodule=data, ckpt_path=saved)
            module.steps_done = trainer.global_step
            if trainer.received_sigterm or (saver and saver.terminated):  # after the last step
                raise SIGTERMException
        except SIGTERMException:
            raise SystemExit(128 + signal.SIGTERM) from None  # Lightning's status would be 0
        except MisconfigurationException as error:
            raise RuleSplitError(f"trainer: {error}") from error
        except SystemExit as stop:
            # After Ctrl-C Lightning exits and ignores further ones, which would break a notebook.
            if not isinstance(stop.__context__, KeyboardInterrupt):
                raise
            raise KeyboardInterrupt from None
        finally:
            for number, handler in handlers.items():
                if main and handler is not None:
                    signal.signal(number, handler)
            # The trainer holds the training rows, which must not travel with a fitted model.
            module.trainer = data.trainer = None
        return saver.earlier_cpu_seconds if saver else 0.0

    def _strategy(self, module: ScheduledModule, added: list[pl.Callback]) -> Strategy | None:
        """The captured step, if it is wanted and nothing stands in its way."""
        asked = self.capture is True
        if not (asked or (self.capture and self.device == "cuda")):
            return None
        obstacle = obstacle_to_capture(self.flags, added, asked)
        if not (asked or module.is_built_in):
            obstacle = (
                "your own loss, member or optimiser is captured only with trainer.capture=true"
            )
        if obstacle:
            if obstacle not in self._said:
                say_eager(obstacle)
            self._said.add(obstacle)
            return None
        return CapturedStep(self._card, check=not module.is_built_in)

    @property
    def _card(self) -> torch.device:
        """The current card, which need not be the first."""
        if self.device == "cuda":
            return torch.device("cuda", torch.cuda.current_device())
        return torch.device("cpu")

    def _trainer(
        self,
        steps: int,
        callbacks: list[pl.Callback],
        logger: Any,
        strategy: Strategy | None = None,
    ) -> pl.Trainer:
        settings: dict[str, Any] = {
            "log_every_n_steps": max(1, steps // self.log_points),
            "limit_val_batches": None if logger else 0,  # validation only logs
            "val_check_interval": max(1, steps // self.validations),
            "num_sanity_val_steps": 0,
            "enable_progress_bar": any(isinstance(each, ProgressBar) for each in callbacks),
            "enable_model_summary": False,
        }
        place: dict[str, Any] = {"strategy": strategy or SingleDeviceStrategy(self._card)}
        place |= {"devices": [self._card.index] if self.device == "cuda" else 1}
        return pl.Trainer(
            accelerator=self.device,
            # Without this environment, SLURM's variables would start a distributed job.
            plugins=[LightningEnvironment(), AtomicIO()],
            # Under SLURM, Lightning loads any hpc_ckpt_N.ckpt here, so it must be ours alone.
            default_root_dir=self.history or os.devnull,
            max_steps=steps,
            check_val_every_n_epoch=None,
            logger=logger,
            callbacks=callbacks,
            enable_checkpointing=any(isinstance(each, Checkpoint) for each in callbacks),
            inference_mode=False,  # a validation step may want input gradients
            **settings | dict(self.flags) | place,
        )


class _Progress(pl.Callback):
    """One bar over all steps. It costs far less a step than Lightning's."""

    def __init__(self, label: str) -> None:
        self.label = label

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.bar = tqdm(
            desc=self.label,
            initial=trainer.global_step,
            total=trainer.max_steps,
            unit="step",
            mininterval=0.5,
        )

    def on_train_batch_end(self, *args: Any, **kwargs: Any) -> None:
        self.bar.update()

    def on_train_end(self, *args: Any) -> None:
        self.bar.close()

    def on_exception(self, *args: Any) -> None:
        if hasattr(self, "bar"):
            self.bar.close()
