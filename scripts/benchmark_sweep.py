"""The memory of a 50-job sweep in one process (on Linux), and the time that offline W&B adds."""

import contextlib
import io
import json
import os
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

from rulesplit.experiments import job
from rulesplit.experiments.app import train
from rulesplit.training.runtime import Runtime

WANDB = ["logger=wandb", "logger.mode=offline"]


def quietly(*overrides: str) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        train([*overrides, "trainer.progress_bar=false"])


def memory() -> None:
    megabytes, run_job = [], job.run_job

    def measured(*arguments: object) -> None:
        run_job(*arguments)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        megabytes.append(pages * os.sysconf("SC_PAGE_SIZE") / 2**20)

    job.run_job = measured
    short = "experiment=toy2d_axes", "model.steps=50", "explain.rows=1", "model.attempts=1"
    quietly("-m", *short, "seed=range(100,150)", *WANDB, "hydra.sweep.dir=sweep")
    job.run_job = run_job
    tens = [round(fmean(megabytes[first : first + 10])) for first in range(0, 50, 10)]
    runs = {path.name for path in Path("sweep").glob("*/wandb/offline-run-*/*.wandb")}
    print(f"Resident MB, as means of ten jobs: {tens}; last ÷ second: {tens[-1] / tens[1]:.3f}")
    print(f"Separate W&B runs: {len(runs)}")


def logging_cost() -> None:
    fit, training, whole = Runtime.fit, defaultdict(list), defaultdict(list)

    def timed(*arguments: object) -> float:
        started = time.perf_counter()
        earlier = fit(*arguments)
        training[name][-1] += time.perf_counter() - started
        return earlier

    Runtime.fit = timed
    for turn in range(3):
        for name, logger in {"csv": [], "wandb": WANDB}.items():
            training[name].append(0.0)
            started = time.perf_counter()
            quietly("experiment=toy2d_axes", "seed=100", *logger, f"hydra.run.dir={name}{turn}")
            whole[name].append(time.perf_counter() - started)
    for title, seconds in {"Training": training, "Whole job": whole}.items():
        medians = {name: round(median(values), 2) for name, values in seconds.items()}
        ratio = medians["wandb"] / medians["csv"]
        print(f"{title}, seconds: {json.dumps(medians)}; ratio {ratio:.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for part in sys.argv[1:] or ["memory", "logging"]:
            {"memory": memory, "logging": logging_cost}[part]()
