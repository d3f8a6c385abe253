"""Plant a shortcut in real tables, break it, and score select, pick, audit and monitor.

Usage: python scripts/benchmark_shortcuts.py FOLDER [--speed], where the folder has adult.csv,
telco.csv and bank.csv. Exits with status 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from benchmark_cost import cpu_seconds
from benchmark_tables import boosting, read
from scipy.stats import chi2_contingency, ks_2samp, mannwhitneyu
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from rulesplit import RuleSplitClassifier, audit
from rulesplit.find.act.pick import pick

# The table, its training rows, the shortcut's kind, and how often it tells the label.
CASES = {
    "adult, 90%": ("adult", 4000, "flag", 0.9),
    "adult, 98%": ("adult", 4000, "flag", 0.98),
    "telco, number": ("telco", 3000, "number", 0.9),
    "telco, category": ("telco", 3000, "category", 0.9),
    "bank, number": ("bank", 2200, "number", 0.9),
    "bank, category": ("bank", 2200, "category", 0.9),
}
BATCH, BATCHES, RIVALS_BATCHES = 500, 100, 10


def shortcut(y: np.ndarray, kind: str, holds: float, rng: np.random.Generator) -> np.ndarray:
    if kind == "number":
        return (50 + 10 * (2.56 * y + rng.normal(size=len(y)))).round(1)  # a threshold gets 90%
    told = y ^ (rng.random(len(y)) > holds)
    return np.array([list("ace"), list("bdf")])[
        told * 1, rng.integers(1 if kind == "flag" else 3, size=len(y))
    ]


def planted(folder: Path, case: str, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    name, _, kind, holds = CASES[case]
    table, y = read(folder, name)
    order = np.arange(len(y)) if name == "adult" else rng.permutation(len(y))
    table = table.drop(columns=["duration", "customerID"], errors="ignore").iloc[order]
    y = (y == y.value_counts().idxmin()).to_numpy()[order]
    return table.assign(channel=shortcut(y, kind, holds, rng)).reset_index(drop=True), y


def users_models(seed: int) -> list:
    def prepared(model):
        numbers = make_pipeline(SimpleImputer(), StandardScaler())
        texts = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        columns = make_column_transformer(
            (numbers, make_column_selector(dtype_include="number")), remainder=texts
        )
        return make_pipeline(columns, model)

    neural = MLPClassifier((32,), max_iter=40, learning_rate_init=0.003, random_state=seed)
    return list(map(prepared, [HistGradientBoostingClassifier(), LogisticRegression(), neural]))


def columns_drift(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """A Kolmogorov-Smirnov or χ² test on each column, at 5% in all."""

    def p_value(name: str) -> float:
        if old[name].dtype.kind in "if":
            return ks_2samp(old[name].dropna(), new[name].dropna(), method="asymp").pvalue
        counts = pd.concat([part[name].value_counts() for part in (old, new)], axis=1).fillna(0)
        return chi2_contingency(counts[counts.sum(axis=1) >= 20]).pvalue

    return min(map(p_value, old)) < 0.05 / old.shape[1]


def told_apart(old: pd.DataFrame, new: pd.DataFrame, rng: np.random.Generator) -> bool:
    """Whether boosting on half of the rows tells new from old on the other half, at 5%."""
    is_new = pd.Series(np.arange(len(old) + len(new)) >= len(old))
    model, cells = boosting(pd.concat([old, new], ignore_index=True), is_new)
    half = rng.random(len(cells)) < 0.5
    model.set_params(max_iter=40, max_depth=4).fit(cells[half], is_new[half])
    scores, truth = model.decision_function(cells[~half]), is_new[~half]
    return mannwhitneyu(scores[truth], scores[~truth], alternative="greater").pvalue < 0.05


def trial(folder: Path, case: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    table, y = planted(folder, case, rng)
    count = CASES[case][1]
    # Rows that no model was trained on. With `channel` shuffled, no column's distribution changes.
    held = np.arange(count, len(y))
    audited, later = np.split(held, [len(held) // 2])
    train, broken = (
        table[:count],
        table.loc[later].assign(channel=rng.permutation(table.channel[later])),
    )
    model = RuleSplitClassifier(random_state=seed).fit(train, y[:count])
    described = model.rules_ + model.partial_rules_
    clean = next(i for i, rule in enumerate(described) if "channel" not in rule.columns)
    planted_rule = next(i for i, rule in enumerate(described) if "channel" in rule.columns)

    rival, cells = boosting(table.drop(columns="channel"), pd.Series(y))
    ceiling = roc_auc_score(
        y[later], rival.fit(cells[:count], y[:count]).decision_function(cells.loc[later])
    )
    ours = roc_auc_score(y[later], model.select(described[clean]).predict_proba(broken)[:, 1])
    asked = model.monitor(broken).to_label
    verdict = pick(model.findings_, broken.loc[asked], y[asked] * 1.0, range(len(described)))
    found = {
        "lead": ours - ceiling,
        "picked": (verdict.outcome, verdict.standing) == ("supported", [clean]),
    }

    errors = []
    for columns in (list(table), list(table)[:-1]):
        for theirs in users_models(seed):
            theirs.fit(train[columns], y[:count])
            result = audit(
                lambda rows, m=theirs, c=columns: m.predict(rows[c]),
                model,
                table.loc[audited],
                y[audited],
            )
            real = balanced_accuracy_score(y[later], theirs.predict(broken[columns]))
            errors.append(abs(result.reliance[planted_rule].broken.value - real))
    found["audit"] = max(errors)

    for change, odds in (("broken", [1]), ("unchanged", [1]), ("shares", [2, 0.5])):
        alarms = []
        for i in range(BATCHES):
            weights = np.where(y[held], odds[i % len(odds)], 1)
            batch = table.loc[rng.choice(held, BATCH, replace=False, p=weights / weights.sum())]
            if change == "broken":
                batch = batch.assign(channel=rng.permutation(batch.channel))
            rivals = (
                (columns_drift(train, batch), told_apart(train, batch, rng))
                if i < RIVALS_BATCHES
                else (np.nan,) * 2
            )
            alarms.append((bool(model.monitor(batch).alarm), *rivals))
        found |= dict(
            zip(
                [change, f"{change} drift", f"{change} classifier"],
                np.nanmean(alarms, 0),
                strict=True,
            )
        )
    return found


def speed(folder: Path) -> bool:
    table, y = planted(folder, "adult, 90%", np.random.default_rng(0))
    seconds = {}
    with tempfile.TemporaryDirectory() as work:
        RuleSplitClassifier(random_state=0).fit(table[:4000], y[:4000]).save(work)
        for rows in (100_000, 1_000_000):
            table.sample(rows, replace=True, random_state=0).to_csv(
                path := Path(work, "t.csv"), index=False
            )
            seconds[rows] = [
                cpu_seconds("-m", "rulesplit", c, work, path) for c in ("predict", "monitor")
            ]
            print("{:,} rows: predict {:.1f}, monitor {:.1f} CPU s".format(rows, *seconds[rows]))
    (predict, monitor), (_, larger) = seconds.values()
    print(
        f"{monitor / predict:.2f}× predict (target: 2); ten times the rows: {larger / monitor:.1f}×"
    )
    return monitor <= 2 * predict and larger <= 10 * monitor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--speed", action="store_true", help="time monitor beside predict instead")
    options, met = parser.parse_args(), True
    if options.speed:
        sys.exit(0 if speed(options.folder) else "a target was missed")
    warnings.simplefilter("ignore")
    print(
        "| Case | Lead in AUC | Picked | Audit's worst error | Broken | Unchanged | Shares |\n"
        + "|---" * 7
        + "|"
    )
    for case in CASES:
        runs = pd.DataFrame([trial(options.folder, case, seed) for seed in options.seeds])
        mean = runs.mean()
        cells = [
            " ".join(f"{lead:+.3f}" for lead in runs.lead),
            " ".join("yes" if picked else "no" for picked in runs.picked),
            " ".join(f"{error:.3f}" for error in runs.audit),
            *(
                f"{mean[c]:.0%} / {mean[f'{c} drift']:.0%} / {mean[f'{c} classifier']:.0%}"
                for c in ("broken", "unchanged", "shares")
            ),
        ]
        print(f"| {case} | {' | '.join(cells)} |", flush=True)
        met &= (runs.lead >= -0.02).all() and mean.picked >= 0.8 and (runs.audit <= 0.04).all()
        met &= mean.broken >= 0.95 and mean.unchanged <= 0.05 and mean.shares <= 0.1
    sys.exit(0 if met else "a target was missed")


if __name__ == "__main__":
    main()
