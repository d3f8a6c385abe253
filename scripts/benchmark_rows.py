"""Run toy8d with its rows and with ten times as many, and compare time and peak memory.

Exits with status 1 if either grows more than tenfold. Needs Linux or macOS.
"""

import os
import subprocess
import sys
import tempfile


def cost(rows_per_class: int) -> tuple[float, float]:
    """CPU seconds and peak resident megabytes of the whole command."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "rulesplit", "train", "experiment=toy8d", "explain.rows=0"]
        command += [f"data.rows_per_class={rows_per_class}", f"hydra.run.dir='{folder}'"]
        run = subprocess.Popen([*command, "trainer.progress_bar=false"], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        sys.exit("the run failed")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{2 * rows_per_class:9,} rows: {seconds:6.1f} CPU s, {megabytes:5.0f} MB", flush=True)
    return seconds, megabytes


if __name__ == "__main__":
    small, large = cost(25_000), cost(250_000)
    time, memory = (after / before for before, after in zip(small, large, strict=True))
    print(f"ten times the rows: {time:.2f}× the time, {memory:.2f}× the memory (target: 10×)")
    sys.exit("a target was missed" if max(time, memory) > 10 else 0)
