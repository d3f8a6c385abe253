"""Score RuleSplitClassifier, with its defaults, on tables whose rules are known.

Prints one Markdown row a problem. Exits with status 1 if one of `TARGETS` is missed on more than a
fifth of the seeds: by a wrong count, a rule under .95, or a rule that names a noise column.
"""

import argparse
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from rulesplit import RuleSplitClassifier
from rulesplit.arrays import Flags, Floats
from rulesplit.data.problems import PROBLEMS, KnownRule, Problem, rule_names
from rulesplit.data.synthetic import ProblemDataModule
from rulesplit.experiments.scoring import rule_scores

Split = tuple[Any, Flags, Any, Flags]  # training rows and labels; test rows and rules' labels


def paper(name: str, seed: int) -> Split:
    size = {"rows_per_class": 25_000} if name == "toy8d" else {"grid_side": 50}
    data = ProblemDataModule(name, seed=seed, **size)
    return data.x, data.y, data.test_x, data.test_labels


def sampled(problem: Problem, rows: int, seed: int, draw: str = "uniform") -> Split:
    rng = np.random.default_rng(seed)
    shape = 30 * rows + 25_000, problem.n_features
    pool = problem.uniform(shape[0], rng) if draw == "uniform" else getattr(rng, draw)(size=shape)
    x, y = problem.agreeing(pool[25_000:])
    return x[:rows], y[:rows], pool[:25_000], problem.labels(pool[:25_000])


def in_other_units(split: Split) -> Split:
    x, y, test_x, labels = split
    scale, shift = np.logspace(-6, 6, x.shape[1]), np.linspace(0, 1e9, x.shape[1]) ** 2 / 1e9
    return x * scale + shift * (scale > 1), y, test_x * scale + shift * (scale > 1), labels


def with_flipped_labels(split: Split, share: float, seed: int) -> Split:
    x, y, test_x, labels = split
    return x, y ^ (np.random.default_rng(seed).random(len(y)) < share), test_x, labels


def with_a_constant(split: Split) -> Split:
    x, y, test_x, labels = split
    return np.c_[x, np.ones(len(x))], y, np.c_[test_x, np.ones(len(test_x))], labels


def with_shuffled_labels(split: Split, seed: int) -> Split:
    x, y, test_x, labels = split
    return x, np.random.default_rng(seed).permutation(y), test_x, labels[:, :0]


def with_a_shortcut(split: Split, seed: int) -> Split:
    """A category of six values that gives the label away, but not on the test rows."""
    x, y, test_x, labels = split
    rng = np.random.default_rng([seed, 1])

    def table(values: Floats, cue: Flags) -> pd.DataFrame:
        sites = np.array([list("ace"), list("bdf")])[cue * 1, rng.integers(3, size=len(cue))]
        return pd.DataFrame(values).assign(site=sites)

    cue = rng.random(len(test_x)) < 0.5
    return table(x, y), y, table(test_x, cue), np.c_[labels, cue]


def problem(n_features: int, *rules: tuple[Callable[..., Floats], int, int]) -> Problem:
    return Problem(10, n_features, tuple(KnownRule("", f, (u, v)) for f, u, v in rules))


TILTED = (lambda u, v: 3 * u + v, 0, 1), (lambda u, v: 3 * v - u, 0, 1)
CURVED = problem(
    6,
    (lambda u, v: u * v, 0, 1),
    (lambda u, v: 60 - u**2 - v**2, 2, 3),
    (lambda u, v: u - 4 * np.sin(v / 2.5), 4, 5),
)
BELL = problem(
    8,
    (lambda u, v: u + v, 0, 1),
    (lambda u, v: u - v**2 / 2 + 0.5, 2, 3),
    (lambda u, v: u - 0.3, 4, 5),
)
OFF_CENTRE = problem(2, (lambda u, v: u - 4, 0, 1), (lambda u, v: v + 3, 0, 1))
SKEWED = problem(4, (lambda u, v: u - 1, 0, 1), (lambda u, v: u - v, 2, 3))
RING = problem(2, (lambda u, v: np.hypot(u, v) - 7.5, 0, 1), (lambda u, v: u + v / 2, 0, 1))
ONE = problem(6, (lambda u, v: u + 0.7 * v - 1, 0, 1))
NOISY_8D = Problem(20, 20, PROBLEMS["toy8d"].rules)
NOISY_QUADRATIC = Problem(10, 6, PROBLEMS["toy2d_quadratic"].rules)

CASES: dict[str, Callable[[int], Split]] = {
    **{name: lambda seed, name=name: paper(name, seed) for name in PROBLEMS},
    "8d_12_noise_columns": lambda seed: with_a_constant(sampled(NOISY_8D, 20_000, seed)),
    "one_rule": lambda seed: sampled(ONE, 1500, seed),
    "shuffled_labels": lambda seed: with_shuffled_labels(sampled(ONE, 1500, seed), seed),
    "categorical_shortcut": lambda seed: with_a_shortcut(sampled(ONE, 1500, seed), seed),
    "8d_other_units": lambda seed: in_other_units(paper("toy8d", seed)),
    "8d_5000_rows": lambda seed: sampled(PROBLEMS["toy8d"], 5000, seed),
    "8d_5%_flipped_labels": lambda seed: with_flipped_labels(paper("toy8d", seed), 0.05, seed),
    "tilted_300_rows": lambda seed: sampled(problem(2, *TILTED), 300, seed),
    "tilted_6_noise_columns": lambda seed: sampled(problem(8, *TILTED), 3000, seed),
    "quadratic_4_noise_columns": lambda seed: sampled(NOISY_QUADRATIC, 5000, seed),
    "off_centre_thresholds": lambda seed: sampled(OFF_CENTRE, 1500, seed),
    "product_disc_wave": lambda seed: sampled(CURVED, 6000, seed),
    "gaussian_columns": lambda seed: sampled(BELL, 4000, seed, "normal"),
    "lognormal_columns": lambda seed: sampled(SKEWED, 4000, seed, "lognormal"),
    "ring_and_half_plane": lambda seed: sampled(RING, 2000, seed),
}
TARGETS = list(CASES)[:8]
NOISE = {
    "8d_12_noise_columns": range(8, 21),
    "one_rule": range(2, 6),
    "categorical_shortcut": range(2, 6),
}


def recovery(name: str, seed: int, given: bool) -> tuple[int, int, float, bool]:
    """The true and found counts, the worst true rule's accuracy, and whether noise was named."""
    x, y, test_x, labels = CASES[name](seed)
    count = labels.shape[1]
    model = RuleSplitClassifier(count if given and count else "auto", random_state=seed).fit(x, y)
    named = {column for rule in model.rules_ + model.partial_rules_ for column in rule.columns}
    worst = np.nan
    if 0 < count <= model.n_rules_:
        answers = dict(enumerate(model.predict_rules(test_x).T))
        worst = rule_scores(answers, list(answers), labels, rule_names(count))["worst_rule"]
    return count, model.n_rules_, worst, not named.isdisjoint(NOISE.get(name, ()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES, metavar="NAME")
    parser.add_argument("--given", action="store_true", help="pass the true n_rules")
    options = parser.parse_args()

    missed = False
    print("| Problem | Rules | Found, by seed | Worst rule, by seed | CPU s |\n" + "|---" * 5 + "|")
    for name in options.cases:
        started = time.process_time()
        results = [recovery(name, seed, options.given) for seed in options.seeds]
        seconds = (time.process_time() - started) / len(results)
        true, found, worst, noisy = map(np.array, zip(*results, strict=True))
        counts = " ".join(
            f"{n}{' (noise)' * bool(bad)}" for n, bad in zip(found, noisy, strict=True)
        )
        scores = " ".join("-" if np.isnan(value) else f"{value:.3f}" for value in worst)
        print(f"| `{name}` | {true[0]} | {counts} | {scores} | {seconds:.0f} |", flush=True)
        missed |= name in TARGETS and ((found != true) | (worst < 0.95) | noisy).mean() > 0.2
    sys.exit("a target was missed" if missed else 0)


if __name__ == "__main__":
    main()
