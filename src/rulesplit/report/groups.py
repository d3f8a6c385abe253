"""Runs that differ only in seed, and their scores over those seeds."""

import math
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from rulesplit.experiments.folder import Run
from rulesplit.experiments.settings import decisive
from rulesplit.report.published import PUBLISHED

_NOT_VARIANTS = ("seed", "data.seed", "name", "task", "recipe_name", "explain.rows")
_METHOD = "model.method"
_OF_METHOD = {  # the settings that choosing a method sets
    *("model.lam", "model.lam_ramp", "model.probes", "model.correlation_weight", "model.attempts"),
    *("model.activation", "model.width", "model.learning_rate"),
    *("normal.width", "normal.learning_rate"),
}
# What a run used if its config does not say.
_ABSENT = {
    _METHOD: "local_independence",
    "model.gradient_weights": "varying",
    "data.label_noise": "0",
}


@dataclass(frozen=True)
class Score:
    """One kind of model on one rule or measure: its value in each run, and the published figure."""

    values: list[float]
    published: float | None

    @property
    def mean(self) -> float:
        return fmean(self.values)

    @property
    def std(self) -> float | None:
        return stdev(self.values) if len(self.values) > 1 else None


@dataclass(frozen=True)
class Group:
    """Runs that differ only in seed. `settings` tell it from others of the same `family`."""

    runs: list[Run]
    settings: dict[str, str]

    @property
    def family(self) -> str:
        config = self.runs[0].config
        return f"{config['name']}, recipe={config['recipe_name']}"

    @property
    def variant(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.settings.items())

    @property
    def title(self) -> str:
        return ", ".join(part for part in (self.family, self.variant) if part)

    @property
    def cpu_seconds(self) -> float:
        return fmean(run.metrics["train_cpu_seconds"] for run in self.runs)

    def scores(self) -> dict[str, dict[str, Score | None]]:
        """Model -> rule or measure -> score, with the matched members together as `diverse`."""
        tables, first = list(map(_results, self.runs)), self.runs[0]
        published = PUBLISHED.get(first.config["data"].get("problem", first.task), {})
        if (_ABSENT | decisive(first.config))[_METHOD] != _ABSENT[_METHOD]:
            published = {model: row for model, row in published.items() if model != "diverse"}

        def score(model: str, index: int, rule: str) -> Score | None:
            values = [table[model][rule] for table in tables if table[model][rule] is not None]
            theirs = published[model][index] if model in published else None
            return Score(values, theirs) if values else None

        return {
            model: {rule: score(model, index, rule) for index, rule in enumerate(row)}
            for model, row in tables[0].items()
            if not model.startswith("member_")
        }


def _results(run: Run) -> dict[str, Any]:
    metrics = run.metrics
    if run.has_rules:
        return {"diverse": metrics["recovery"], **metrics["accuracy"]}
    return dict(metrics["measures"])


def group_runs(runs: list[Run]) -> list[Group]:
    """Gather seeds. Runs that differ in any other setting are never averaged together."""
    families: dict[tuple[str, str], list[Run]] = {}
    for run in runs:
        families.setdefault((run.config["name"], run.config["recipe_name"]), []).append(run)

    groups = []
    for _, family in sorted(families.items()):
        settings = [_ABSENT | decisive(run.config | _inputs(run)) for run in family]
        shown = _telling_keys(settings)
        variants: dict[tuple[tuple[str, str], ...], list[Run]] = {}
        for run, each in zip(family, settings, strict=True):
            variants.setdefault(tuple((k, each[k]) for k in shown if k in each), []).append(run)
        for variant in sorted(variants, key=lambda pairs: [_rank(value) for _, value in pairs]):
            seeds = sorted(variants[variant], key=lambda run: run.config["seed"])
            groups.append(Group(seeds, dict(variant)))
    return groups


def _telling_keys(settings: list[dict[str, str]]) -> list[str]:
    """The keys that vary, less those that only follow the method."""

    def varies(key: str) -> bool:
        methods = {each[_METHOD] for each in settings}
        if key == _METHOD:
            return len(methods) > 1
        if key not in _OF_METHOD:
            return len({each.get(key) for each in settings}) > 1
        return len({(each[_METHOD], each.get(key)) for each in settings}) > len(methods)

    keys = {key for each in settings for key in each}.difference(_NOT_VARIANTS)
    return sorted(filter(varies, keys))


def _rank(value: str) -> tuple[float, str]:
    """Numbers in their own order, and then words."""
    try:
        return float(value), ""
    except ValueError:
        return math.inf, value


def _inputs(run: Run) -> dict[str, Any]:
    """The files behind a run, which their paths do not identify."""
    metrics = run.metrics
    vae, images = metrics.get("vae", {}), metrics.get("source", {})
    digests = {"vae": vae.get("weights_sha256"), "images": images.get("images_sha256")}
    return {name: digest[:8] for name, digest in digests.items() if digest}
