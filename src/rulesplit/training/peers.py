"""Other ways to make a diverse ensemble. They share our members, scaling, schedule and scoring.

In each, `lam` weights the method's own diversity term.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rulesplit.data.modules import Batch, RowsDataModule
from rulesplit.errors import RuleSplitError
from rulesplit.nn.independence import mean_mutual_information
from rulesplit.nn.members import Members, ModuleMembers, SharedTrunk
from rulesplit.seeds import derive_seed
from rulesplit.training.ensemble import Ensemble, Loss, MemberFactory
from rulesplit.training.recipe import Recipe


class RandomRestarts(Ensemble):
    """Members differ only in their first weights."""

    def loss(self, x: Tensor, y: Tensor, probes: Tensor, lam: float, weight: float) -> Loss:
        z = self(x)
        fit = _cross_entropy(z, y).mean(1).sum()
        return Loss(fit, {"cross_entropy": fit})


class Bagging(RandomRestarts):
    """Each member counts a row as often as its own bootstrap sample holds it (Breiman 1996)."""

    counts: Tensor  # (M, N)

    def adapt_to(self, data: RowsDataModule) -> None:
        super().adapt_to(data)
        generator = torch.Generator().manual_seed(derive_seed(self.seed, "bootstrap"))
        rows = len(data.x)
        samples = torch.randint(rows, (self.recipe.n_members, rows), generator=generator)
        counts = torch.stack([sample.bincount(minlength=rows) for sample in samples])
        self.register_buffer("counts", counts.float(), persistent=False)

    def step_loss(self, batch: Batch, step: int) -> Loss:
        x, y, rows = batch
        z = self(x)
        fit = (_cross_entropy(z, y) * self.counts[:, rows]).mean(1).sum()
        return Loss(fit, {"cross_entropy": fit})


class NegativeCorrelation(Ensemble):
    """Σ_m (p_m − y)² − λ Σ_m (p_m − p̄)² on the training rows (Liu and Yao 1999)."""

    def loss(self, x: Tensor, y: Tensor, probes: Tensor, lam: float, weight: float) -> Loss:
        z = self(x)
        p = z.sigmoid()
        error, spread = ((p - centre).square().mean(1).sum() for centre in (y, p.mean(0)))
        return Loss(error - lam * spread, {"squared_error": error, "diversity": spread})


class DivDis(Ensemble):
    """Heads on one trunk, with low mutual information on probes (Lee, Yao and Finn 2022)."""

    def make_members(self, generator: torch.Generator, member: MemberFactory | None) -> Members:
        if member is not None:
            raise RuleSplitError("divdis shares one trunk, so it cannot use your own member")
        recipe = self.recipe
        shape = recipe.n_members, self.n_features, recipe.width
        trunk = SharedTrunk(*shape, recipe.activation, generator)
        if recipe.start == "columns":
            trunk.start_on_columns(generator)
        return trunk

    def loss(self, x: Tensor, y: Tensor, probes: Tensor, lam: float, weight: float) -> Loss:
        z, z_probes = self(torch.cat([x, probes])).split([len(x), len(probes)], dim=1)
        fit = _cross_entropy(z, y).mean(1).sum()
        information = mean_mutual_information(z_probes.sigmoid())
        return Loss(fit + lam * information, {"cross_entropy": fit, "diversity": information})


class DBat(Ensemble):
    """Members train in turn, each to disagree with earlier ones on probes.

    From Pagliardini et al. (2022). Every turn has `steps` steps and the whole schedule.
    """

    members: ModuleMembers

    @property
    def total_steps(self) -> int:
        return self.recipe.steps * self.recipe.n_members

    def make_members(self, generator: torch.Generator, member: MemberFactory | None) -> Members:
        # Separate tensors, so that Adam's momentum cannot move a member after its turn.
        return ModuleMembers(
            member() if member else nn.Sequential(self.stacked(1, generator), nn.Flatten(0))
            for _ in range(self.recipe.n_members)
        )

    def step_loss(self, batch: Batch, step: int) -> Loss:
        turn, step_of_turn = divmod(step, self.recipe.steps)
        probes = self.probes(self.recipe.probes if turn else 0, self.seed + step)
        return self._turn(turn, *batch[:2], probes, self.recipe.weights(step_of_turn)[0])

    def loss(self, x: Tensor, y: Tensor, probes: Tensor, lam: float, weight: float) -> Loss:
        turns = [self._turn(turn, x, y, probes, lam) for turn in range(self.recipe.n_members)]
        return Loss(torch.stack([turn.total for turn in turns]).sum(), {})

    def _turn(self, turn: int, x: Tensor, y: Tensor, probes: Tensor, lam: float) -> Loss:
        """Cross-entropy − λ·ln(p_i(1 − p) + p(1 − p_i)), as a mean over probes and earlier i."""
        inputs = self.box(torch.cat([x, probes])).to(self.dtype)
        z, z_probes = self.members.each[turn](inputs).flatten().split([len(x), len(probes)])
        fit = _cross_entropy(z, y).mean()
        if not turn:
            return Loss(fit, {"cross_entropy": fit})
        with torch.no_grad():
            earlier = [other(inputs[len(x) :]).flatten() for other in self.members.each[:turn]]
        a, b = torch.stack(earlier), z_probes
        agreement = (
            F.softplus(a) + F.softplus(b) - torch.logaddexp(a, b)
        ).mean()  # the same, stably
        return Loss(fit + lam * agreement, {"cross_entropy": fit, "diversity": agreement})


CLASSES: dict[str, type[Ensemble]] = {
    "local_independence": Ensemble,
    "restarts": RandomRestarts,
    "bagging": Bagging,
    "ncl": NegativeCorrelation,
    "divdis": DivDis,
    "dbat": DBat,
}


def make_ensemble(
    recipe: Recipe, n_features: int, seed: int = 0, member: MemberFactory | None = None
) -> Ensemble:
    """An untrained ensemble of the recipe's method."""
    return CLASSES[recipe.method](recipe, n_features, seed, member)


def _cross_entropy(z: Tensor, y: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(z, y.expand_as(z), reduction="none")
