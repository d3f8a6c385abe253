"""Sharing machines: the GPUs of a joblib sweep, and preemption under SLURM."""

import itertools
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from rulesplit.experiments.sweeps import JOBS


@contextmanager
def least_used_card(sweep: Path, cards: int) -> Iterator[int]:
    """Hold a place on the card that has the fewest of this sweep's jobs, and yield its index.

    Jobs differ in length, so their numbers would not do. A killed job's lock is freed with it.
    """
    for place in itertools.count():
        lock = FileLock(sweep / JOBS / f".place{place}.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            continue
        try:
            yield place % cards
        finally:
            lock.release()
        return


@contextmanager
def on_a_free_card(sweep: Path) -> Iterator[None]:
    """Make such a card the current one, if there are several."""
    import torch

    if (cards := torch.cuda.device_count()) < 2:
        yield
        return
    with least_used_card(sweep, cards) as card, torch.cuda.device(card):
        yield


def requeue_if_preempted() -> None:
    """Before version 24.05, SLURM takes a job that leaves during its grace time to have ended."""
    if job := os.environ.get("SLURM_JOB_ID"):
        with suppress(OSError, subprocess.SubprocessError):
            asked = ["squeue", "--noheader", f"--jobs={job}", "--Format=PreemptTime"]
            when = subprocess.run(asked, capture_output=True, timeout=10).stdout
            if when[:1].isdigit():
                subprocess.run(["scontrol", "requeue", job], timeout=10)
