"""Score RuleSplitClassifier, with its defaults, on the paper's problems and on variations.

Prints one Markdown row a problem. Exits with status 1 if a rule of the paper's falls under .95.
"""

import argparse
import sys
import time
from collections.abc import Callable

import numpy as np

from rulesplit import RuleSplitClassifier
from rulesplit.data.modules import ProblemDataModule
from rulesplit.data.problems import PROBLEMS, Floats, KnownRule, Labels, Problem
from rulesplit.experiments.scoring import match_members, rule_accuracy

Split = tuple[
    Floats, Labels, Floats, Labels
]  # training rows and labels; test rows and rules' labels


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
NOISY_8D = Problem(20, 20, PROBLEMS["toy8d"].rules)
NOISY_QUADRATIC = Problem(10, 6, PROBLEMS["toy2d_quadratic"].rules)

CASES: dict[str, Callable[[int], Split]] = {
    **{name: lambda seed, name=name: paper(name, seed) for name in PROBLEMS},
    "8d_other_units": lambda seed: in_other_units(paper("toy8d", seed)),
    "8d_5000_rows": lambda seed: sampled(PROBLEMS["toy8d"], 5000, seed),
    "8d_12_noise_columns": lambda seed: sampled(NOISY_8D, 20_000, seed),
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


def recovery(split: Split, seed: int) -> list[float]:
    x, y, test_x, labels = split
    model = RuleSplitClassifier(n_rules=labels.shape[1], random_state=seed).fit(x, y)
    accuracy = rule_accuracy(dict(enumerate(model.predict_rules(test_x).T)), labels)
    return [accuracy[member][rule] for rule, member in match_members(accuracy).items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES, metavar="NAME")
    options = parser.parse_args()

    missed = False
    print("| Problem | Mean on each rule | Worst rule, by seed | CPU s |\n|---|---|---|---|")
    for name in options.cases:
        started = time.process_time()
        scores = np.array([recovery(CASES[name](seed), seed) for seed in options.seeds])
        seconds = (time.process_time() - started) / len(scores)
        means = " / ".join(f"{value:.3f}" for value in scores.mean(0))
        worst = " ".join(f"{value:.3f}" for value in scores.min(1))
        print(f"| `{name}` | {means} | {worst} | {seconds:.0f} |", flush=True)
        missed |= name in PROBLEMS and scores.min() < 0.95
    sys.exit("a target was missed" if missed else 0)


if __name__ == "__main__":
    main()
