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
from joblib import Parallel, delayed

from rulesplit.data.latents import LatentsDataModule
from rulesplit.data.modules import KnownRulesDataModule, ProblemDataModule
from rulesplit.data.sprite_files import load_sprites
from rulesplit.experiments.dsprites import frozen_vae
from rulesplit.experiments.scoring import match_members, rule_accuracy
from rulesplit.training.fit import fit_ensemble
from rulesplit.training.recipe import Recipe

RESULTS = Path("outputs/tuning.jsonl")
PROBLEMS = "toy2d_rotated", "toy2d_quadratic", "toy8d", "dsprites"  # toy2d_axes follows the first
OFF = {"lam": 0, "probes": 0, "correlation_weight": 0}


def weights(low: float, middle: float, high: float) -> list[dict]:
    """Three constant weights, as the peers' papers have, and the middle one with our ramp."""
    return [{"lam": lam, "lam_ramp": [0, 0]} for lam in (low, middle, high)] + [{"lam": middle}]


RATES = [{"learning_rate": rate} for rate in (1e-3, 3e-3, 1e-2, 3e-2)]
GRIDS = {  # each method's fixed settings, and the four that are tried with both activations
    "divdis": (OFF | {"probes": 256, "width": 128}, weights(10, 30, 100)),
    "dbat": (OFF | {"probes": 256}, weights(0.003, 0.03, 0.3)),
    "ncl": (OFF, weights(0.5, 0.9, 1)),
    "restarts": (OFF, RATES),
    "bagging": (OFF, RATES),
    "local_independence": ({}, [{"lam": 0.3}, {"lam": 1}, {"lam": 3}, {"lam_ramp": [0, 0]}]),
}


@cache
def problem_data(problem: str, seed: int) -> KnownRulesDataModule:
    if problem == "dsprites":
        bits = load_sprites(cache=os.environ.get("RULESPLIT_CACHE")).bits
        return LatentsDataModule(bits, frozen_vae().posterior, seed=seed)
    size = {"rows_per_class": 25_000} if problem == "toy8d" else {"grid_side": 50}
    return ProblemDataModule(problem, **size, seed=seed)


def worst_rule(method: str, settings: dict, problem: str, seed: int) -> list:
    torch.set_num_threads(1)
    data = problem_data(problem, seed)
    recipe = Recipe(len(data.rules), method=method, attempts=1, **GRIDS[method][0] | settings)
    predicted = fit_ensemble(recipe, data, seed).ensemble.log_odds(data.test_x).T > 0
    accuracy = rule_accuracy(dict(enumerate(predicted)), data.test_labels)
    worst = min(accuracy[member][rule] for rule, member in match_members(accuracy).items())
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
