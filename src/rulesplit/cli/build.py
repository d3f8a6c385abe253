"""Turn a composed config into plain objects, so that nothing below the command knows Hydra."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from torch import nn

from rulesplit.data.digits import DigitsDataModule
from rulesplit.data.images import ImagesDataModule
from rulesplit.data.latents import LatentsDataModule
from rulesplit.data.sprite_files import Sprites, load_sprites
from rulesplit.errors import RuleSplitError, require_choice, require_count, require_text
from rulesplit.experiments.baselines import Baselines
from rulesplit.experiments.dsprites import SpritesExperiment, frozen_vae
from rulesplit.experiments.folder import HISTORY, PROGRESS
from rulesplit.experiments.known_rules import SyntheticExperiment
from rulesplit.experiments.pretraining import PretrainingExperiment
from rulesplit.experiments.slack_pixels import SlackPixelsExperiment
from rulesplit.training.beta_vae import VAERecipe
from rulesplit.training.history import History, Mirror
from rulesplit.training.recipe import Recipe
from rulesplit.training.runtime import Runtime

if TYPE_CHECKING:
    from rulesplit.experiments.tracking import Tracker

Settings = dict[str, Any]
Built = TypeVar("Built")
COMMON = {"name", "task", "recipe_name", "seed", "data", "model", "trainer", "logger"}


class Experiment(Protocol):
    @property
    def inputs(self) -> dict[str, str]:
        """Checksums of the files that it reads, which must not change before a resume."""

    def run(self, folder: Path) -> dict[str, Any]:
        """Write checkpoints and maps into `folder`, and return the metrics."""


def build_tracker(settings: Settings) -> "Tracker | None":
    """The W&B mirror, if the settings ask for one."""
    logger = dict(settings.get("logger") or {"kind": "csv"})
    kind = logger.pop("kind")
    require_choice("logger.kind", kind, ("csv", "wandb"))
    if kind == "csv":
        _refuse_unknown(logger, set(), "logger.")
        return None
    from rulesplit.experiments.tracking import Tracker

    return _call(Tracker, "logger", logger)


def build_experiment(
    settings: Settings, folder: Path | None = None, mirror: Mirror | None = None
) -> Experiment:
    """Check every setting and make the data. Nothing is written to `folder` until it runs."""
    require_choice("task", settings["task"], tuple(TASKS))
    build, groups = TASKS[settings["task"]]
    _refuse_unknown({k: v for k, v in settings.items() if v is not None}, COMMON | groups)
    seed = require_count("seed", settings["seed"], minimum=0)
    logger = folder and settings.get("logger") and partial(History, folder / HISTORY, mirror=mirror)
    progress = folder and folder / PROGRESS
    runtime = _call(Runtime, "trainer", settings["trainer"], logger=logger, progress=progress)
    return build(settings, runtime=runtime, seed=seed)


def _synthetic(settings: Settings, **common: Any) -> Experiment:
    models = _known_rules_models(settings)
    return SyntheticExperiment(data=_instantiate("data", settings["data"]), **models, **common)


def _vae(settings: Settings, **common: Any) -> Experiment:
    recipe = _call(VAERecipe, "model", settings["model"])
    sprites, rest = _sprites(settings["data"])
    data = _call(ImagesDataModule, "data", rest, bits=sprites.bits)
    return PretrainingExperiment(data, sprites.source, recipe, **common)


def _dsprites(settings: Settings, runtime: Runtime, seed: int) -> Experiment:
    models, rest = _known_rules_models(settings), dict(settings["data"])
    path = rest.pop("vae")
    vae = frozen_vae(None if path is None else require_text("data.vae", path))
    sprites, rest = _sprites(rest)
    with runtime.isolated(seed):
        encode = vae.to(runtime.device).posterior
        data = _call(LatentsDataModule, "data", rest, bits=sprites.bits, encode=encode)
    return SpritesExperiment(
        data=data, vae=vae.cpu(), source=sprites.source, runtime=runtime, seed=seed, **models
    )


def _slack_pixels(settings: Settings, **common: Any) -> Experiment:
    ensemble = _ensemble(settings)
    data = _call(DigitsDataModule, "data", settings["data"])
    return SlackPixelsExperiment(data=data, **ensemble, **common)


# Each task's builder, and the further groups of settings that it reads.
TASKS: dict[str, tuple[Callable[..., Experiment], set[str]]] = {
    "synthetic": (_synthetic, {"normal", "baselines", "explain", "paper"}),
    "vae": (_vae, set()),
    "dsprites": (_dsprites, {"normal", "baselines", "explain"}),
    "slack_pixels": (_slack_pixels, set()),
}


def _sprites(data: Settings) -> tuple[Sprites, Settings]:
    """The images that `data` names, and its other settings."""
    rest = dict(data)
    return load_sprites(**{key: rest.pop(key) for key in signature(load_sprites).parameters}), rest


def _ensemble(settings: Settings) -> Settings:
    model = dict(settings["model"])
    member = model.pop("member")
    if (model["steps"] is None) == (model["epochs"] is None):
        raise RuleSplitError("set one of model.steps and model.epochs, and the other to null")
    if model["steps"] is None:
        del model["steps"]
    recipe = _call(Recipe, "model", model)
    if member is not None:
        _make_member(member)
    return {"recipe": recipe, "member": None if member is None else lambda: _make_member(member)}


def _known_rules_models(settings: Settings) -> Settings:
    ensemble = _ensemble(settings)
    _refuse_unknown(settings["normal"], set(signature(Recipe).parameters), "normal.")
    _refuse_unknown(settings["explain"], {"rows"}, "explain.")
    return {
        **ensemble,
        "explained_rows": require_count("explain.rows", settings["explain"]["rows"], minimum=0),
        "normal_recipe": ensemble["recipe"].normal(**settings["normal"]),
        "baselines": _call(Baselines, "baselines", settings["baselines"]),
    }


def _call(kind: Callable[..., Built], group: str, values: Settings, **given: Any) -> Built:
    _refuse_unknown(values, signature(kind).parameters.keys() - given, f"{group}.")
    return kind(**values, **given)


def _refuse_unknown(values: Settings, known: set[str], prefix: str = "") -> None:
    # Hydra suggests a + after any typo, and the added key would then do nothing.
    if unknown := values.keys() - known:
        raise RuleSplitError(f"unknown setting {prefix}{min(unknown)}")


def _make_member(node: object) -> nn.Module:
    member = _instantiate("model.member", node)
    if not isinstance(member, nn.Module):
        raise RuleSplitError(f"model.member must be a torch.nn.Module, got {type(member).__name__}")
    return member


def _instantiate(key: str, node: object) -> Any:
    if not isinstance(node, dict) or "_target_" not in node:
        raise RuleSplitError(f"{key} needs a _target_ that names a class, got {node!r}")
    try:
        return instantiate(node, _convert_="all")
    except InstantiationException as error:
        raise RuleSplitError(f"{key}: {error.__cause__ or error}") from error
