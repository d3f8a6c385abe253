"""`experiment=slack_pixels`: in pixel space, orthogonality can come free (the paper's Figure 7)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from rulesplit.data.digits import DigitsDataModule
from rulesplit.errors import RuleSplitError
from rulesplit.experiments import folder as files
from rulesplit.nn.independence import mean_over_pairs, squared_cosines
from rulesplit.training.checkpoint import save_ensemble
from rulesplit.training.ensemble import Ensemble
from rulesplit.training.fit import Method, fit_ensemble
from rulesplit.training.local_independence import LocalIndependence, OrthogonalGradients
from rulesplit.training.prediction import CHUNK
from rulesplit.training.runtime import Runtime

CHECKPOINTS = {
    "no_penalty": files.NORMAL_CHECKPOINT,
    "plain_penalty": files.PLAIN_CHECKPOINT,
    "with_remedy": files.CHECKPOINT,
}


def gradient_shares(gradients: Tensor) -> Tensor:
    """Each pixel's share of |g|², as a mean over rows: (M, B, D) -> (M, D).

    >>> gradient_shares(torch.tensor([[[3.0, 4.0], [0.0, 9.0]]]))
    tensor([[0.1800, 0.8200]])
    """
    return F.normalize(gradients, dim=2).square().mean(1)


@dataclass(frozen=True)
class SlackPixelsRun:
    """Three ensembles from the same first weights. `model.gradient_weights` is the remedy."""

    data: DigitsDataModule
    model: Method
    runtime: Runtime
    seed: int

    def __post_init__(self) -> None:
        if not issubclass(kind := self.model.kind, OrthogonalGradients | LocalIndependence):
            raise RuleSplitError(f"slack_pixels is about cos², which {kind.__name__} lacks")
        if self.model.settings["n_members"] == 1:
            raise RuleSplitError("slack_pixels compares members, so n_members must be at least 2")

    @property
    def inputs(self) -> dict[str, str]:
        return {"images": self.data.source["images_sha256"]}

    def run(self, folder: Path) -> dict[str, Any]:
        """Write the checkpoints and maps into `folder`, and return the metrics."""
        methods = {
            "no_penalty": self.model.normal(n_members=self.model.settings["n_members"]),
            "plain_penalty": self.model.changed(gradient_weights="equal"),
            "with_remedy": self.model,
        }
        measures, shares, cpu_seconds = {}, {}, 0.0
        for name, method in methods.items():
            fitted = fit_ensemble(method, self.data, self.seed, self.runtime, name, "ensemble")
            ensemble, cpu_seconds = fitted.ensemble, cpu_seconds + fitted.cpu_seconds
            save_ensemble(ensemble, folder / CHECKPOINTS[name])
            measures[name], shares[name] = self._measure(ensemble)

        side, slack = self.data.side, ~ensemble.box.varies
        maps = {name: share.view(-1, side, side).numpy() for name, share in shares.items()}
        maps["slack"] = slack.view(side, side).numpy()
        maps["mean_image"] = self.data.x.mean(0).reshape(side, side)
        files.save_arrays(folder / files.MAPS, maps)
        return {
            "measures": measures,
            "slack_pixels": int(slack.sum()),
            "pixels": side**2,
            "source": self.data.source,
            "steps": ensemble.steps,
            "train_cpu_seconds": cpu_seconds,
        }

    @torch.no_grad()
    def _measure(self, ensemble: Ensemble) -> tuple[dict[str, float], Tensor]:
        x, varies = ensemble.inputs(torch.from_numpy(self.data.test_x)), ensemble.box.varies
        gradients = torch.cat([ensemble.members.with_gradients(r)[1] for r in x.split(CHUNK)], 1)
        spread = ensemble.box.spread(self.data.x)
        shares = gradient_shares(gradients)
        correct = ensemble.predict(self.data.test_x) == self.data.test_labels
        measures = {
            "accuracy": correct.mean(),
            "slack_share": shares[:, ~varies].sum(1).mean(),
            "cos2": mean_over_pairs(squared_cosines(gradients)).mean(),
            "cos2_by_spread": mean_over_pairs(squared_cosines(gradients * spread)).mean(),
        }
        return {name: float(value) for name, value in measures.items()}, shares
