"""Count the tables with no real signal on which RuleSplitClassifier reports a rule.

Beside it stands what a user would otherwise do: cross-validate gradient boosting on random folds,
and believe an AUC that is over two standard errors above chance. Exits with status 1 if more than
1% of the tables get a rule.
"""

import argparse
import sys

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from rulesplit import RuleSplitClassifier

Table = tuple[pd.DataFrame, np.ndarray]


def plain(rng: np.random.Generator) -> Table:
    rows = rng.choice([100, 300, 1000, 3000])
    table = pd.DataFrame(rng.normal(size=(rows, rng.integers(2, 30)))).add_prefix("number")
    for i in range(rng.integers(4)):
        table[f"code{i}"] = pd.Categorical(rng.integers(rng.integers(2, 15), size=rows))
    return table, rng.permutation(rows) < rng.uniform(0.1, 0.5) * rows


def grouped(rng: np.random.Generator) -> Table:
    """Repeated measurements of people, with or without their names and columns of pure noise."""
    people, width = rng.integers(30, 200), rng.integers(3, 9)
    who = rng.permutation(np.repeat(np.arange(people), rng.integers(2, 14, people)))
    jitter = rng.uniform(0, 0.15) * rng.normal(size=(len(who), width))
    table = pd.DataFrame(rng.normal(size=(people, width))[who] + jitter).add_prefix("measure")
    for i in range(rng.integers(3)):
        table[f"noise{i}"] = rng.normal(size=len(who))
    if rng.random() < 0.5:
        table["name"] = pd.Categorical([f"person {i}" for i in who])
    return table, (rng.permutation(people) < rng.uniform(0.25, 0.5) * people)[who]


def ordered(rng: np.random.Generator) -> Table:
    """Random walks under a label that lingers, with or without dates."""
    rows, stay = rng.integers(400, 3000), rng.integers(10, 60)
    walks = rng.normal(size=(rows, rng.integers(2, 7))).cumsum(0)
    table = pd.DataFrame(walks).add_prefix("walk")
    label = (rng.random(rows) < 1 / stay).cumsum() % 2 ^ (rng.random(rows) < rng.uniform(0, 0.15))
    if rng.random() < 0.5:
        table["day"] = pd.date_range("2020-01-01", periods=rows)
        order = rng.permutation(rows)
        return table.iloc[order], label[order] > 0
    return table, label > 0


def oversampled(rng: np.random.Generator) -> Table:
    rows, width = rng.integers(200, 1500), rng.integers(5, 10)
    values = (
        rng.integers(3, size=(rows, width)) if rng.random() < 0.5 else rng.random((rows, width))
    )
    rare = rng.permutation(rows) < rng.uniform(0.05, 0.25) * rows
    picks = np.r_[np.flatnonzero(~rare), rng.choice(np.flatnonzero(rare), (~rare).sum())]
    return pd.DataFrame(values[picks]).add_prefix("answer"), rare[picks]


def interpolated(rng: np.random.Generator) -> Table:
    """SMOTE: new rows of the rare class, between a real one and one of its five nearest."""
    rows, width = rng.integers(300, 1500), rng.integers(4, 20)
    x = rng.normal(size=(rows, width)) * 10 ** rng.uniform(0, rng.choice([0, 2]), width)
    rare = np.arange(rows) < rng.uniform(0.05, 0.25) * rows
    count, own = int(rng.uniform(0.3, 1) * ((~rare).sum() - rare.sum())), x[rare]
    near = ((own[:, None] - own) ** 2).sum(2).argsort()[:, 1:6]
    first = rng.integers(len(own), size=count)
    second = near[first, rng.integers(5, size=count)]
    made = own[first] + rng.random((count, 1)) * (own[second] - own[first])
    table = pd.DataFrame(np.vstack([x, made]).round(rng.integers(3, 7))).add_prefix("number")
    return table, np.r_[rare, [True] * count]


def boosting_is_fooled(table: pd.DataFrame, y: np.ndarray) -> bool:
    table = table.apply(lambda cells: cells.astype(int) if cells.dtype.kind == "M" else cells)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    model = HistGradientBoostingClassifier(max_iter=50)
    scores = cross_val_predict(model, table, y, cv=folds, method="predict_proba")[:, 1]
    return roc_auc_score(y, scores) > 0.5 + 2 / np.sqrt(12 * len(y) * y.var())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--each", type=int, default=20, help="tables of each kind and seed")
    options = parser.parse_args()
    seeds, each, total = options.seeds, options.each, 0
    kinds = plain, grouped, ordered, oversampled, interpolated
    print(f"| Seed | {' | '.join(kind.__name__ for kind in kinds)} |\n" + "|---" * 6 + "|")
    for seed in seeds:
        counts = np.zeros((len(kinds), 2), int)
        for k, kind in enumerate(kinds):
            for i in range(each):
                table, y = kind(np.random.default_rng([seed, k, i]))
                model = RuleSplitClassifier(random_state=seed).fit(table, y)
                counts[k] += (
                    bool(model.rules_ or model.partial_rules_),
                    boosting_is_fooled(table, y),
                )
        print(
            f"| {seed} | {' | '.join(f'{ours} ({theirs})' for ours, theirs in counts)} |",
            flush=True,
        )
        total += counts[:, 0].sum()
    tables = each * len(kinds) * len(seeds)
    print(f"{total} of {tables} tables get a rule")
    sys.exit("a target was missed" if total >= 0.01 * tables else 0)


if __name__ == "__main__":
    main()
