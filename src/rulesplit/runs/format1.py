"""The settings of a run folder of format 1, as today's configs write them."""

from collections.abc import Collection
from typing import Any

METHODS = {
    "local_independence": "rulesplit.training.local_independence.LocalIndependence",
    "restarts": "rulesplit.training.peers.RandomRestarts",
    "bagging": "rulesplit.training.peers.Bagging",
    "ncl": "rulesplit.training.peers.NegativeCorrelation",
    "divdis": "rulesplit.training.peers.DivDis",
    "dbat": "rulesplit.training.peers.DBat",
    "ace": "rulesplit.training.ace.ACE",
    "dfr": "rulesplit.training.dfr.DFR",
}
_TERMS_OFF: dict[str, dict[str, float]] = {
    "local_independence": {"contrast_weight": 0, "guard": 0, "wide_lam": 0},
    "divdis": {"share_weight": 0},
}
_STEPS = {"dsprites": 6000, "slack_pixels": 1000}
_DATA = {
    "synthetic": "rulesplit.data.synthetic.ProblemDataModule",
    "dsprites": "rulesplit.paper.dsprites.EncodedSprites",
    "vae": "rulesplit.data.images.sprite_images",
    "slack_pixels": "rulesplit.data.digits.DigitsDataModule",
}


def migrate(old: dict[str, Any]) -> dict[str, Any]:
    """Settings with which today's code trains as that run did."""
    new: dict[str, Any] = {"task": "synthetic"} | {
        key: value for key, value in old.items() if key != "paper"
    }
    new["data"] = old["data"] | {"_target_": _DATA[new["task"]]}
    model = dict(old["model"])
    if new["task"] == "vae":
        model["_target_"] = "rulesplit.training.beta_vae.BetaVAE"
        return new | {"model": model, "normal": None}
    if new["task"] == "dsprites":
        encoder = {"_target_": "rulesplit.paper.dsprites.frozen_vae", "path": old["data"]["vae"]}
        new["encoder"] = encoder
    if new["normal"] is not None:
        new["normal"] = {key: model[key] for key in ("activation", "start")} | new["normal"]
        new["normal"]["length"] = 1
    method = model.pop("method", "local_independence")
    if method != "local_independence":
        for key in ("correlation_weight", "correlation_ramp"):
            model.pop(key, None)
    if new["task"] == "synthetic":
        new["data"] |= {"mix": None, "unlabelled_rows": 4000}
    model |= {
        "_target_": METHODS[method],
        "optimizer": "adam",
        "decay": 5,
        **_TERMS_OFF.get(method, {}),
    }
    return new | {
        "model": model
        | {
            "wide": "auto"
            if old["recipe_name"] == "fast" and old["name"] != "slack_pixels"
            else False
        }
    }


def as_begun(
    settings: dict[str, Any], stored: dict[str, Any], typed: Collection[str]
) -> dict[str, Any]:
    """A run or sweep whose `stored` config is of format 1 goes on with its own defaults."""
    if "_target_" in stored.get("model", {"_target_": None}):
        return settings
    method = {target: name for name, target in METHODS.items()}.get(settings["model"]["_target_"])
    earlier = dict(_TERMS_OFF.get(method or "", {}))
    if method == "local_independence" and settings["recipe_name"] == "fast":
        earlier["steps"] = _STEPS.get(settings["task"], 3000)
    kept = {key: value for key, value in earlier.items() if f"model.{key}" not in typed}
    if settings["normal"] and "normal.length" not in typed:
        settings = settings | {"normal": settings["normal"] | {"length": 1}}
    return settings | {"model": settings["model"] | kept}
