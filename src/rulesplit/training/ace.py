"""ACE (Daniels et al. 2025, arXiv 2509.07955), as a peer. Nothing else in rulesplit uses it.

Its paper marks the method as patent pending.
"""

from typing import Any

import torch

from rulesplit.data.rows import RowsDataModule
from rulesplit.errors import RuleSplitError, require_share
from rulesplit.training.ensemble import Ensemble
from rulesplit.training.step import Batch, Terms

MOST_KINDS = 100_000


class ACE(Ensemble):
    """Trains the probes that are nearest to each kind of disagreement to disagree more.

    A kind is one class for each member, not all the same, and each takes an equal part of the
    share `mix` of the probes. By default that is the data's true rate, or else what independent
    rules would give. It rises from 0 over the first half of training. λ has the authors' scale.
    """

    def __init__(self, mix: float | None = None, **settings: Any) -> None:
        super().__init__(**settings)
        self.mix = None if mix is None else require_share("mix", mix)
        if not self.n_probes:
            raise RuleSplitError("ACE needs probes")
        if len(self.classes) ** self.n_members > MOST_KINDS:
            raise RuleSplitError(f"ACE takes at most {MOST_KINDS:,} combinations of classes")

    def adapt_to(self, data: RowsDataModule) -> None:
        super().adapt_to(data)
        self.mix = data.mix if self.mix is None else self.mix

    def extras(self, step: int, probes: int) -> dict[str, Any]:
        """Weights by rank, which average over the probes that each kind takes at this step."""
        combinations = len(self.classes) ** self.n_members
        kinds = max(1, combinations - len(self.classes))
        share = kinds / max(1, combinations) if self.mix is None else self.mix
        risen = share * min(1, 2 * self.progress(step))
        now, most = (max(1, round(each * probes / kinds)) for each in (risen, share))
        return {"ranks": (torch.arange(most, device=self.device) < now) / now}

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        z = self(torch.cat([batch.x, batch.probes]))
        z_rows, z_probes = z.split([len(batch.x), len(batch.probes)], dim=1)
        fit, log_p = self.label_loss(z_rows, batch.y), self.target.log_probabilities(z_probes)
        members, _, classes = log_p.shape
        if self.mix == 0 or members == 1:
            return {"loss": fit, "cross_entropy": fit}
        joint = log_p[0]  # becomes (probes, classes ** members)
        for each in log_p[1:]:
            joint = (joint[:, :, None] + each[:, None]).flatten(1)
        ranks = batch.extras["ranks"]
        nearest = ranks.to(joint.dtype) @ joint.topk(len(ranks), dim=0).values
        all_agree = nearest[:: (classes**members - 1) // (classes - 1)]
        diversity = all_agree.sum() - nearest.sum()
        # The authors average the label loss over members, where ours is a sum.
        loss = fit + batch.lam * members * diversity
        return {"loss": loss, "cross_entropy": fit, "diversity": diversity}
