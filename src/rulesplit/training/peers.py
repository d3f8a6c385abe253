"""Other ways to make a diverse ensemble. In each, `lam` weights its own diversity term."""

from typing import Any

import torch
from torch import Tensor

from rulesplit.data.rows import RowsDataModule
from rulesplit.errors import RuleSplitError, require_number, require_share
from rulesplit.nn.independence import mean_mutual_information
from rulesplit.nn.members import twice_differentiable
from rulesplit.seeds import derive_seed
from rulesplit.training.ensemble import Ensemble
from rulesplit.training.step import Batch, Terms


class RandomRestarts(Ensemble):
    """Members differ only in their first weights. With one member, it is the normal model."""

    def __init__(self, lam: float = 0, probes: int = 0, **settings: Any) -> None:
        super().__init__(lam=lam, probes=probes, **settings)
        self.refuse_unused(lam=lam, probes=probes)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        fit = self.label_loss(self(batch.x), batch.y)
        return {"loss": fit, self.target.loss_name: fit}


class Bagging(RandomRestarts):
    """Each member counts a row as often as its own bootstrap sample holds it (Breiman 1996)."""

    counts: Tensor  # (M, N)

    def adapt_to(self, data: RowsDataModule) -> None:
        super().adapt_to(data)
        generator = torch.Generator().manual_seed(derive_seed(self.seed, "bootstrap"))
        rows = data.n_labelled
        samples = torch.randint(rows, (self.n_members, rows), generator=generator)
        counts = torch.stack([sample.bincount(minlength=rows) for sample in samples])
        self.register_buffer("counts", counts.float(), persistent=False)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        counts = self.counts[:, batch.rows % self.n_labelled]  # an endless loader counts on
        fit = (self.target.loss(self(batch.x), batch.y) * counts).mean(1).sum()
        return {"loss": fit, self.target.loss_name: fit}


class NegativeCorrelation(Ensemble):
    """Σ_m (p_m − y)² − λ Σ_m (p_m − p̄)² on the training rows (Liu and Yao 1999)."""

    def __init__(self, probes: int = 0, **settings: Any) -> None:
        super().__init__(probes=probes, **settings)
        self.refuse_unused(probes=probes)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        p = self.target.expectation(self(batch.x))
        centres = self.target.encode(batch.y), p.mean(0)
        error, spread = ((p - centre).square().mean(1).sum() for centre in centres)
        return {"loss": error - batch.lam * spread, "squared_error": error, "diversity": spread}


class DivDis(Ensemble):
    """Low mutual information between members on probes (Lee, Yao and Finn 2022).

    They are heads on one trunk, unless they are the user's own modules. `share_weight` weights
    the KL divergence of each head's class shares on the probes from those of the labels.
    """

    shares: Tensor

    def __init__(self, share_weight: float = 10.0, layout: str = "trunk", **settings: Any) -> None:
        super().__init__(layout=layout, **settings)
        self.share_weight = require_number("share_weight", share_weight)
        _require_probes(self)

    def adapt_to(self, data: RowsDataModule) -> None:
        super().adapt_to(data)
        shares = self.target.encode(torch.from_numpy(data.y)).mean(0)
        shares = shares if shares.ndim else torch.stack([1 - shares, shares])
        self.register_buffer("shares", shares, persistent=False)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        z = self(torch.cat([batch.x, batch.probes]))
        z_rows, z_probes = z.split([len(batch.x), len(batch.probes)], dim=1)
        fit = self.label_loss(z_rows, batch.y)
        p = self.target.probabilities(z_probes)
        information, shares = mean_mutual_information(p), p.mean(1) + 1e-6
        drift = (shares * (shares / self.shares).log()).sum()
        loss = fit + batch.lam * information + self.share_weight * drift
        return {"loss": loss, "cross_entropy": fit, "diversity": information, "shares": drift}


class InTurn(Ensemble):
    """A method whose members train one after another, each for `steps` steps.

    Its `training_step` trains the member `batch.turn`, through `self.members.one`.
    """

    def __init__(self, **settings: Any) -> None:
        # Separate tensors, so that Adam's momentum cannot move a member after its turn.
        settings["layout"] = "separate"
        super().__init__(**settings)

    @property
    def total_steps(self) -> int:
        return self.steps * self.n_members


class DBat(InTurn):
    """Each member learns to disagree with the earlier ones on probes (Pagliardini et al. 2022).

    With q an earlier member's probability of its likeliest class, and p this member's probability
    of that class, the term is −ln(p(1 − q) + q(1 − p)), as a mean over probes and earlier members.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        _require_probes(self)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        turn = batch.turn
        probes = self.inputs(batch.probes if turn else batch.probes[:0])
        z = self.members.one(turn, torch.cat([self.inputs(batch.x), probes]))[None]
        z_rows, z_probes = z.split([len(batch.x), len(probes)], dim=1)
        fit = self.label_loss(z_rows, batch.y)
        if not turn:
            return {"loss": fit, "cross_entropy": fit}
        with torch.no_grad():
            earlier = torch.stack([self.members.one(i, probes) for i in range(turn)])
            q, likeliest = self.target.probabilities(earlier).max(2, keepdim=True)
        p = self.target.probabilities(z_probes).expand(turn, -1, -1).gather(2, likeliest)
        agreement = -(p * (1 - q) + q * (1 - p) + 1e-7).log().mean()
        return {"loss": fit + batch.lam * agreement, "cross_entropy": fit, "diversity": agreement}


class AnotherExplanation(InTurn):
    """Find another explanation (Ross, Hughes and Doshi-Velez 2017).

    On each labelled row, an earlier member marks the columns along which its gradient is at least
    `cutoff` times its largest. The member in training pays for its squared gradient along those.
    The gradient is that of Σ_k ln p_k, as in their paper.
    """

    def __init__(self, cutoff: float = 0.67, probes: int = 0, **settings: Any) -> None:
        super().__init__(probes=probes, **settings)
        self.cutoff = require_share("cutoff", cutoff)
        self.refuse_unused(probes=probes)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        turn, x = batch.turn, self.inputs(batch.x).detach().requires_grad_()

        def explain(member: int) -> tuple[Tensor, Tensor]:
            with twice_differentiable():
                z = self.members.one(member, x)[None]
            total = self.target.log_probabilities(z).sum()
            return z, torch.autograd.grad(total, x, create_graph=member == turn)[0].flatten(1)

        marked = torch.zeros_like(x.flatten(1), dtype=torch.bool)
        for earlier in range(turn):
            sizes = explain(earlier)[1].abs()
            marked |= sizes >= self.cutoff * sizes.amax(1, keepdim=True)
        z, gradient = explain(turn)
        fit, reuse = self.label_loss(z, batch.y), (gradient * marked).square().sum(1).mean()
        return {"loss": fit + batch.lam * reuse, "cross_entropy": fit, "diversity": reuse}


def _require_probes(method: Ensemble) -> None:
    if not method.n_probes:
        raise RuleSplitError(f"{type(method).__name__} needs probes")
