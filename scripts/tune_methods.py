"""Give each method the same search: eight settings on each problem, scored on the worst rule.

Usage: python scripts/tune_methods.py [SEED ...], by default 100. Results gather in
outputs/tuning.jsonl, so a stopped search goes on, and the table is a mean over all seeds there.
"""

import json
import os
import sys
from collections import defaultdict
from functools import cache
from itertools import product
from pathlib import Path
from statistics import fmean

import torch
from hydra.utils import get_class
from joblib import Parallel, delayed

from rulesplit.data.latents import LatentsDataModule
from rulesplit.data.rows import RowsDataModule
from rulesplit.data.sprite_files import load_sprites
from rulesplit.data.synthetic import ProblemDataModule
from rulesplit.experiments.paper.dsprites import frozen_vae
from rulesplit.experiments.scoring import rule_scores
from rulesplit.experiments.settings import METHODS
from rulesplit.training.fit import Method, fit_ensemble

RESULTS = Path("outputs/tuning.jsonl")
PROBLEMS = "toy2d_rotated", "toy2d_quadratic", "toy8d", "dsprites"  # toy2d_axes follows the first


def weights(low: float, middle: float, high: float) -> list[dict]:
    """Three constant weights, as the peers' papers have, and the middle one with our ramp."""
    return [{"lam": lam, "lam_ramp": [0, 0]} for lam in (low, middle, high)] + [{"lam": middle}]


RATES = [{"learning_rate": rate} for rate in (1e-3, 3e-3, 1e-2, 3e-2)]
GRIDS = {  # each method's fixed settings, and the four that are tried with both activations
    "divdis": ({"width": 128, "share_weight": 0}, weights(10, 30, 100)),
    "dbat": ({}, weights(0.003, 0.03, 0.3)),
    "ncl": ({}, weights(0.5, 0.9, 1)),
    "restarts": ({}, RATES),
    "bagging": ({}, RATES),
    "local_independence": ({}, [{"lam": 0.3}, {"lam": 1}, {"lam": 3}, {"lam_ramp": [0, 0]}]),
}


@cache
def problem_data(problem: str, seed: int) -> RowsDataModule:
    if problem == "dsprites":
        bits = load_sprites(cache=os.environ.get("RULESPLIT_CACHE")).bits
        return LatentsDataModule(bits, frozen_vae().posterior, seed=seed)
    size = {"rows_per_class": 25_000} if problem == "toy8d" else {"grid_side": 50}
    return ProblemDataModule(problem, **size, seed=seed)


def worst_rule(method: str, settings: dict, problem: str, seed: int) -> list:
    torch.set_num_threads(1)
    data = problem_data(problem, seed)
    shared = {"n_members": len(data.rules), "attempts": 1, **GRIDS[method][0]}
    ensemble = fit_ensemble(
        Method(get_class(METHODS[method]), **shared | settings), data, seed
    ).ensemble
    predicted = dict(enumerate(ensemble.predict(data.test_x).T))
    worst = rule_scores(predicted, list(predicted), data.test_labels, data.rules)["worst_rule"]
    return [method, settings, problem, seed, worst]


def results() -> list[list]:
    return list(map(json.loads, RESULTS.read_text().splitlines())) if RESULTS.exists() else []


def main() -> None:
    from tune_methods import worst_rule  # by name, so that each worker keeps its cached data

    seeds = list(map(int, sys.argv[1:])) or [100]
    if min(seeds) < 100:
        sys.exit("seeds below 100 are kept for published results")
    done = [result[:-1] for result in results()]
    jobs = [
        [method, {"activation": activation, **settings}, problem, seed]
        for seed in seeds
        for method, (_, grid) in GRIDS.items()
        for problem in PROBLEMS
        for activation in ("quadratic", "relu")
        for settings in grid
    ]
    work = (delayed(worst_rule)(*job) for job in jobs if job not in done)
    for result in Parallel(n_jobs=-1, return_as="generator")(work):
        with RESULTS.open("a") as file:
            print(json.dumps(result), file=file)

    table = defaultdict(lambda: defaultdict(list))
    for method, settings, problem, _, worst in results():
        table[f"{method} {json.dumps(settings)}"][problem].append(worst)
    print(*PROBLEMS, "mean")
    for name, row in table.items():
        means = [fmean(row[problem]) for problem in PROBLEMS]
        print(*(f"{value:.3f}" for value in [*means, fmean(means)]), name)
    for method, problem in product(GRIDS, PROBLEMS):
        scores = {
            name: fmean(row[problem]) for name, row in table.items() if name.startswith(method)
        }
        print(f"best on {problem}: {max(scores, key=scores.get)}")


if __name__ == "__main__":
    main()
