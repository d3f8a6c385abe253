"""Turn a composed config into plain objects, so that nothing below the command knows Hydra."""

from dataclasses import fields
from typing import Any, cast

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from torch import nn

from rulesplit.errors import RuleSplitError, require_count
from rulesplit.experiments.baselines import Baselines
from rulesplit.experiments.known_rules import KnownRulesExperiment
from rulesplit.training.recipe import Recipe
from rulesplit.training.runtime import Runtime

Settings = dict[str, Any]
GROUPS = {"data", "model", "normal", "baselines", "trainer", "logger", "paper"}
TOP_LEVEL = GROUPS | {"name", "recipe_name", "seed"}


def resolve(config: DictConfig) -> Settings:
    """The config as primitives, with every interpolation filled in."""
    return cast(Settings, OmegaConf.to_container(config, resolve=True, throw_on_missing=True))


def build_experiment(settings: Settings) -> KnownRulesExperiment:
    """Check every setting and make the data, before anything is written."""
    _refuse_unknown(settings, TOP_LEVEL)
    seed = require_count("seed", settings["seed"], minimum=0)
    model = dict(settings["model"])
    member = model.pop("member")
    if (model["steps"] is None) == (model["epochs"] is None):
        raise RuleSplitError("set one of model.steps and model.epochs, and the other to null")
    if model["steps"] is None:
        del model["steps"]
    recipe = Recipe(**_known(Recipe, "model", model))
    logger = settings.get("logger")
    runtime = Runtime(
        **_known(Runtime, "trainer", settings["trainer"]),
        logger=(lambda stage: _instantiate("logger", logger, name=stage)) if logger else None,
    )
    if member is not None:
        _make_member(member)
    return KnownRulesExperiment(
        recipe=recipe,
        normal_recipe=recipe.normal(**_known(Recipe, "normal", settings["normal"])),
        baselines=Baselines(**_known(Baselines, "baselines", settings["baselines"])),
        runtime=runtime,
        data=_instantiate("data", settings["data"]),
        seed=seed,
        member=None if member is None else lambda: _make_member(member),
    )


def _known(kind: type, group: str, values: Settings) -> Settings:
    _refuse_unknown(values, {field.name for field in fields(kind)}, f"{group}.")
    return values


def _refuse_unknown(values: Settings, known: set[str], prefix: str = "") -> None:
    # Hydra suggests a + after any typo, and the added key would then do nothing.
    if unknown := values.keys() - known:
        raise RuleSplitError(f"unknown setting {prefix}{min(unknown)}")


def _make_member(node: object) -> nn.Module:
    member = _instantiate("model.member", node)
    if not isinstance(member, nn.Module):
        raise RuleSplitError(f"model.member must be a torch.nn.Module, got {type(member).__name__}")
    return member


def _instantiate(key: str, node: object, **arguments: Any) -> Any:
    if not isinstance(node, dict) or "_target_" not in node:
        raise RuleSplitError(f"{key} needs a _target_ that names a class, got {node!r}")
    try:
        return instantiate(node, **arguments, _convert_="all")
    except InstantiationException as error:
        raise RuleSplitError(f"{key}: {error.__cause__ or error}") from error
