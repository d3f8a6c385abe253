"""Local independence training (Ross, Pan and Doshi-Velez 2018, arXiv 1806.08716), and ours."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rulesplit.data.rows import RowsDataModule
from rulesplit.encoders.relevance import concentration
from rulesplit.errors import RuleSplitError, require_number, require_share
from rulesplit.nn.independence import (
    disagreement,
    scarcity,
    summed_cos2,
    summed_gradient_norms,
    summed_squared_correlation,
    unevenness,
)
from rulesplit.nn.members import StackedLinear
from rulesplit.training.conflict import CONVINCING, conflict_evidence
from rulesplit.training.ensemble import Ensemble
from rulesplit.training.step import Batch, Ramp, Terms
from rulesplit.training.unmixing import unmix

SPARSITY_RAMP = 0.4, 0.7  # any earlier, members drop columns whose rules they have yet to find
EVENNESS = (0.1, 0.11, 0.25, 0.4), (0, 1 / 3, 1 / 3, 0)  # only at first: rules need not be even
POLISH = Ramp("polish", 1, (0.1, 0.4))  # of the logarithm and of resting, once the labels fit
LOG_SHARE, ORTHOGONAL = 0.03, 1e-5  # the weight of ln(1 + cos² / ORTHOGONAL), as a share of λ
GUARD = Ramp("guard", 1, (0.5, 0.8))  # before this, members must be free to part
GENTLE = 0.25  # the share of scarcity that is left where the box or unmixing parts the members
UNMIXED_ROWS = 10_000
SHAPING = "log_penalty", "unevenness", "sparsity"
BOX_TERMS = "penalty", "probe_penalty", "correlation", *SHAPING


class OrthogonalGradients(Ensemble):
    """The paper's method: members that fit the labels, with orthogonal input gradients."""

    def __init__(self, probes: int = 0, **settings: Any) -> None:
        super().__init__(probes=probes, **settings)
        self.refuse_unused(probes=probes)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        """Equation 2, Σ_m CE(z_m, y) + λ Σ_{a<b} cos²(∇ₓz_a, ∇ₓz_b), as a mean over rows."""
        z, gradients = self.with_gradients(batch.x)
        fit = self.label_loss(z, batch.y)
        penalty = summed_cos2(gradients).mean()
        return {"loss": fit + batch.lam * penalty, self.target.loss_name: fit, "penalty": penalty}


class LocalIndependence(Ensemble):
    """Our method: Equation 2, with terms that part the members away from the labelled rows.

    Members part in the box that the rows fill, as far as it stands for the real domain, and
    otherwise on unlabelled rows. With b the box's weight and e the `excess` disagreement there:

        loss = CE + b · (λ (cos² + ln cos²) + unevenness + (1 − e) correlation + sparsity) / guard
                  + (1 − b + b e² (1 − ¾ / guard)) scarcity + (1 − b) z²

    A member that gets its whole batch right has no gradient from the CE. docs/method.md explains
    each term, and docs/results.md measures what it adds.

    Args:
        correlation_weight: of the squared correlation between members on points of the box. A
            third of it weighs their `unevenness` early in training.
        correlation_ramp: the fractions of training between which that weight rises.
        sparsity_weight: of a group lasso on the gradients, so that useless columns cannot buy
            independence.
        scarcity_weight: of the reward for confident disagreement on unlabelled rows.
        scarcity_ramp: the fractions of training between which that weight rises.
        logit_weight: of the squared outputs, so that no member saturates on the easiest rule.
        guard: the share of labelled rows on which members may disagree before the terms in the
            box are halved. With 0 they never are.
        box_weight: b, from 0 to 1, if there are unlabelled rows; without them it is 1. By default
            it is 0 for an encoder's features, and else the `concentration` of the label's signal.
        unmixing: how far linear heads are unmixed after training, from 0 to 1. By default it
            follows the evidence that the unlabelled rows hold any conflict.
    """

    def __init__(
        self,
        correlation_weight: float = 3.0,
        correlation_ramp: Sequence[float] = (0.2, 0.5),
        sparsity_weight: float = 0.1,
        scarcity_weight: float = 0.2,
        scarcity_ramp: Sequence[float] = (0, 0),
        logit_weight: float = 0.005,
        guard: float = 0.015,
        box_weight: float | None = None,
        unmixing: float | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        self.correlation = Ramp("correlation_weight", correlation_weight, correlation_ramp)
        self.sparsity = Ramp("sparsity_weight", sparsity_weight, SPARSITY_RAMP)
        self.push = Ramp("scarcity_weight", scarcity_weight, scarcity_ramp)
        self.logit_weight = require_number("logit_weight", logit_weight)
        self.guard = require_number("guard", guard)
        self.box_weight = 1.0 if box_weight is None else require_share("box_weight", box_weight)
        self.unmixing = None if unmixing is None else require_share("unmixing", unmixing)
        self._weigh_box, self._pushes, self._polish = box_weight is None, False, 0.0
        if correlation_weight and self.n_probes < 2:
            raise RuleSplitError("correlation_weight needs at least 2 probes; or set it to 0")

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        b, weight = self.box_weight, batch.extras
        z, terms = self._terms_in_the_box(batch) if b else (self(batch.x), {})
        z_unlabelled = self(batch.probes) if self._pushes else None
        e = 0.0 if z_unlabelled is None else self._excess(z, z_unlabelled)
        guard = self._guard(z, weight["guard"]) if "guard" in weight else 1.0
        pulled = self._resting(z, batch.y, b * weight["rest"]) if "rest" in weight else z

        loss = residual = terms[self.target.loss_name] = self.label_loss(pulled, batch.y)
        if b:
            local = batch.lam * (terms["penalty"] + terms["probe_penalty"])
            overall = weight["correlation"] * terms["correlation"]
            shaping = sum(weight[name] * terms[name] for name in SHAPING if name in weight)
            loss = loss + b * (local + (1 - e) * overall + shaping) / guard
            residual = residual + b * (local + overall)
        if z_unlabelled is not None:
            terms["scarcity"] = scarcity(self.target.probabilities(z_unlabelled))
            terms["logits"] = self.n_members * torch.cat([z, z_unlabelled], 1).square().mean()
            need = 1 - b + b * e**2 * (1 - (1 - GENTLE) / guard)
            loss = loss + need * weight["scarcity"] * terms["scarcity"]
            loss = loss + (1 - b) * self.logit_weight * terms["logits"]
        return terms | {"loss": loss, "residual": residual}

    def extras(self, step: int, probes: int) -> dict[str, Any]:
        """Points of the box, and the terms' weights at this step. Those that are off are absent."""
        done = self.progress(step)
        extras: dict[str, Any] = {"scarcity": self.push(done)}
        if not self.box_weight:
            return extras
        generator = torch.Generator(self.device).manual_seed((self.seed - step) % 2**32)
        extras |= {"points": self.box.sample(probes, generator)}
        extras |= {"correlation": self.correlation(done)}
        at_times = {"sparsity": self.sparsity(done)}
        if self.classes and probes:
            at_times["unevenness"] = self.correlation.weight * float(np.interp(done, *EVENNESS))
        if self.training:  # these steer the optimiser, and take no part in comparing attempts
            at_times["log_penalty"] = self._polish * POLISH(done) * LOG_SHARE * self.lam.weight
        if self.training and self.classes:
            at_times["rest"] = self._polish * POLISH(done)
            at_times["guard"] = self.guard and GUARD(done) / self.guard
        return extras | {name: weight for name, weight in at_times.items() if weight}

    def _terms_in_the_box(self, batch: Batch) -> tuple[Tensor, Terms]:
        """The outputs on the labelled rows, and the unweighted terms on those and on box points."""
        rows, points = len(batch.x), batch.extras["points"]
        z, gradients = self.with_gradients(torch.cat([batch.x.flatten(1), points]))
        cos2 = summed_cos2(gradients)
        terms = dict.fromkeys(BOX_TERMS, z.new_zeros(())) | {"penalty": cos2[:rows].mean()}
        if len(points):
            terms["probe_penalty"] = cos2[rows:].mean()
            terms["correlation"] = summed_squared_correlation(self.target.expectation(z[:, rows:]))
        if "log_penalty" in batch.extras:
            terms["log_penalty"] = (cos2 / ORTHOGONAL).log1p().mean()
        if "unevenness" in batch.extras:
            terms["unevenness"] = unevenness(self.target.probabilities(z[:, rows:]))
        if "sparsity" in batch.extras:
            terms["sparsity"] = summed_gradient_norms(gradients)
        return z[:, :rows], terms

    def _resting(self, z: Tensor, y: Tensor, share: float) -> Tensor:
        """The same outputs, less this share of the gradient for members that get every row right.

        Cross-entropy would push their boundaries on, away from the rows. But the rows end where
        the rules begin to disagree, so a true boundary runs along their edge.
        """
        resting = share * (self.target.predict(z) == y).all(1).to(z.dtype)
        return z.lerp(z.detach(), resting.view(-1, *[1] * (z.ndim - 1)))

    @torch.no_grad()
    def _excess(self, z: Tensor, z_unlabelled: Tensor) -> Tensor:
        """Disagreement on unlabelled rows beyond that on labelled ones: 1 if independent."""
        here, there = (
            disagreement(self.target.predict(each), z.dtype) for each in (z, z_unlabelled)
        )
        return ((there - here) / (1 - 1 / len(self.classes))).clamp(0, 1)

    @torch.no_grad()
    def _guard(self, z: Tensor, weight: float) -> Tensor:
        """A divisor that grows as members disagree on labelled rows, and so give up labels."""
        answers = self.target.predict(z)
        apart = (answers != answers[0]).any(0).to(z.dtype).mean()
        return 1 + (weight * apart).square()

    def adapt_to(self, data: RowsDataModule) -> None:
        super().adapt_to(data)
        can_part = self.classes and self.n_members > 1 and self.n_probes and self.push.weight
        self._pushes = bool(can_part) and data.unlabelled is not None
        # Among pixels or features the rows fill no box, and a boundary needs its margin.
        self._polish = 0.0 if self.wide or self.tuned else concentration(data.relevance)
        if not self._pushes:
            self.box_weight = 1.0
        elif self._weigh_box:
            self.box_weight = self._polish
        self.decay_share = max(self.decay_share, 1 - self.box_weight)
        if self._unmixes:
            self.push.weight *= GENTLE
        if self._unmixes and self.unmixing is None:
            assert data.unlabelled is not None
            evidence = conflict_evidence(data.x, data.y, data.unlabelled, self.seed)
            self.unmixing = float(np.clip(evidence / CONVINCING, 0, 1))

    @property
    def _unmixes(self) -> bool:
        return self._pushes and isinstance(self.members, StackedLinear)

    @torch.no_grad()
    def doubt(self, batch: Batch) -> float:
        """A penalty for members that look like the AND and the OR of two rules.

        Such a pair is both correlated and uneven in its class shares. True rules are seldom both.
        """
        points = batch.extras.get("points", ())
        if not (self.classes and self.n_members > 1 and len(points)):
            return 0.0
        z = self(points)
        correlation = summed_squared_correlation(self.target.expectation(z))
        both = correlation * unevenness(self.target.probabilities(z))
        return self.box_weight * 4 * self.correlation.weight * float(both)

    def finish(self, data: RowsDataModule) -> dict[str, float]:
        """Unmix linear heads, and record how far, with the box's weight."""
        seen = {"box_weight": self.box_weight}
        if self._unmixes and self.unmixing is not None:
            assert data.unlabelled is not None
            assert isinstance(self.members, StackedLinear)
            some = np.random.default_rng(0).permutation(len(data.unlabelled))[:UNMIXED_ROWS]
            z, pool = (np.atleast_3d(self.log_odds(x)) for x in (data.x, data.unlabelled[some]))
            unmix(z, data.y, pool).apply_to(self.members, self.unmixing)
            seen["unmixing"] = self.unmixing
        return seen

    def on_validation_start(self) -> None:
        """Validate the members as they would be if training ended here, and so unmixed."""
        super().on_validation_start()
        self._mixed, data = None, getattr(self.trainer, "datamodule", None)
        if self._unmixes and isinstance(data, RowsDataModule):
            self._mixed = deepcopy(self.members.state_dict())
            self.finish(data)

    def on_validation_end(self) -> None:
        if self._mixed:
            self.members.load_state_dict(self._mixed)
