"""ACE (Daniels et al. 2025, arXiv 2509.07955), as a peer. Nothing else in rulesplit uses it.

Its paper marks the method as patent pending.
"""

from typing import Any

import torch

from rulesplit.data.rows import RowsDataModule
from rulesplit.errors import RuleSplitError, require_share
from rulesplit.training.ensemble import Batch, Ensemble, Terms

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

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        z = self(torch.cat([batch.x, batch.probes]))
        z_rows, z_probes = z.split([len(batch.x), len(batch.probes)], dim=1)
        fit, log_p = self.label_loss(z_rows, batch.y), self.target.log_probabilities(z_probes)
        members, probes, classes = log_p.shape
        if self.mix == 0 or members == 1:
            return {"loss": fit, "cross_entropy": fit}
        joint = log_p[0]  # becomes (probes, classes ** members)
        for each in log_p[1:]:
            joint = (joint[:, :, None] + each[:, None]).flatten(1)
        kinds = classes**members - classes
        share = kinds / classes**members if self.mix is None else self.mix
        share *= min(1, 2 * self.progress(batch.step))
        nearest = joint.topk(max(1, round(share * probes / kinds)), dim=0).values.mean(0)
        all_agree = nearest[:: (classes**members - 1) // (classes - 1)]
        diversity = all_agree.sum() - nearest.sum()
        # The authors average the label loss over members, where ours is a sum.
        loss = fit + batch.lam * members * diversity
        return {"loss": loss, "cross_entropy": fit, "diversity": diversity}
