"""The CPU time of `rulesplit find`, beside a script that cross-validates gradient boosting once.

Usage: python scripts/benchmark_cost.py FOLDER [--public]

FOLDER has the tables named in `TABLES`. With --public it is the csv folder of Rdatasets instead,
and the tables are those of benchmark_leaks.py and the `SLOWEST` that are known.

Both are whole commands on one thread, run in turn. Exits with status 1 if the median ratio is over
2, or the highest over 5. Needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from benchmark_leaks import ASIDE, DESIGN, without_row_names

TABLES = {
    "creditcard": "card",
    "titanic": "survived",
    "german_credit": "default",
    "heart": "disease",
    "penguins": "species",
    "BostonHousing": "medv",
    "bank": "y",
    "telco": "Churn",
    "adult": "income",
    "mushrooms": "type",
    "compas": "two_year_recid",
    "ames": "Sale_Price",
    "nhefs": "death",
    "bike": "count",
}
SLOWEST = {  # of some 700 problems that were drawn from the same collection
    "modeldata/meats": "x_079",
    "wooldridge/mathpnl": "y92",
    "openintro/sp500_1950_2018": "Open",
    "DAAG/cricketer": "dead",
    "folio/loire": "lower",
}
WIDE = (750, 750), (2000, 999)  # rows and columns of made-up tables, in families of ten readings
BOOSTING = """
import sys, pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import KFold, cross_val_score
table = pd.read_csv(sys.argv[1], na_values=["?", " "]).dropna(axis=1, how="all")
table = table.dropna(subset=sys.argv[2])
y = table.pop(sys.argv[2])
for name in table.select_dtypes(exclude="number"):
    cells = table[name].astype("category")
    table[name] = cells if cells.nunique() < 255 else cells.cat.codes
if y.dtype.kind in "if" and y.nunique() > 30:
    model = HistGradientBoostingRegressor()
else:
    model, y = HistGradientBoostingClassifier(), y.astype(str)
cross_val_score(model, table, y, cv=KFold(5, shuffle=True, random_state=0), error_score="raise")
"""


def wide(rows: int, columns: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(rows, columns // 10 + 1))
    x = causes.repeat(10, axis=1)[:, :columns] + rng.normal(size=(rows, columns))
    y = causes[:, :4].sum(1) + rng.logistic(size=rows) > 0
    return pd.DataFrame(x.round(3)).add_prefix("x").assign(y=y)


def cpu_seconds(*arguments: object) -> float:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, *map(str, arguments)], **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"this failed: {arguments}")
    return usage.ru_utime + usage.ru_stime


def own_cases(folder: Path, work: Path) -> dict[Path, str]:
    cases = {folder / f"{name}.csv": target for name, target in TABLES.items()}
    for rows, columns in WIDE:
        wide(rows, columns).to_csv(path := work / f"made_up_{rows}x{columns}.csv", index=False)
        cases[path] = "y"
    return cases


def public_cases(folder: Path, work: Path) -> dict[Path, str]:
    targets = {name: target for name, (target, _) in (DESIGN | ASIDE).items()} | SLOWEST
    return {without_row_names(folder, name, work): target for name, target in targets.items()}


def main(work: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--public", action="store_true")
    given = parser.parse_args()
    cases = (public_cases if given.public else own_cases)(given.folder, work)
    print("| Table | `find`, CPU s | Boosting, CPU s | Ratio |\n" + "|---" * 4 + "|")
    ratios = []
    for path, target in cases.items():
        options = "--target", target, "--out", work / path.stem
        ours = cpu_seconds("-m", "rulesplit", "find", path, *options)
        theirs = cpu_seconds("-c", BOOSTING, path, target)
        ratios.append(ours / theirs)
        print(f"| {path.stem} | {ours:.1f} | {theirs:.1f} | {ratios[-1]:.1f} |", flush=True)
    print(f"median ratio {np.median(ratios):.2f}, highest {max(ratios):.2f}")
    sys.exit(0 if np.median(ratios) <= 2 and max(ratios) <= 5 else "a target was missed")


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"  # idle threads spin, which would count against the rival
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
