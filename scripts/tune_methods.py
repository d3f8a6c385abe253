"""Tune the peers: a random search for each method on each problem, scored by the true worst rule.

Usage: python scripts/tune_methods.py [PROBLEM ...], by default all of them.

Each search tries 12 settings on seed 100, or 30 for linear heads, and its best three again on seed
101. Results gather in outputs/tuning.jsonl, so a stopped search goes on. The best stand in
conf/tuned/ and scripts/mix.sh.
"""

import json
import random
import sys
from functools import lru_cache
from itertools import product
from pathlib import Path
from statistics import fmean

from hydra import compose, initialize_config_module
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from rulesplit.experiments.build import build_method, build_task
from rulesplit.experiments.scoring import rule_scores
from rulesplit.training.fit import fit_ensemble

RESULTS = Path("outputs/tuning.jsonl")
RAMP = {"lam_ramp": ["[0,0]", "[0.1,0.4]"]}
SPACES = {
    "divdis": {"lam": [1, 3, 10, 30, 100], "share_weight": [0, 1, 10]} | RAMP,
    "ace": {"lam": [0.01, 0.03, 0.1, 0.3, 1, 3]} | RAMP,
    "dfr": {},
    "dbat": {"lam": [0.003, 0.01, 0.03, 0.1, 0.3]} | RAMP,
    "another_explanation": {"lam": [0.01, 0.1, 1, 10, 100], "cutoff": [0.33, 0.67, 1]},
    "ncl": {"lam": [0.5, 0.9, 1]} | RAMP,
    "restarts": {},
    "bagging": {},
}
RATE = {"learning_rate": [3e-3, 1e-2, 3e-2]}
NETWORKS = {"activation": ["quadratic", "relu"], "start": ["columns", "dense"]} | RATE
HEADS = {"decay": [1.5, 5, 15]}
FOR_HEADS = {"ace": {"lam": [0.1, 0.3, 1, 3, 10]}, "dfr": {"inverse_l1": [0.3, 1, 3, 10, 30, 100]}}
ADAM = "{{_target_:torch.optim.Adam,weight_decay:{}}}"
CNN = {"optimizer": [ADAM.format(decay) for decay in (0, 1e-3, 3e-3)]} | RATE

TOLD_NOTHING = "divdis", "dbat", "another_explanation", "ncl", "restarts", "bagging"
PROBLEMS = {}  # name -> the overrides of each run in a trial, the methods, and the member's space
for name in "dominoes", "backgrounds", "reviews":
    runs = [f"experiment={name} encoder.size=null data.mix={mix}" for mix in (0.1, 0.5)]
    PROBLEMS[name] = runs, ("divdis", "ace", "dfr"), HEADS
runs = [f"experiment=coloured_digits data.mix={mix}" for mix in (0.1, 0.5)]
PROBLEMS["coloured_digits"] = runs, ("divdis",), CNN
for name in "toy2d_rotated", "toy2d_quadratic", "toy2d_oblique", "toy8d":
    runs = [f"experiment={name} model.steps=1500 data.mix={mix}" for mix in (0.1, 0.5)]
    PROBLEMS[f"{name}_mix"] = runs, ("divdis", "ace"), NETWORKS
for name in "toy2d_rotated", "toy2d_quadratic", "toy8d":
    PROBLEMS[name] = [f"experiment={name}"], TOLD_NOTHING, NETWORKS
PROBLEMS["dsprites"] = ["experiment=dsprites"], ("divdis",), NETWORKS


def config_for(overrides: str) -> dict:
    with initialize_config_module("rulesplit.conf", version_base="1.3"):
        config = compose("config", overrides.split(), return_hydra_config=True)
    HydraConfig.instance().set_config(config)
    keys = [key for key in config if key != "hydra"]
    return OmegaConf.to_container(OmegaConf.masked_copy(config, keys), resolve=True)


@lru_cache(4)
def task_for(run: str, seed: int):
    return build_task(config_for(f"{run} seed={seed} trainer.progress_bar=false"))


def worst_rule(run: str, trial: str, seed: int) -> float:
    """From the file of results, or else by training."""
    lines = RESULTS.read_text().splitlines() if RESULTS.exists() else []
    known = {tuple(key): value for *key, value in map(json.loads, lines)}
    if (run, trial, seed) in known:
        return known[run, trial, seed]
    task, method = task_for(run, seed), build_method(config_for(f"{run} {trial}")["model"])
    ensemble, data = fit_ensemble(method, task.data, seed, task.runtime).ensemble, task.data
    predicted = dict(enumerate(ensemble.predict(data.test_x).T))
    worst = rule_scores(predicted, list(predicted), data.test_labels, data.rules)["worst_rule"]
    with RESULTS.open("a") as file:
        print(json.dumps([run, trial, seed, worst]), file=file)
    return worst


def search(runs: list[str], method: str, space: dict, count: int) -> tuple[float, str]:
    """The best trial's score on both seeds, and its overrides."""
    options = [[f"model.{key}={value}" for value in values] for key, values in space.items()]
    trials = [" ".join([f"model={method}", *each]) for each in product(*options)]
    trials = random.Random(0).sample(trials, min(count, len(trials)))

    def score(trial: str, *seeds: int) -> float:
        return fmean(worst_rule(run, trial, seed) for seed in seeds for run in runs)

    finalists = sorted(trials, key=lambda trial: -score(trial, 100))[:3]
    return max((score(trial, 100, 101), trial) for trial in finalists)


if __name__ == "__main__":
    RESULTS.parent.mkdir(exist_ok=True)
    for name in sys.argv[1:] or PROBLEMS:
        runs, methods, member = PROBLEMS[name]
        for method in methods:
            space, count = SPACES[method] | member, 12
            if member is HEADS:
                space, count = space | FOR_HEADS.get(method, {}), 30
            best, trial = search(runs, method, space, count)
            print(f"{name}: {best:.3f} {trial}", flush=True)
