"""Local independence training (Ross, Pan and Doshi-Velez 2018, arXiv 1806.08716)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rulesplit.data.rows import RowsDataModule
from rulesplit.errors import RuleSplitError, require_number
from rulesplit.nn.contrast import disagreement, scarcity, unevenness
from rulesplit.nn.independence import summed_cos2, summed_squared_correlation
from rulesplit.training.ensemble import Batch, Ensemble, Ramp, Terms

CHARGE = 0.9  # for disagreeing on a labelled row, as a share of the reward on an unlabelled one
# On wide rows, each standard deviation of evidence in this range adds 1% of the contrast's weight.
EVIDENCE = 1.0, 8.0
GUARD = Ramp("guard", 1, (0.5, 0.8))  # before this, members must be free to part


class LocalIndependence(Ensemble):
    """Members that each fit the labels, with input gradients pushed to be orthogonal.

    With `probes=0` and `guard=0` the loss is the paper's Equation 2. docs/method.md explains what
    we add to it.

    Args:
        correlation_weight: of the squared correlation between members on points of the box.
        contrast_weight: of the members' disagreement on unlabelled rows, less that on labelled
            ones. It assumes no mix rate. With 0, unlabelled rows take the place of the box.
        correlation_ramp: when both of those rise.
        guard: the share of labelled rows on which members may disagree before the penalties give
            way. With 0 they never do.
        wide_lam: λ's share on wide rows with unlabelled ones, where cos² does more harm than good.
    """

    def __init__(
        self,
        correlation_weight: float = 3.0,
        correlation_ramp: Sequence[float] = (0.2, 0.5),
        contrast_weight: float = 4.0,
        guard: float = 0.015,
        wide_lam: float = 0.0,
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        self.correlation = Ramp("correlation_weight", correlation_weight, correlation_ramp)
        self.contrast = Ramp("contrast_weight", contrast_weight, correlation_ramp)
        self.wide_lam = require_number("wide_lam", wide_lam)
        self.guard = require_number("guard", guard)
        self.evidence = 0.0  # that the unlabelled rows hold cases on which rules part
        if correlation_weight and self.n_probes < 2:
            raise RuleSplitError("correlation_weight needs at least 2 probes; or set it to 0")

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        """Equation 2, Σ_m BCE(z_m, y) + λ Σ_{a<b} cos²(∇ₓz_a, ∇ₓz_b), as a mean over rows."""
        box, unlabelled = self._sorted_probes(batch)
        points, parts = (
            torch.cat([batch.x, box, unlabelled]),
            [len(batch.x), len(box), len(unlabelled)],
        )
        if (
            self.wide and not self.lam.weight
        ):  # the gradients would cost much, and count for nothing
            z, cos2 = self(points), torch.zeros(len(points), device=self.device)
        else:
            z, gradients = self.with_gradients(points)
            cos2 = summed_cos2(gradients)
        z_rows, z_box, z_unlabelled = z.split(parts, dim=1)
        cos2_rows, cos2_box, cos2_unlabelled = cos2.split(parts)

        fit = self.label_loss(z_rows, batch.y)
        terms = {self.target.loss_name: fit, "penalty": cos2_rows.mean()}
        penalty = batch.lam * terms["penalty"]

        # The rest is our additions.
        done = self.progress(batch.step)
        trust = self._trust(z_unlabelled) if len(box) and len(unlabelled) else 1.0
        if len(points) > len(batch.x):
            terms["probe_penalty"] = (trust * cos2_box.sum() + cos2_unlabelled.sum()) / sum(
                parts[1:]
            )
            penalty = penalty + batch.lam * terms["probe_penalty"]
        if len(box):
            terms["correlation"] = summed_squared_correlation(self.target.expectation(z_box))
            penalty = penalty + trust * self.correlation(done) * terms["correlation"]
        terms["loss"] = fit + self._guarded(penalty, z_rows, done)
        return terms | self._contrasted(terms["loss"], z_rows, z_unlabelled, done, trust)

    def _contrasted(
        self, loss: Tensor, z_rows: Tensor, z: Tensor, done: float, trust: Tensor | float
    ) -> Terms:
        """The loss with a reward for disagreeing on unlabelled rows, and that reward's terms."""
        if not z.shape[1]:
            return {}
        p, weight = self.target.probabilities(z), self.contrast(done) * self.evidence
        if self.wide:
            return {"scarcity": (scarce := scarcity(p)), "loss": loss + weight * scarce}
        contrast = disagreement(p) - CHARGE * disagreement(self.target.probabilities(z_rows))
        # Evenness holds from the first step: once members have parted, they cannot swap sides.
        residual = loss + self.contrast.weight * (uneven := unevenness(p))
        terms = {"contrast": contrast, "unevenness": uneven, "residual": residual}
        # Few unlabelled rows on which rules part are easily learned by heart, so the box leads.
        return terms | {"loss": residual - weight * (1 - 0.75 * trust) * contrast}

    def adapt_to(self, data: RowsDataModule) -> None:
        super().adapt_to(data)
        if data.unlabelled is not None and data.classes and self.n_members > 1:
            low, high = EVIDENCE
            self.evidence = (min(max(data.conflict, low), high) - low) / 100 if self.wide else 1.0
            self.lam.weight *= self.wide_lam if self.wide and self.contrast.weight else 1

    def _sorted_probes(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Points on which rules should be uncorrelated, and rows on which they may disagree."""
        probes, none = batch.probes, batch.probes[:0]
        if not self.contrast.weight or (self.unlabelled is None and not self.wide):
            return probes, none
        # Among hundreds of features, the box holds nothing like a real row.
        count = 0 if self.wide else len(probes) // 2
        generator = torch.Generator(self.device).manual_seed((self.seed - batch.step) % 2**32)
        return self.box.sample(count, generator), probes if self.evidence else none

    @torch.no_grad()
    def _trust(self, z: Tensor) -> Tensor:
        """The box's weight. It falls to 0 as unlabelled rows show what independent rules would."""
        answers, members = self.target.predict(z), self.n_members
        apart = (answers[:, None] != answers).float().mean() * members / (members - 1)
        return (1 - apart / (1 - 1 / len(self.classes))).clamp(min=0)

    def _guarded(self, penalty: Tensor, z: Tensor, done: float) -> Tensor:
        """Members that disagree on labelled rows are giving up labels, so the penalty yields."""
        if not (self.guard and self.classes and self.training and GUARD(done)):
            return penalty
        answers = self.target.predict(z.detach())
        apart = (answers != answers[0]).any(0).float().mean()
        return penalty / (1 + (GUARD(done) / self.guard * apart).square())
