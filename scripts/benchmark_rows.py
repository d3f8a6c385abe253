"""Run a command on some rows and on ten times as many, and compare time and peak memory.

Usage: python scripts/benchmark_rows.py train|find. Exits with status 1 if either grows more than
tenfold, or the larger run needs 4 GB. Needs Linux or macOS.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

ROWS = {"train": 50_000, "find": 100_000}


def write_table(rows: int, path: Path) -> None:
    """50 columns: a numeric rule, a categorical shortcut and noise, with every digit written."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 40))).add_prefix("number_")
    label = table["number_0"] + table["number_1"] ** 2 > 1
    for i in range(9):
        table[f"category_{i}"] = pd.Categorical.from_codes(
            rng.integers(8, size=rows), list("abcdefgh")
        )
    table["site"] = pd.Categorical.from_codes(2 * rng.integers(2, size=rows) + label, list("wxyz"))
    table.assign(label=label).to_csv(path, index=False)


def arguments(command: str, rows: int, folder: Path) -> list[str]:
    if command == "train":
        settings = f"data.rows_per_class={rows // 2}", f"hydra.run.dir='{folder}'"
        return ["experiment=toy8d", "explain.rows=0", "trainer.progress_bar=false", *settings]
    # In another process, since a child's peak memory starts from its parent's.
    writer = multiprocessing.Process(target=write_table, args=(rows, folder / "table.csv"))
    writer.start()
    writer.join()
    return [str(folder / "table.csv"), "--target", "label", "--out", str(folder)]


def cost(command: str, rows: int) -> tuple[float, float]:
    """CPU seconds and peak resident megabytes of the whole command."""
    with tempfile.TemporaryDirectory() as folder:
        line = [sys.executable, "-m", "rulesplit", command, *arguments(command, rows, Path(folder))]
        _, status, usage = os.wait4(subprocess.Popen(line).pid, 0)
    if status:
        sys.exit("the run failed")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{rows:9,} rows: {seconds:6.1f} CPU s, {megabytes:5.0f} MB\n", flush=True)
    return seconds, megabytes


if __name__ == "__main__":
    if len(sys.argv) != 2 or (command := sys.argv[1]) not in ROWS:
        sys.exit(__doc__)
    small, large = cost(command, ROWS[command]), cost(command, 10 * ROWS[command])
    time, memory = (after / before for before, after in zip(small, large, strict=True))
    print(f"ten times the rows: {time:.2f}× the time, {memory:.2f}× the memory (target: 10×)")
    sys.exit("a target was missed" if max(time, memory) > 10 or large[1] > 4000 else 0)
