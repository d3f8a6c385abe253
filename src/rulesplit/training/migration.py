"""The content of checkpoints that earlier releases wrote, under today's keys."""

from typing import Any

_SHAPE = "n_members", "width", "activation", "logits", "rescale", "gradient_weights"
_LAYOUTS = {"divdis": "trunk", "dbat": "separate"}
_RETIRED = "wide_lam", "contrast_weight", "evidence"  # arguments of `LocalIndependence` in format 2


def migrate_checkpoint(saved: dict[str, Any]) -> dict[str, Any]:
    """Any checkpoint's content, as today's format holds it."""
    if "recipe" in saved:
        return _from_format_1(saved)
    settings = saved.get("hyper_parameters", {})
    if "wide_lam" in settings:
        settings = {name: settings[name] for name in settings if name not in _RETIRED}
    if saved.get("format") == 2 and settings.get("wide") == "auto":  # it went by the columns
        settings = settings | {"wide": settings["n_features"] > 32}
    return saved | {"hyper_parameters": settings}


def _from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    """In format 1, one `recipe` held the settings of every method."""
    recipe = saved["recipe"]
    architecture = {name: recipe[name] for name in _SHAPE if name in recipe}
    architecture["layout"] = _LAYOUTS.get(recipe.get("method"), "stacked")
    architecture["wide"] = False
    architecture["n_features"] = saved.get("n_features")
    settings = recipe | {"seed": saved.get("seed", 0)}
    return saved | {"architecture": architecture, "hyper_parameters": settings}
