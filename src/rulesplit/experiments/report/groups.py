"""Runs that differ only in seed, and their scores over those seeds."""

import math
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from statistics import fmean, stdev
from typing import Any

import yaml

from rulesplit.experiments.folder import Run
from rulesplit.experiments.settings import METHODS, decisive

# Accuracy on each rule, from Ross, Pan and Doshi-Velez (2018). `diverse` and `normal` are from the
# authors' notebooks (dtak/local-independence-public), and the other rows are their Table 1.
PUBLISHED: dict[str, dict[str, tuple[float, ...]]] = {
    "toy2d_axes": {"diverse": (0.99, 0.99), "normal": (0.76, 0.74)},
    "toy2d_rotated": {"diverse": (0.98, 0.98), "normal": (0.77, 0.73)},
    "toy2d_quadratic": {"diverse": (0.98, 0.93), "normal": (0.82, 0.67)},
    "dsprites": {"diverse": (0.815, 0.982, 0.984), "normal": (0.623, 0.725, 0.726)},
    "toy8d": {
        "diverse": (1.00, 0.99, 0.97, 0.96),
        "normal": (0.72, 0.73, 0.59, 0.56),
        "logistic_regression": (0.70, 0.75, 0.61, 0.49),
        "decision_tree": (0.57, 0.77, 0.54, 0.57),
        "random_forest": (0.67, 0.72, 0.56, 0.50),
        "svm": (0.47, 0.55, 0.59, 0.65),
    },
}
_NOT_VARIANTS = ("seed", "data.seed", "name", "task", "recipe_name", "explain.rows")
_METHOD = "model.method"
_OF_METHOD = {  # the settings that choosing a method sets
    *("model.lam", "model.lam_ramp", "model.probes", "model.correlation_weight", "model.attempts"),
    *("model.activation", "model.width", "model.learning_rate", "model.start", "model.decay"),
    *("normal.width", "normal.learning_rate", "normal.length"),
}
_NAMES = {target: name for name, target in METHODS.items()}


@dataclass(frozen=True)
class OverSeeds:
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
    def short(self) -> str:
        """The variant, without its key if it has only one."""
        return self.variant if len(self.settings) > 1 else "".join(self.settings.values())

    @property
    def title(self) -> str:
        return ", ".join(part for part in (self.family, self.variant) if part)

    @property
    def cpu_seconds(self) -> float:
        return fmean(run.metrics["train_cpu_seconds"] for run in self.runs)

    def scores(self) -> dict[str, dict[str, OverSeeds | None]]:
        """Model -> rule or measure -> score, with the matched members together as `diverse`."""
        tables, first = list(map(_results, self.runs)), self.runs[0]
        published = PUBLISHED.get(first.config["data"].get("problem", first.task), {})
        if _settings(first)[_METHOD] not in ("local_independence", "orthogonal_gradients"):
            published = {model: row for model, row in published.items() if model != "diverse"}

        def score(model: str, index: int, rule: str) -> OverSeeds | None:
            values = [table[model][rule] for table in tables if table[model][rule] is not None]
            theirs = published[model][index] if model in published else None
            return OverSeeds(values, theirs) if values else None

        return {
            model: {rule: score(model, index, rule) for index, rule in enumerate(row)}
            for model, row in tables[0].items()
            if not model.startswith(("member_", "ensemble"))
        }

    def worst_rule(self, model: str = "diverse") -> OverSeeds:
        """Each run's lowest accuracy on a rule. A rule with no member counts as 0."""
        return OverSeeds(
            [min(v or 0 for v in _results(r)[model].values()) for r in self.runs], None
        )

    def weakest(self, model: str = "diverse") -> OverSeeds:
        """Accuracy on the training rows; for `diverse`, each run's lowest among its members."""
        prefix = model.replace("diverse", "member_")
        return OverSeeds([_lowest(r.metrics["train_accuracy"], prefix) for r in self.runs], None)

    def overview(self) -> dict[str, OverSeeds]:
        """The figures by which a sweep compares its groups, as far as the runs recorded them."""
        metrics = [run.metrics for run in self.runs]
        columns = {"Worst rule": self.worst_rule()}
        if all("where_rules_agree" in each for each in metrics):
            lowest = [_lowest(each["where_rules_agree"], "member_") for each in metrics]
            columns["Where rules agree"] = OverSeeds(lowest, None)
        if all("mix_rate" in each for each in metrics):
            columns["Mix rate"] = OverSeeds([each["mix_rate"] for each in metrics], None)
        return columns

    def worst_groups(self) -> dict[str, dict[str, OverSeeds | None]]:
        """Model -> rule -> accuracy on the worst group, if the test rows have groups."""
        tables = [
            {"diverse": run.metrics["worst_group"], **run.metrics["worst_group_accuracy"]}
            for run in self.runs
            if "worst_group" in run.metrics
        ]
        return {
            model: {r: OverSeeds([t[model][r] or 0 for t in tables], None) for r in row}
            for model, row in (tables[0] if tables else {}).items()
            if not model.startswith(("member_", "ensemble"))
        }


def _lowest(scores: dict[str, float], prefix: str) -> float:
    return min(score for model, score in scores.items() if model.startswith(prefix))


def _results(run: Run) -> dict[str, Any]:
    metrics = run.metrics
    if run.has_members:
        return {"diverse": metrics["recovery"], **metrics["accuracy"]}
    return dict(metrics["measures"])


def group_runs(runs: list[Run]) -> list[Group]:
    """Gather seeds. Runs that differ in any other setting are never averaged together."""
    families: dict[tuple[str, str], list[Run]] = {}
    for run in runs:
        families.setdefault((run.config["name"], run.config["recipe_name"]), []).append(run)

    groups = []
    for _, family in sorted(families.items()):
        settings = [_settings(run) for run in family]
        shown = _varying_keys(settings)
        variants: dict[tuple[tuple[str, str], ...], list[Run]] = {}
        for run, each in zip(family, settings, strict=True):
            variants.setdefault(tuple((k, each[k]) for k in shown if k in each), []).append(run)
        for variant in sorted(variants, key=lambda pairs: [_rank(value) for _, value in pairs]):
            seeds = sorted(variants[variant], key=lambda run: run.config["seed"])
            groups.append(Group(seeds, dict(variant)))
    return groups


def _varying_keys(settings: list[dict[str, str]]) -> list[str]:
    """The keys whose values differ between runs, except those that the method alone decides."""

    def varies(key: str) -> bool:
        methods = {each[_METHOD] for each in settings}
        if key == _METHOD:
            return len(methods) > 1
        of_method = key.startswith(("model.", "normal.")) and not all(key in s for s in settings)
        if key not in _OF_METHOD and not of_method:
            return len({each.get(key) for each in settings}) > 1
        return len({(each[_METHOD], each.get(key)) for each in settings}) > len(methods)

    keys = {key for each in settings for key in each}.difference(_NOT_VARIANTS)
    return sorted(filter(varies, keys))


def _rank(value: str) -> tuple[float, str]:
    """Numbers in their own order, and then words."""
    return (float(value), "") if is_number(value) else (math.inf, value)


def is_number(value: str) -> bool:
    return bool(re.fullmatch(r"-?[\d.]*\d(e[-+]?\d+)?", value)) and value.count(".") < 2


@cache
def _our_defaults() -> dict[str, str]:
    """The settings that only our method has."""
    ours, shared = (
        decisive({"model": yaml.safe_load(files("rulesplit.conf").joinpath(name).read_bytes())})
        for name in ("model/local_independence.yaml", "model/ensemble.yaml")
    )
    return {key: value for key, value in ours.items() if key not in shared}


def _settings(run: Run) -> dict[str, str]:
    """The settings that runs are grouped by. Files are identified by checksum, not by path."""
    settings, source = decisive(run.config), run.metrics.get("source", {})
    target = settings.pop("model._target_")
    if target != METHODS["local_independence"]:  # `model._target_=` leaves ours behind, unused
        settings = dict(item for item in settings.items() if item not in _our_defaults().items())
    digests = {"vae": run.metrics.get("vae", {}).get("weights_sha256")}
    digests["encoder"] = run.metrics.get("encoder", {}).get("revision")
    digests |= {"images": source.get("images_sha256"), "data": source.get("data_sha256")}
    settings |= {name: digest[:8] for name, digest in digests.items() if digest}
    return settings | {_METHOD: _NAMES.get(target, target)}
