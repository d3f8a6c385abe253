"""Run `rulesplit find` on three public tables, with seeds 0-4.

Usage: python scripts/benchmark_tables.py FOLDER, where the folder has mushrooms.csv, penguins.csv
and german_credit.csv. Exits with status 1 if a target is missed on more than one seed.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from rulesplit import RuleSplitClassifier, load_model

# For each table, its target, and the fewest rules and the lowest accuracy that will do.
TABLES = {
    "mushrooms": ("type", 4, 0.97),
    "two_penguins": ("species", 3, 0.93),
    "penguins": ("species", 1, 0.0),
    "german_credit": ("default", 0, 0.0),
}


def meets_target(name: str, model: RuleSplitClassifier) -> bool:
    _, count, floor = TABLES[name]
    named = [column for rule in model.rules_ for column in rule.columns]
    return (
        model.n_rules_ >= count
        and all(rule.held_out_accuracy >= floor for rule in model.rules_)
        and (name != "mushrooms" or len(named) == len(set(named)))
        and (name != "german_credit" or model.signal_ == "weak")
    )


def main(data: Path, work: Path) -> None:
    penguins = pd.read_csv(data / "penguins.csv")
    penguins[penguins["species"] != "Chinstrap"].to_csv(work / "two_penguins.csv", index=False)
    print("| Table | Seed | Signal | Each rule's accuracy (columns) | Ordinary model | Seconds |")
    print("|---" * 6 + "|")
    missed = False
    for name, (target, *_) in TABLES.items():
        table, misses = (work if name == "two_penguins" else data) / f"{name}.csv", 0
        for seed in range(5):
            out, started = work / f"{name}_{seed}", time.perf_counter()
            options = "--target", target, "--seed", str(seed), "--out", out
            command = [sys.executable, "-m", "rulesplit", "find", table, *options]
            subprocess.run(command, check=True, capture_output=True)
            seconds, model = time.perf_counter() - started, load_model(out)
            rules = ", ".join(f"{r.held_out_accuracy:.3f} ({len(r.columns)})" for r in model.rules_)
            cells = (
                name,
                seed,
                model.signal_,
                rules or "none",
                f"{model.ordinary_.held_out_accuracy:.3f}",
            )
            print("|", " | ".join(map(str, cells)), f"| {seconds:.0f} |", flush=True)
            misses += not meets_target(name, model)
        missed |= misses > 1
    sys.exit("a target was missed" if missed else 0)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
