"""SIGTERM as an exception, so that a job can save, close its W&B run, and end with status 143."""

import multiprocessing
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

GRACE = 5  # seconds for joblib's workers to save, before joblib kills them


@contextmanager
def exit_on_sigterm() -> Iterator[None]:
    """For the command, and for a job in a worker. A handler that a launcher has set is kept."""
    before = signal.getsignal(signal.SIGTERM)
    if callable(before):
        yield
        return
    signal.signal(signal.SIGTERM, _exit)
    try:
        yield
    finally:
        # If an idle worker died, joblib would kill the busy ones before they had saved.
        idle_worker = multiprocessing.parent_process() is not None
        signal.signal(signal.SIGTERM, signal.SIG_IGN if idle_worker else before)


def _exit(number: int, frame: object) -> None:
    if workers := multiprocessing.active_children():
        for worker in workers:
            worker.terminate()
        time.sleep(GRACE)
    sys.exit(128 + number)
