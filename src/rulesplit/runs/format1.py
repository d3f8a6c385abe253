"""The settings of a run folder of format 1, as today's configs write them."""

from typing import Any

METHODS = {
    "local_independence": "rulesplit.training.local_independence.LocalIndependence",
    "restarts": "rulesplit.training.peers.RandomRestarts",
    "bagging": "rulesplit.training.peers.Bagging",
    "ncl": "rulesplit.training.peers.NegativeCorrelation",
    "divdis": "rulesplit.training.peers.DivDis",
    "dbat": "rulesplit.training.peers.DBat",
}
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
    method = model.pop("method", "local_independence")
    if method != "local_independence":
        for key in ("correlation_weight", "correlation_ramp"):
            model.pop(key, None)
    return new | {"model": model | {"_target_": METHODS[method], "optimizer": "adam"}}
