"""Run folders that an earlier release began: their settings, and how they go on today."""

from collections.abc import Collection
from typing import Any

from rulesplit.experiments.settings import METHODS, changed_settings, flatten

_MOVED = {  # the modules of a `_target_` in format 2, and today
    "rulesplit.paper.dsprites": "rulesplit.experiments.paper.dsprites",
    "rulesplit.runs.wandb_logger": "rulesplit.experiments.wandb_logger",
    "rulesplit.training.dfr": "rulesplit.training.references",
}
_DATA = {  # format 1 had no `_target_`
    "synthetic": "rulesplit.data.synthetic.ProblemDataModule",
    "dsprites": "rulesplit.paper.dsprites.EncodedSprites",
    "vae": "rulesplit.data.images.sprite_images",
    "slack_pixels": "rulesplit.data.digits.DigitsDataModule",
}
# These settings give stored weights and steps their meaning, whatever today's defaults are.
_NETWORK = "n_members", "wide", "width", "activation", "logits", "rescale", "shape"
_SCHEDULE = "steps", "epochs", "length", "learning_rate", "schedule"
_KEPT = {"model": _NETWORK + _SCHEDULE, "normal": _NETWORK + _SCHEDULE, "data": ("numeric",)}
_KEPT |= {"encoder": ("prefix", "size")}


def migrate_config(config: dict[str, Any]) -> dict[str, Any]:
    """A stored config of any format, with today's names for its classes."""
    if "_target_" not in config["model"]:
        config = _from_format_1(config)
    ours = config["model"]["_target_"] == METHODS["local_independence"]
    papers = config["recipe_name"] == "paper" or config["task"] == "slack_pixels"
    if ours and papers and "sparsity_weight" not in config["model"]:  # they shared our class
        config = config | {"model": config["model"] | {"_target_": METHODS["orthogonal_gradients"]}}
    if "member" in config["model"]:  # until format 3, every member got flat rows
        config = config | {"model": {"shape": [-1]} | config["model"]}
    if (config.get("encoder") or {}).get("_target_", "").endswith(".Pretrained"):
        config = config | {"encoder": {"prefix": ""} | config["encoder"]}  # format 2 had none
    for key, part in config.items():
        if isinstance(part, dict):
            module, _, name = str(part.get("_target_")).rpartition(".")
            if module in _MOVED:
                config = config | {key: part | {"_target_": f"{_MOVED[module]}.{name}"}}
    return config


def continued(
    stored: dict[str, Any], today: dict[str, Any], typed: Collection[str]
) -> tuple[dict[str, Any], str]:
    """The settings with which an earlier release's run goes on, and any change that forbids it.

    The networks and the schedule stay the run's own, and the loss becomes today's. The methods'
    defaults change between releases, so of their settings only those `typed` are compared.

    >>> stored, today = {"model": {"steps": 90, "lam": 1}}, {"model": {"steps": 60, "lam": 2}}
    >>> continued(stored, today, typed=())
    ({'model': {'steps': 90, 'lam': 2}}, '')
    >>> continued(stored, today, typed=["model.lam"])[1]
    'model.lam was 1 and is now 2'
    """
    settings = dict(today)
    for part, keys in _KEPT.items():
        if stored.get(part) and today.get(part):
            kept = [key for key in keys if key in stored[part] and f"{part}.{key}" not in typed]
            settings[part] = today[part] | {key: stored[part][key] for key in kept}
    before, after = dict(flatten(stored)), dict(flatten(settings))
    given = tuple(f"{key}." for key in typed if "." in key)

    def compared(values: dict[str, Any]) -> dict[str, Any]:
        return {
            key: value
            for key, value in values.items()
            if f"{key}.".startswith(given)
            or key.endswith("._target_")
            or (key in before and not key.startswith(("model.", "normal.")))
        }

    return settings, changed_settings(compared(before), compared(after))


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    new: dict[str, Any] = {"task": "synthetic"} | {key: old[key] for key in old if key != "paper"}
    new["data"] = old["data"] | {"_target_": _DATA[new["task"]]}
    model = dict(old["model"])
    if new["task"] == "vae":
        model["_target_"] = "rulesplit.training.beta_vae.BetaVAE"
        return new | {"model": model, "normal": None}
    if new["task"] == "dsprites":
        encoder = {"_target_": "rulesplit.paper.dsprites.frozen_vae", "path": old["data"]["vae"]}
        new["encoder"] = encoder
    if new["normal"] is not None:
        like_the_members = {key: model[key] for key in ("activation", "start")}
        new["normal"] = like_the_members | new["normal"] | {"length": 1}
    model["_target_"] = METHODS[model.pop("method", "local_independence")]
    return new | {"model": model | {"wide": False}}
