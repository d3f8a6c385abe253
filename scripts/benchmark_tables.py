"""Fit the estimators to real tables: their rules by seed, and their accuracy beside boosting.

Usage: python scripts/benchmark_tables.py FOLDER answers|accuracy, where the folder has the
tables named in `TABLES`. Exits with status 1 if a target is missed.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import train_test_split

# For each table: its target, and the numbers of suspects and of rules, where they are known.
TABLES = {
    "bank": ("y", 1, None),
    "creditcard": ("card", 2, 1),
    "titanic": ("survived", 2, None),
    "compas": ("two_year_recid", None, None),
    "adult_90": ("income", 1, None),
    "adult_98": ("income", 1, None),
    "adult": ("income", 0, 1),
    "telco": ("Churn", 0, 1),
    "heart": ("disease", None, 1),
    "german_credit": ("default", 0, 1),
    "mushrooms": ("type", 1, 4),
    "two_penguins": ("species", None, 3),
    "penguins": ("species", 0, 1),
    "colon": ("rx", 0, 0),
    "ames": ("Sale_Price", 0, 1),
    "BostonHousing": ("medv", None, None),
}
MADE = ("adult_90", "adult_98", "two_penguins")


def read(folder: Path, name: str, seed: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    source = {"adult_90": "adult", "adult_98": "adult", "two_penguins": "penguins"}.get(name, name)
    table = pd.read_csv(folder / f"{source}.csv", na_values=["?", " "])
    if name == "two_penguins":
        table = table[table.species != "Chinstrap"]
    elif name in MADE:
        wrong = np.random.default_rng(seed).random(4000) > int(name[-2:]) / 100
        table = table[:4000]
        table = table.assign(channel=np.where((table.income == table.income[0]) ^ wrong, "a", "b"))
    return table.drop(columns=TABLES[name][0]), table[TABLES[name][0]]


def boosting(table: pd.DataFrame, y: pd.Series) -> tuple[object, pd.DataFrame]:
    """scikit-learn's defaults, and the table in the form that they need."""
    table = table.dropna(axis=1, how="all")
    for name in table.select_dtypes(exclude="number"):
        cells = table[name].astype("category")
        table[name] = cells if cells.nunique() < 255 else cells.cat.codes
    numeric = y.nunique() > 30
    return (HistGradientBoostingRegressor if numeric else HistGradientBoostingClassifier)(), table


def ours(y: pd.Series, seed: int):
    from rulesplit import RuleSplitClassifier, RuleSplitRegressor

    return (RuleSplitRegressor if y.nunique() > 30 else RuleSplitClassifier)(random_state=seed)


def answers(folder: Path, seeds: list[int], names: list[str]) -> bool:
    print("| Table | Suspects alone (the others) | Rules, by seed | Scores | Partial | Accuracy |")
    print("|---" * 6 + "|")
    met = True
    for name in names:
        models = [ours((data := read(folder, name, seed))[1], seed).fit(*data) for seed in seeds]
        found = [
            (tuple(sorted(s.column for s in m.suspects_)), m.n_rules_, m.signal_) for m in models
        ]
        (suspects, rules, _), count = Counter(found).most_common(1)[0]
        _, *known = TABLES[name]
        right = all(k in (None, n) for k, n in zip(known, (len(suspects), rules), strict=True))
        met &= right and count >= 0.8 * len(seeds)
        first = models[0]
        listed = (
            ", ".join(f"`{s.column}` {s.kind} {s.alone.value:.2f}" for s in first.suspects_)
            or "none"
        )
        listed += f" ({first.suspects_[0].others.value:.2f})" if first.suspects_ else ""
        counts = " ".join(f"{n}{'*' * (s != found[0][0])}" for s, n, _ in found)
        scores = [
            " ".join(f"{rule.score.value:.3f}" for rule in part) or "-"
            for part in (first.rules_, first.partial_rules_)
        ]
        least = min((rule.held_out_accuracy for m in models for rule in m.rules_), default=0)
        print(f"| {name} | {listed} | {counts} | {' | '.join(scores)} | {least:.3f} |", flush=True)
    return met


def accuracy(folder: Path, seeds: list[int], names: list[str]) -> bool:
    """On a quarter of the rows that neither tool has seen."""
    print("| Table | Ours | Boosting | Lead, by seed | Worst rule's lead on its columns, by seed |")
    print("|---" * 5 + "|")
    met = True
    for name in (n for n in names if n in ("adult", "telco", "heart", "german_credit", "ames")):
        table, y = read(folder, name)
        table = table.drop(columns="id", errors="ignore")  # heart's, which is a row number
        numeric, rows = y.nunique() > 30, []
        score = r2_score if numeric else roc_auc_score
        for seed in seeds:
            train, test = train_test_split(table.index, random_state=seed)

            def rival(
                columns, train=train, test=test, table=table, y=y, numeric=numeric, score=score
            ):
                model, cells = boosting(table[list(columns)], y)
                model.fit(cells.loc[train], y[train])
                cells = cells.loc[test]
                return score(
                    y[test], model.predict(cells) if numeric else model.decision_function(cells)
                )

            model, new = ours(y, seed).fit(table.loc[train], y[train]), table.loc[test]
            whole = model.predict(new) if numeric else model.predict_proba(new)[:, 1]
            each = (model.predict_rules if numeric else model.predict_rules_proba)(new).T
            leads = [
                score(y[test], p) - rival(r.columns)
                for p, r in zip(each, model.rules_, strict=True)
            ]
            rows.append((score(y[test], whole), rival(table.columns), min(leads)))
        own, other, worst = np.array(rows).T
        met &= numeric or ((own - other >= -0.02) & (worst >= -0.01)).mean() >= 0.8
        leads = (" ".join(f"{lead:+.3f}" for lead in part) for part in (own - other, worst))
        print(
            f"| {name} | {own.mean():.3f} | {other.mean():.3f} | {' | '.join(leads)} |", flush=True
        )
    return met


if __name__ == "__main__":
    parts = {part.__name__: part for part in (answers, accuracy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES, metavar="NAME")
    options = parser.parse_args()
    met = parts[options.part](options.folder, list(options.seeds), list(options.tables))
    sys.exit(0 if met else "a target was missed")
