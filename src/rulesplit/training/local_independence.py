"""Local independence training (Ross, Pan and Doshi-Velez 2018, arXiv 1806.08716)."""

from collections.abc import Sequence
from typing import Any

import torch

from rulesplit.errors import RuleSplitError
from rulesplit.nn.independence import summed_cos2, summed_squared_correlation
from rulesplit.training.ensemble import Batch, Ensemble, Ramp, Terms


class LocalIndependence(Ensemble):
    """Members that each fit the labels, with input gradients pushed to be orthogonal.

    With `probes=0` the loss is the paper's Equation 2. With probes, we add the same cos² on them,
    and `correlation_weight` times the squared correlation of the members' predictions there.
    """

    def __init__(
        self,
        correlation_weight: float = 3.0,
        correlation_ramp: Sequence[float] = (0.2, 0.5),
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        self.correlation = Ramp("correlation_weight", correlation_weight, correlation_ramp)
        if correlation_weight and self.n_probes < 2:
            raise RuleSplitError("correlation_weight needs at least 2 probes; or set it to 0")

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        """Equation 2, Σ_m BCE(z_m, y) + λ Σ_{a<b} cos²(∇ₓz_a, ∇ₓz_b), as a mean over rows."""
        parts = [len(batch.x), len(batch.probes)]
        z, gradients = self.with_gradients(torch.cat([batch.x, batch.probes]))
        z_rows, z_probes = z.split(parts, dim=1)
        cos2_rows, cos2_probes = summed_cos2(gradients).split(parts)

        fit, penalty = self.label_loss(z_rows, batch.y), cos2_rows.mean()
        loss = fit + batch.lam * penalty
        terms = {self.target.loss_name: fit, "penalty": penalty}

        if len(batch.probes):  # our additions
            terms["probe_penalty"] = cos2_probes.mean()
            terms["correlation"] = summed_squared_correlation(self.target.expectation(z_probes))
            weight = self.correlation(self.progress(batch.step))
            loss = loss + batch.lam * terms["probe_penalty"] + weight * terms["correlation"]
        return {"loss": loss, **terms}
