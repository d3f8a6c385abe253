"""Our counterfactuals and surrogates, beside the slides' algorithm, DiCE and LIME.

Usage: python scripts/benchmark_explanations.py DATA [PART ...], after pip install ".[benchmark]".
DATA is a folder with BostonHousing.csv and german_credit.csv. The parts are forests, dice, lime,
credit, linear and scale. SEEDS chooses the splits and forests, by default 0,1,2,3,4.
"""

import contextlib
import io
import os
import signal
import sys
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from explain_forest import boston, breast_cancer
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from rulesplit import GrowingSpheres, local_fidelity

ROWS = 30
DICE_SECONDS = 3  # for a row; without a cap it can run without end
SEEDS = [int(seed) for seed in os.environ.get("SEEDS", "0,1,2,3,4").split(",")]


def problems(data: Path) -> Iterator[tuple]:
    """A name, a seed, the forest, its training rows and the rows to explain."""
    tables = {"breast cancer": breast_cancer(), "Boston": boston(data / "BostonHousing.csv")}
    for name, (x, y) in tables.items():
        for seed in SEEDS:
            train, test, labels, _ = train_test_split(x.astype(float), y == y[0], random_state=seed)
            forest = RandomForestClassifier(200, random_state=seed).fit(train, labels.astype(int))
            yield name, seed, forest, train, test[:ROWS]


def judged(forest, train: pd.DataFrame, rows: pd.DataFrame, answers: pd.DataFrame) -> dict:
    """Validity and cost of the answers as they would be printed and read back."""
    shown = pd.read_csv(io.StringIO(answers.to_csv(index=False)))
    valid = forest.predict(shown) != forest.predict(rows)
    moves = ((shown.to_numpy() - rows.to_numpy()) / train.std(ddof=0).to_numpy())[valid]
    changed = np.abs(moves) > 1e-5  # DiCE passes every value through float32
    return {
        "valid": valid.sum(),
        "l2": np.linalg.norm(moves, axis=1).mean(),
        "l0": changed.sum(1).mean(),
    }


def forests(data: Path) -> Iterator[dict]:
    for name, seed, forest, train, rows in problems(data):
        for method in ("slides", "sparse"):
            started = time.process_time()
            search = GrowingSpheres(forest.predict, train, method=method, random_state=seed)
            answers = search.explain(rows)
            cost = {"queries": answers.queries.mean(), "seconds": time.process_time() - started}
            scores = judged(forest, train, rows, answers.counterfactuals)
            yield {"case": f"{name}, {method}", "seed": seed, **scores, **cost}


def dice(data: Path) -> Iterator[dict]:
    import dice_ml
    from raiutils.exceptions import UserConfigValidationException

    def time_is_up(number: int, frame: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, time_is_up)
    for name, seed, forest, train, rows in problems(data):
        table = train.assign(label=forest.predict(train))
        described = dice_ml.Data(
            dataframe=table, continuous_features=list(train), outcome_name="label"
        )
        for method in ("random", "genetic"):
            explainer = dice_ml.Dice(described, dice_ml.Model(forest, backend="sklearn"), method)
            answers, started = rows.copy(), time.process_time()
            options = {"random_seed": seed} if method == "random" else {}
            for i in range(len(rows)):
                quiet = (
                    contextlib.redirect_stdout(io.StringIO()),
                    contextlib.redirect_stderr(io.StringIO()),
                )
                with (
                    quiet[0],
                    quiet[1],
                    contextlib.suppress(TimeoutError, UserConfigValidationException),
                ):
                    signal.setitimer(signal.ITIMER_VIRTUAL, DICE_SECONDS)
                    result = explainer.generate_counterfactuals(rows.iloc[[i]], 1, **options)
                    example = result.cf_examples_list[0]
                    sparse = example.final_cfs_df_sparse
                    found = example.final_cfs_df if sparse is None else sparse
                    answers.iloc[i] = found[list(train)].iloc[0].astype(float)
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            seconds = time.process_time() - started
            scores = judged(forest, train, rows, answers)
            yield {"case": f"{name}, DiCE {method}", "seed": seed, **scores, "seconds": seconds}


def lime(data: Path) -> Iterator[dict]:
    from lime.lime_tabular import LimeTabularExplainer

    def lime_surrogate(forest, train: pd.DataFrame, row: np.ndarray, around_row: bool, seed: int):
        # Without bins, as a linear model needs, and with every column.
        explainer = LimeTabularExplainer(
            train.to_numpy(),
            discretize_continuous=False,
            sample_around_instance=around_row,
            random_state=seed,
        )
        fit = explainer.explain_instance(
            row,
            lambda x: forest.predict_proba(pd.DataFrame(x, columns=train.columns)),
            num_features=len(row),
        )
        weights = np.array([weight for _, weight in sorted(fit.local_exp[1])])
        mean, scale = explainer.scaler.mean_, explainer.scaler.scale_
        return lambda x: 1 * ((x.to_numpy() - mean) / scale @ weights + fit.intercept[1] > 0.5)

    for name, seed, forest, train, rows in problems(data):
        surrogates = {"ours": None}
        for title, around_row in {"lime": False, "lime around the row": True}.items():
            surrogates[title] = [
                lime_surrogate(forest, train, row, around_row, seed) for row in rows.to_numpy()
            ]
        line = {"case": name, "seed": seed}
        for title, surrogate in surrogates.items():
            table = local_fidelity(forest.predict, train, rows, surrogate, random_state=seed).table
            mixed = table[table["constant"] < 1]
            line[title] = mixed["fidelity"].mean()
        yield line | {"constant": mixed["constant"].mean(), "balls": len(mixed)}


def credit(data: Path) -> Iterator[dict]:
    table, frozen = pd.read_csv(data / "german_credit.csv"), ["age", "personal_status"]
    x, y = table.drop(columns="default"), table["default"]
    text, numbers = list(x.select_dtypes(exclude="number")), list(x.select_dtypes("number"))
    for seed in SEEDS:
        train, rows, labels, _ = train_test_split(x, y, test_size=100, random_state=seed)
        one_hot = (
            OneHotEncoder(handle_unknown="ignore"),
            make_column_selector(dtype_exclude="number"),
        )
        encoder = make_column_transformer(one_hot, remainder="passthrough")
        model = make_pipeline(encoder, RandomForestClassifier(200, random_state=seed)).fit(
            train, labels
        )
        answers = GrowingSpheres(model.predict, train, frozen=frozen, random_state=seed).explain(
            rows
        )
        new = answers.counterfactuals
        outside = (new[numbers] < train[numbers].min()) | (new[numbers] > train[numbers].max())
        unseen = ~new[text].isin({name: train[name].unique() for name in text})
        illegal = pd.concat([outside, unseen], axis=1).reindex(columns=x.columns)
        illegal[frozen] = True
        yield {
            "case": "German credit",
            "seed": seed,
            "valid of 100": (model.predict(new) != model.predict(rows)).sum(),
            "broken": (illegal & (new != rows)).any(axis=1).sum() + (new.dtypes != x.dtypes).sum(),
            "l0": np.nanmean(answers.l0),
        }


def linear(data: Path) -> Iterator[dict]:
    """With k columns, the least distance is |w·x| over the norm of the k largest weights."""
    for columns in (5, 13, 30, 100):
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            x, w = rng.standard_normal((2000, columns)), rng.standard_normal(columns)
            free = dict.fromkeys(range(columns), (None, None))
            search = GrowingSpheres(
                lambda rows, w=w: rows @ w > 0, x, ranges=free, random_state=seed
            )
            answers = search.explain(x[:ROWS])
            norms = np.sqrt(np.cumsum(np.sort(np.square(w * x.std(0)))[::-1]))
            best = np.abs(x[:ROWS] @ w) / norms[answers.l0.astype(int) - 1]
            yield {
                "case": f"{columns} columns",
                "seed": seed,
                "l2 ÷ optimum": np.mean(answers.l2 / best),
            }


def scale(data: Path) -> Iterator[dict]:
    _, seed, forest, train, _ = next(problems(data))
    for count in (100, 1000):
        rows = train.sample(count, replace=True, random_state=seed)
        tracemalloc.start()
        started = time.process_time()
        GrowingSpheres(forest.predict, train).explain(rows)
        seconds, peak = time.process_time() - started, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield {"case": f"{count} rows", "seed": seed, "seconds": seconds, "peak MB": peak / 2**20}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (forests, dice, lime, credit, linear, scale)}
    if not sys.argv[1:] or not set(sys.argv[2:]) <= parts.keys():
        sys.exit(__doc__)
    for part in sys.argv[2:] or parts:
        lines = (
            pd.DataFrame(parts[part](Path(sys.argv[1]))).set_index(["case", "seed"]).sort_index()
        )
        print(
            lines.round(3).to_string(),
            lines.groupby("case").mean().round(3).to_string(),
            "",
            sep="\n",
            flush=True,
        )
