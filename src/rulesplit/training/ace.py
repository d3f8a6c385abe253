"""ACE (Daniels et al. 2025, arXiv 2509.07955), as a peer. Nothing else in rulesplit uses it.

Its paper marks the method as patent pending.
"""

from typing import Any

import torch

from rulesplit.data.rows import RowsDataModule
from rulesplit.errors import RuleSplitError, require_share
from rulesplit.training.ensemble import Batch, Ensemble, Terms


class ACE(Ensemble):
    """Trains the probes on which members disagree most, in each direction, to disagree more.

    `mix` is the share of probes to take. By default it is the data's true rate, or else what
    independent rules would give. It rises from 0 over the first half of training.
    """

    def __init__(self, mix: float | None = None, **settings: Any) -> None:
        super().__init__(**settings)
        self.mix = None if mix is None else require_share("mix", mix)
        if not self.n_probes:
            raise RuleSplitError("ACE needs probes")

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
        # The rate counts rows on which any two rules differ. One pair differs on fewer.
        of_pair = (1 - 1 / classes) / (1 - classes ** (1 - members))
        share = 1 - 1 / classes if self.mix is None else self.mix * of_pair
        share *= min(1, 2 * self.progress(batch.step))
        a, b = torch.triu_indices(members, members, 1, device=self.device)
        first, turn = (
            torch.arange(classes, device=self.device),
            torch.arange(1, classes, device=self.device),
        )
        joint = log_p[a][..., None] + log_p[b][:, :, (first[:, None] + turn) % classes]
        top = joint.topk(max(1, round(share * probes / joint[0, 0].numel())), dim=1).values
        return {
            "loss": fit - batch.lam * top.mean(),
            "cross_entropy": fit,
            "diversity": -top.mean(),
        }
