"""Local independence training (Ross, Pan and Doshi-Velez 2018, arXiv 1806.08716)."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from rulesplit.data.rows import RowsDataModule
from rulesplit.errors import RuleSplitError, require_number
from rulesplit.nn.contrast import disagreement, scarcity, uneven_pairs, uneven_shares
from rulesplit.nn.independence import summed_cos2, summed_squared_correlation
from rulesplit.training.ensemble import Batch, Ensemble, Ramp, Terms
from rulesplit.training.wide import Conflict

CHARGE = 0.9  # for disagreeing on a labelled row, as a share of the reward on an unlabelled one
GUARD = Ramp("guard", 1, (0.5, 0.8))  # before this, members must be free to part
PARTED = Ramp("parted", 1, (0.25, 0.4))  # after this, rules may have any class shares in the box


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
        evidence: that rules conflict on wide rows, in standard deviations. By default it is
            measured on the data.
    """

    def __init__(
        self,
        correlation_weight: float = 3.0,
        correlation_ramp: Sequence[float] = (0.2, 0.5),
        contrast_weight: float = 4.0,
        guard: float = 0.015,
        evidence: float | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        self.correlation = Ramp("correlation_weight", correlation_weight, correlation_ramp)
        self.contrast = Ramp("contrast_weight", contrast_weight, correlation_ramp)
        self.guard = require_number("guard", guard)
        self.evidence = None if evidence is None else require_number("evidence", evidence)
        self.contrasts = bool(self.contrast.weight and self.classes and self.n_members > 1)
        self.conflict: Conflict | None = None  # only wide rows with unlabelled ones have it
        if correlation_weight and self.n_probes < 2:
            raise RuleSplitError("correlation_weight needs at least 2 probes; or set it to 0")

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        """Equation 2, Σ_m BCE(z_m, y) + λ Σ_{a<b} cos²(∇ₓz_a, ∇ₓz_b), as a mean over rows."""
        if self.conflict:
            return self._wide_step(batch, self.conflict.push(self))
        box, unlabelled = self._sorted_probes(batch)
        parts = [len(batch.x), len(box), len(unlabelled)]
        z, gradients = self.with_gradients(torch.cat([batch.x, box, unlabelled]))
        z_rows, z_box, z_unlabelled = z.split(parts, dim=1)
        cos2_rows, cos2_box, cos2_unlabelled = summed_cos2(gradients).split(parts)

        fit = self.label_loss(z_rows, batch.y)
        terms = {self.target.loss_name: fit, "penalty": cos2_rows.mean()}
        penalty = batch.lam * terms["penalty"]

        # The rest is our additions.
        done = self.progress(batch.step)
        trust = self._trust(z_unlabelled) if len(unlabelled) else 1.0
        if probes := sum(parts[1:]):
            terms["probe_penalty"] = (trust * cos2_box.sum() + cos2_unlabelled.sum()) / probes
            penalty = penalty + batch.lam * terms["probe_penalty"]
        if len(box):
            terms["correlation"] = summed_squared_correlation(self.target.expectation(z_box))
            penalty = penalty + trust * self.correlation(done) * terms["correlation"]
            if self.contrasts and batch.lam and PARTED(done) < 1:
                even = uneven_shares(self.target.probabilities(z_box))
                penalty = penalty + (1 - PARTED(done)) * even
        terms["loss"] = fit + self._guarded(penalty, z_rows, done)
        if len(unlabelled):
            terms |= self._contrasted(terms["loss"], z_rows, z_unlabelled, done, trust)
        return terms

    def _contrasted(
        self, loss: Tensor, z_rows: Tensor, z: Tensor, done: float, trust: Tensor | float
    ) -> Terms:
        """The loss with a reward for disagreeing on unlabelled rows, and that reward's terms."""
        p, labelled = self.target.probabilities(z), self.target.probabilities(z_rows)
        contrast = disagreement(p) - CHARGE * disagreement(labelled)
        # Evenness holds from the first step: once members have parted, they cannot swap sides.
        uneven = uneven_shares(p, labelled) + uneven_pairs(p)
        residual = loss + self.contrast.weight * uneven
        terms = {"contrast": contrast, "unevenness": uneven, "residual": residual}
        # Few unlabelled rows on which rules part are easily learned by heart, so the box leads.
        return terms | {"loss": residual - self.contrast(done) * (1 - 0.75 * trust) * contrast}

    def _wide_step(self, batch: Batch, push: float) -> Terms:
        """The labels, and a gentle push that finds the directions in which the rules differ."""
        z = self(torch.cat([batch.x, batch.probes]))
        z_rows, z_unlabelled = z.split([len(batch.x), len(batch.probes)], dim=1)
        loss = fit = self.label_loss(z_rows, batch.y)
        terms = {self.target.loss_name: fit}
        if push:
            terms["scarcity"] = scarcity(self.target.probabilities(z_unlabelled))
            loss = loss + push * self.contrast(self.progress(batch.step)) * terms["scarcity"]
        return terms | {"loss": loss}

    def adapt_to(self, data: RowsDataModule) -> None:
        super().adapt_to(data)
        if self.wide and self.contrasts and self.n_probes and data.unlabelled is not None:
            self.conflict = Conflict(data.conflict if self.evidence is None else self.evidence)

    def finish(self, data: RowsDataModule) -> dict[str, float]:
        return self.conflict.unmix(self, data) if self.conflict else {}

    def validation_step(self, batch: tuple[Tensor, dict[str, Tensor]], batch_idx: int) -> None:
        """Scores are those of the members as they would be if training ended here."""
        data = getattr(self.trainer, "datamodule", None)
        if not (self.conflict and isinstance(data, RowsDataModule)):
            return super().validation_step(batch, batch_idx)
        weights = deepcopy(self.members.state_dict())
        self.finish(data)
        super().validation_step(batch, batch_idx)
        self.members.load_state_dict(weights)
        return None

    def _sorted_probes(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Points on which rules should be uncorrelated, and rows on which they may disagree."""
        probes, none = batch.probes, batch.probes[:0]
        if self.contrast.weight and self.wide:  # there the box holds nothing like a real row
            return none, none
        if not self.contrast.weight or self.unlabelled is None:
            return probes, none
        generator = torch.Generator(self.device).manual_seed((self.seed - batch.step) % 2**32)
        return self.box.sample(len(probes) // 2, generator), probes if self.contrasts else none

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
