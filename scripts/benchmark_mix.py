"""Each method's accuracy on each rule, at several mix rates, with the settings of conf/.

Usage: python scripts/benchmark_mix.py EXPERIMENTS MIXES METHODS [SEEDS]

Each argument is a list with commas. A method is a `model=` choice with any overrides after plus
signs, as in divdis+lam=3. `normal` is the model without a penalty. `ceiling` is a cross-validated
logistic regression for each rule, on as many rows as the members get, with that rule's true labels
at mix 0.5. A mix of null keeps the experiment's own data. Results gather in outputs/mix.jsonl, so a
stopped run goes on. `HELD_OUT` names further experiments, on which nothing was tuned.
"""

import json
import sys
from itertools import product
from pathlib import Path

import numpy as np
from hydra import compose, initialize_config_module
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rulesplit.cli.build import build_method, build_task
from rulesplit.data.rows import RowsDataModule
from rulesplit.runs.scoring import rule_scores
from rulesplit.training.fit import fit_ensemble

RESULTS = Path("outputs/mix.jsonl")
HELD_OUT = {
    "shoes": "experiment=dominoes data.top=garments data.figures=[5,9] data.photos=[ship,truck]",
    "clothes": "experiment=backgrounds data.figures=[0,2] data.photos=[automobile,deer]",
}


def settings(*overrides: str) -> dict:
    with initialize_config_module("rulesplit.conf", version_base="1.3"):
        config = compose("config", list(overrides), return_hydra_config=True)
    HydraConfig.instance().set_config(config)
    keys = [key for key in config if key != "hydra"]
    return OmegaConf.to_container(OmegaConf.masked_copy(config, keys), resolve=True)


def ceiling(data: RowsDataModule) -> np.ndarray:
    rows = np.random.default_rng(0).permutation(len(data.unlabelled))[: len(data.x)]
    options = {"Cs": np.logspace(-3, 0, 4), "cv": 3, "max_iter": 500}
    models = (
        make_pipeline(StandardScaler(), LogisticRegressionCV(**options)).fit(
            data.unlabelled[rows], y
        )
        for y in data.unlabelled_labels[rows].T
    )
    return np.array([model.predict(data.test_x) for model in models]).T


def measure(task, method: str, overrides: list[str]) -> dict:
    data, (name, *changes) = task.data, method.split("+")
    if name == "ceiling":
        answers, rate = ceiling(data), None
    else:
        chosen = task.normal
        if name != "normal":
            own = [f"model={name}", *(f"model.{change}" for change in changes)]
            chosen = build_method(settings(*overrides, *own)["model"])
        fitted = fit_ensemble(chosen, data, task.seed, task.runtime)
        ensemble = fitted.ensemble
        answers = ensemble.predict(data.test_x)
        pool = ensemble.predict(data.test_x if data.unlabelled is None else data.unlabelled)
        rate = fitted.seen.get("mix_rate", float((pool != pool[:, :1]).any(1).mean()))
    members = dict(enumerate(np.resize(answers.T, (len(data.rules), len(answers))), start=1))
    agree = (data.test_labels == data.test_labels[:, :1]).all(1)
    return {
        "rules": list(
            rule_scores(members, list(members), data.test_labels, data.rules)["recovery"].values()
        ),
        "like_training": float((answers[agree] == data.test_labels[agree, :1]).mean(0).min()),
        "rate": rate,
    }


def results() -> dict[tuple, dict]:
    lines = RESULTS.read_text().splitlines() if RESULTS.exists() else []
    return {tuple(key): result for key, result in map(json.loads, lines)}


def main(experiments: str, mixes: str, methods: str, seeds: str = "0,1,2,3,4") -> None:
    lists = [each.split(",") for each in (experiments, mixes, methods, seeds)]
    RESULTS.parent.mkdir(exist_ok=True)
    for seed, experiment, mix in product(lists[3], *lists[:2]):
        overrides = [*HELD_OUT.get(experiment, f"experiment={experiment}").split(), f"seed={seed}"]
        overrides += ["trainer.progress_bar=false"]
        overrides += [f"data.mix={mix}"] * (mix != "null")
        if todo := [m for m in lists[2] if (experiment, mix, m, seed) not in results()]:
            task = build_task(settings(*overrides))
        for method in todo:
            line = json.dumps([[experiment, mix, method, seed], measure(task, method, overrides)])
            with RESULTS.open("a") as file:
                print(line, file=file)

    found = results()
    print("experiment mix method: each rule | worst rule (each seed) | like training | rate seen")
    for key in product(*lists[:3]):
        runs = [found[*key, seed] for seed in lists[3]]
        rules = np.array([run["rules"] for run in runs])
        cells = (
            " / ".join(f"{value:.3f}" for value in rules.mean(0)),
            f"{rules.min(1).mean():.3f} ({' '.join(f'{value:.3f}' for value in rules.min(1))})",
            f"{np.mean([run['like_training'] for run in runs]):.3f}",
            f"{np.mean([run['rate'] or 0 for run in runs]):.2f}",
        )
        print(f"{' '.join(key)}: {' | '.join(cells)}".replace(" 0.", " .").replace("(0.", "(."))


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    main(*sys.argv[1:])
