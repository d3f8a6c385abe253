"""Time captured against eager steps for each family, in one run, and compare their weights.

Exits with status 1 if a target is missed. With --device cpu there are no graphs and no targets,
which only tries this script.
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import pytorch_lightning as pl
import torch
from benchmark_step import PAPER_STEPS, make_loop, milliseconds

from rulesplit.data.images import sprite_images
from rulesplit.data.synthetic import ProblemDataModule
from rulesplit.training.beta_vae import BetaVAE
from rulesplit.training.fit import Method
from rulesplit.training.local_independence import LocalIndependence, OrthogonalGradients
from rulesplit.training.peers import DBat, DivDis
from rulesplit.training.runtime import Runtime

PAPER = {"width": 256, "activation": "relu", "logits": 2, "rescale": False, "start": "dense"}
PAPER |= {"lam": 2.56, "lam_ramp": (0, 0), "learning_rate": 1e-4, "schedule": "constant"}
PAPER_VAE = {"network": "paper", "patches": None, "optimizer": "adam", "clip": None}
PAPER_VAE |= {"learning_rate": 5e-4, "schedule": "constant", "capacity_steps": 100_000}
VAE_STEPS, JOB_HOURS = 7_800_000, 4
images = cache(sprite_images)


def members(problem: str, kind: Any, batch: int, steps: int, **settings: Any) -> tuple:
    size = {"rows_per_class": 25_000} if problem == "toy8d" else {"grid_side": 50}
    data = ProblemDataModule(problem, batch_size=batch, **size)
    return Method(kind, steps=steps, wide=False, **settings).build(data), data


def vae(batch: int, steps: int, **settings: Any) -> tuple:
    return BetaVAE(steps=steps, **settings), images(batch)


FAMILIES = {  # how to build each, and its least speed-up
    "2D, ours": (partial(members, "toy2d_quadratic", LocalIndependence, 128), 10),
    "8D, ours": (partial(members, "toy8d", LocalIndependence, 128), 10),
    "8D, paper": (partial(members, "toy8d", OrthogonalGradients, 256, **PAPER), 10),
    "2D, DivDis": (partial(members, "toy2d_quadratic", DivDis, 128), None),
    "2D, D-BAT": (partial(members, "toy2d_quadratic", DBat, 128), None),
    "VAE, ours": (partial(vae, 32), 6),
    "VAE, paper": (partial(vae, 64, **PAPER_VAE), 6),
}


class Stopwatch(pl.Callback):
    """Times all of training: drawing batches, warming up, capturing and Lightning's loop."""

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.started = time.perf_counter()

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if module.on_gpu:
            torch.cuda.synchronize()
        self.ms = (time.perf_counter() - self.started) / trainer.global_step * 1000


def train(make: Callable, steps: int, device: str, capture: bool) -> tuple[float, torch.Tensor]:
    watch = Stopwatch()
    runtime = Runtime(device, capture, callbacks=lambda: [watch])
    with runtime.isolated(0):
        module, data = make(steps)
        runtime.fit(module, data, "stage")
    return watch.ms, torch.cat([each.detach().cpu().flatten() for each in module.parameters()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda")
    parser.add_argument("--steps", type=int, default=3000)
    options = parser.parse_args()
    device, missed, captured_ms = options.device, [], {}

    print(f"{Runtime(device).device_name}, torch {torch.__version__}; milliseconds a step")
    print(f"{'':12}  eager  captured  speed-up  target  weights")
    for name, (make, target) in FAMILIES.items():
        train(make, 5, device, capture=False)  # loads the kernels
        (eager, a), (captured, b) = (train(make, options.steps, device, c) for c in (False, True))
        captured_ms[name], same = captured, torch.equal(a, b)
        if not same or (device == "cuda" and eager / captured < (target or 0)):
            missed.append(name)
        times = f"{eager:7.2f}{captured:10.2f}{eager / captured:10.1f}{target or '-':>8}"
        print(f"{name:12}{times}  {'identical' if same else 'DIFFERENT'}", flush=True)

    [loop] = milliseconds([make_loop(4, 256, device, batched_pairs=False)], device, rounds=5)
    ours, hours = captured_ms["8D, paper"], captured_ms["VAE, paper"] * VAE_STEPS / 3.6e6
    print(
        f"The paper's 8D schedule: {ours * PAPER_STEPS / 1000:.0f} s, which is "
        f"1/{loop / ours:.1f} of a loop over members (target 1/30)"
    )
    print(f"The paper's VAE: {hours:.1f} hours, by extrapolation (target {JOB_HOURS})")
    if device == "cuda" and (loop / ours < 30 or hours > JOB_HOURS):
        missed.append("the paper's schedules")
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
