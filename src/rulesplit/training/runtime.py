"""Where and how loudly training runs, and the guards that keep Lightning out of global state."""

import logging
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from pytorch_lightning.loggers import Logger
from pytorch_lightning.utilities.exceptions import SIGTERMException
from pytorch_lightning.utilities.seed import isolate_rng
from tqdm import tqdm

from rulesplit.errors import RuleSplitError, require_choice, require_count, require_number
from rulesplit.training.recipe import DEVICES
from rulesplit.training.resume import AtomicIO, Checkpoints


@dataclass(frozen=True)
class Runtime:
    """Settings that leave the method alone. `logger` makes one for each named stage of a run.

    With a `progress` folder, each stage keeps a checkpoint there, and goes on from any it finds.
    """

    accelerator: str = "auto"
    threads: int | None = 1
    log_points: int = 50
    validations: int = 10
    progress_bar: bool = False
    checkpoint_seconds: float = 30
    logger: Callable[[str], Logger] | None = None
    progress: Path | None = None

    def __post_init__(self) -> None:
        require_choice("accelerator", self.accelerator, DEVICES)
        require_choice("progress_bar", self.progress_bar, (True, False))
        if self.accelerator == "cuda" and not torch.cuda.is_available():
            raise RuleSplitError("cuda was asked for, but torch finds no CUDA device")
        if self.threads is not None:
            require_count("threads", self.threads)
        require_count("log_points", self.log_points)
        require_count("validations", self.validations)
        require_number("checkpoint_seconds", self.checkpoint_seconds)

    @property
    def device(self) -> str:
        """`cpu` or `cuda`. Lightning's own choice could be Apple's MPS, which lacks float64."""
        if self.accelerator == "auto":
            return "cuda" if torch.cuda.is_available() else "cpu"
        return self.accelerator

    def describe(self) -> dict[str, Any]:
        """The card and the number of threads, for a run's metrics. Call it inside `isolated`."""
        device = torch.cuda.get_device_name() if self.device == "cuda" else "cpu"
        return {"device": device, "threads": torch.get_num_threads()}

    @contextmanager
    def isolated(self, seed: int) -> Iterator[None]:
        """Quieten Lightning and set threads and seeds; put everything back afterwards."""
        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            for name in ("pytorch_lightning", "lightning_fabric"):
                logger = logging.getLogger(name)
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.ERROR)
            if self.threads is not None:
                stack.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(self.threads)
            # glibc returns a step's buffers to the system and faults them in again, which costs a
            # tenth of the time at width 256. Once it has freed a block this large, it keeps them.
            torch.empty(24 << 20, dtype=torch.uint8)
            # Our code draws from its own generators. A user's module uses the global ones.
            stack.enter_context(isolate_rng(include_cuda=self.device == "cuda"))
            torch.default_generator.manual_seed(seed)
            if self.device == "cuda":
                torch.cuda.manual_seed(seed)
            yield

    def fit(
        self, module: pl.LightningModule, data: pl.LightningDataModule, steps: int, stage: str
    ) -> float:
        """Train up to `steps` steps, validating only if there is a logger to hear of it.

        Return the CPU seconds that earlier processes spent on this stage.
        """
        callbacks: list[pl.Callback] = [_Progress(stage)] if self.progress_bar else []
        saver = self.progress and Checkpoints(
            self.progress / f"{stage}.ckpt", self.checkpoint_seconds
        )
        trainer = pl.Trainer(
            accelerator=self.device,
            devices=1,
            # Without this environment, SLURM's variables would start a distributed job.
            plugins=[LightningEnvironment(), AtomicIO()],
            max_steps=steps,
            logger=self.logger(stage) if self.logger else False,
            log_every_n_steps=max(1, steps // self.log_points),
            limit_val_batches=None if self.logger else 0,
            val_check_interval=max(1, steps // self.validations),
            check_val_every_n_epoch=None,
            num_sanity_val_steps=0,
            callbacks=[*callbacks, saver] if saver else callbacks,
            enable_progress_bar=False,
            enable_checkpointing=False,
            enable_model_summary=False,
        )
        saved = saver.path if saver and saver.path.exists() else None
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        main = threading.current_thread() is threading.main_thread()
        try:
            if saver and main:
                # Lightning also calls the handler that it finds, which might leave before we save.
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
            trainer.fit(module, datamodule=data, ckpt_path=saved)
            if trainer.received_sigterm or (saver and saver.terminated):  # after the last step
                raise SIGTERMException
        except SIGTERMException:
            raise SystemExit(128 + signal.SIGTERM) from None  # Lightning's status would be 0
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
