"""Measure `train` on a user's loaders: peak memory against the data's size, and a step's cost.

Exits with status 1 if a target is missed.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset

from rulesplit.data.streamed import StreamedDataModule
from rulesplit.nn.conv import SmallCNN
from rulesplit.training.fit import Method
from rulesplit.training.peers import RandomRestarts
from rulesplit.training.runtime import Runtime

MEMORY_RATIO, STEP_RATIO, STEPS = 1.2, 1.1, 100


class Images(Dataset):
    """Images made on request, whose class is their brightness."""

    def __init__(self, count: int, side: int) -> None:
        self.count, self.noise = count, torch.rand(8, 3, side, side)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, row: int) -> tuple[Tensor, int]:
        return self.noise[row % 7] + row % 2, row % 2


class Data(pl.LightningDataModule):
    """As many training as unlabelled images, and a tenth as many for testing."""

    def __init__(self, count: int, side: int = 224) -> None:
        super().__init__()
        self.images, self.tests = Images(count, side), Images(count // 10, side)

    def train_dataloader(self) -> DataLoader:
        return DataLoader(self.images, 32, shuffle=True)

    def unlabelled_dataloader(self) -> DataLoader:
        return self.train_dataloader()

    def test_dataloader(self) -> DataLoader:
        return DataLoader(self.tests, 32)


def pooled() -> nn.Module:
    return nn.Sequential(nn.AvgPool2d(8), SmallCNN())


def peak_megabytes(count: int) -> float:
    """Of the whole command, for one epoch of DivDis on images of 224 × 224."""
    with tempfile.TemporaryDirectory() as folder:
        overrides = [
            *("experiment=datamodule", "data._target_=benchmark_loaders.Data", "model=divdis"),
            *(f"+data.count={count}", "model.member={_target_: benchmark_loaders.pooled}"),
            *("model.steps=null", "model.epochs=1", "+normal.steps=1", "trainer.validations=1"),
            *("trainer.accelerator=cpu", "trainer.progress_bar=false", f"hydra.run.dir='{folder}'"),
        ]
        process = os.posix_spawn(
            sys.executable,
            [sys.executable, "-m", "rulesplit", "train", *overrides],
            os.environ | {"PYTHONPATH": str(Path(__file__).parent)},
            file_actions=[(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)],
        )
        _, status, usage = os.wait4(process, 0)
    if status:
        sys.exit("the run failed")
    return usage.ru_maxrss / 1024


class Bare(pl.LightningModule):
    """Two networks under cross-entropy, as one would write it without rulesplit."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.networks = nn.ModuleList(SmallCNN() for _ in range(2))
        for network in self.networks:
            network(torch.zeros(1, 3, side, side))

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        x, y = batch
        return sum(F.binary_cross_entropy_with_logits(n(x)[:, 0], y.float()) for n in self.networks)

    def configure_optimizers(self) -> Any:
        adam = torch.optim.Adam(self.parameters(), 1e-3, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(adam, 1e-3, STEPS)
        return {"optimizer": adam, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


class Stopwatch(pl.Callback):
    def on_train_start(self, *_: Any) -> None:
        self.started = time.process_time()

    def on_train_end(self, *_: Any) -> None:
        self.ms = (time.process_time() - self.started) / STEPS * 1000


def step_milliseconds(side: int, rounds: int = 5) -> tuple[float, float]:
    """The median CPU time of a bare step and of ours, taken in turns."""
    watch, module, times = Stopwatch(), Data(640, side), []
    runtime = Runtime("cpu", log_points=1, callbacks=lambda: [watch])
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    quiet["enable_model_summary"] = False
    with runtime.isolated(0):
        data = StreamedDataModule(module, seed=0)
        method = Method(RandomRestarts, member=SmallCNN, steps=STEPS, learning_rate=1e-3)
        for _ in range(rounds):
            trainer = pl.Trainer(accelerator="cpu", max_steps=STEPS, callbacks=[watch], **quiet)
            trainer.fit(Bare(side), module.train_dataloader())
            bare = watch.ms
            runtime.fit(method.build(data), data, "stage")
            times.append((bare, watch.ms))
    bare, ours = map(statistics.median, zip(*times, strict=True))
    return bare, ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["step", "memory"])
    only, missed = parser.parse_args().only, False
    for side in (32, 96) if only != "memory" else ():
        bare, ours = step_milliseconds(side)
        missed |= ours / bare > STEP_RATIO
        print(f"{side} pixels: {ours:.2f} ms a step, against {bare:.2f} bare: {ours / bare:.2f}")
    if only != "step":
        few, many = map(peak_megabytes, (5000, 50_000))
        missed |= many / few > MEMORY_RATIO
        print(f"{many:.0f} MB with 50,000 images, against {few:.0f} with 5,000: {many / few:.2f}")
    sys.exit("a target was missed" if missed else 0)


if __name__ == "__main__":
    main()
