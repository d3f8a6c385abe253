"""How far members part on an encoder's features, given the evidence that rules conflict there."""

from dataclasses import dataclass

import numpy as np
import torch

from rulesplit.data.rows import RowsDataModule
from rulesplit.encoders.conflict import MOST_ROWS
from rulesplit.nn.members import StackedLinear
from rulesplit.nn.unmixing import unmix
from rulesplit.training.ensemble import Ensemble

DOUBTFUL, SURE = 0.75, 3.25  # the evidence at which members start to part, and have fully parted
# The more rows conflict, the harder a push they bear: evidence -> a share of `contrast_weight`.
PUSHES = {4.5: 0.0075, 12.0: 0.07}


@dataclass(frozen=True)
class Conflict:
    """`evidence` is in standard deviations, as `conflict_evidence` gives it.

    >>> [Conflict(evidence).belief for evidence in (0, 2, 9)]
    [0.0, 0.25, 1.0]
    """

    evidence: float

    @property
    def belief(self) -> float:
        """From 0, where members stay the normal model, to 1."""
        return float(np.clip((self.evidence - DOUBTFUL) / (SURE - DOUBTFUL), 0, 1) ** 2)

    def push(self, ensemble: Ensemble) -> float:
        """The weight of `scarcity`. Members that cannot be unmixed must part by it alone."""
        if not isinstance(ensemble.members, StackedLinear):
            return max(PUSHES.values()) * self.belief
        return float(np.interp(self.evidence, [*PUSHES], [*PUSHES.values()])) * (self.belief > 0)

    @torch.no_grad()
    def unmix(self, ensemble: Ensemble, data: RowsDataModule) -> dict[str, float]:
        """Replace linear members by one for each rule. Return what the run should record."""
        members, seen = ensemble.members, {"conflict": self.evidence}
        if not (self.belief and isinstance(members, StackedLinear)):
            return seen
        assert data.unlabelled is not None
        some = np.random.default_rng(0).permutation(len(data.unlabelled))[:MOST_ROWS]
        rows = data.x, data.unlabelled[some]
        labelled, unlabelled = (np.atleast_3d(ensemble.log_odds(each)) for each in rows)
        found = unmix(labelled, data.y, unlabelled, self.belief)
        for weights in (members.weight, members.bias):
            mixed = found.weights.T @ weights.flatten(0, 1).double().numpy(force=True)
            weights.copy_(torch.from_numpy(mixed).view_as(weights))
        members.bias.add_(torch.from_numpy(found.biases).view_as(members.bias).to(members.bias))
        return seen | {"mix_rate": self.belief * found.rate}
