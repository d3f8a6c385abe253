"""Local independence training (Ross, Pan and Doshi-Velez 2018, arXiv 1806.08716)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.nn import functional as F

from rulesplit.data.modules import Batch, RowsDataModule, ScoredBatch
from rulesplit.data.problems import Floats
from rulesplit.errors import RuleSplitError
from rulesplit.nn.independence import (
    local_mutual_information,
    mean_over_pairs,
    squared_cosines,
    summed_cos2,
    summed_squared_correlation,
)
from rulesplit.nn.members import Members, ModuleMembers, StackedMLP
from rulesplit.nn.scaling import Box
from rulesplit.seeds import derive_seed
from rulesplit.training.recipe import Recipe
from rulesplit.training.watched import WatchedModule

CHUNK = 1024  # rows scored at a time, which bounds memory

MemberFactory = Callable[[], nn.Module]


def member_names(count: int) -> list[str]:
    """The keys under which members are logged and scored."""
    return [f"member_{i + 1}" for i in range(count)]


class Loss(NamedTuple):
    """A loss, its unweighted terms, and any results that logging can use again."""

    total: Tensor
    terms: dict[str, Tensor]
    log_odds: Tensor | None = None  # (M, B)
    gradients: Tensor | None = None  # (M, B + probes, D)


class Ensemble(WatchedModule):
    """M classifiers that each fit the labels, with input gradients pushed to be orthogonal.

    Rows go in with their own units. Members are stacked networks, unless `member` makes
    modules of another kind. Call `adapt_to` before training.
    """

    spread: Tensor | None
    unlabelled: Tensor | None
    remedy = "a lower learning_rate or lam"
    weight_decay = 0.0

    def __init__(
        self,
        recipe: Recipe,
        n_features: int,
        seed: int = 0,
        member: MemberFactory | None = None,
    ) -> None:
        super().__init__()
        self.recipe, self.n_features, self.seed = recipe, n_features, seed
        self.box = Box(n_features, recipe.rescale)
        self.custom_member = member is not None
        generator = torch.Generator().manual_seed(derive_seed(seed, "weights"))
        self.members = self.make_members(generator, member)
        by_spread = recipe.gradient_weights == "spread"
        self.register_buffer("spread", torch.ones(n_features) if by_spread else None)
        self.register_buffer("unlabelled", None, persistent=False)

    @property
    def total_steps(self) -> int:
        return self.recipe.steps

    def make_members(self, generator: torch.Generator, member: MemberFactory | None) -> Members:
        if member is None:
            return self.stacked(self.recipe.n_members, generator)
        return ModuleMembers(member() for _ in range(self.recipe.n_members))

    def stacked(self, count: int, generator: torch.Generator) -> StackedMLP:
        """`count` of the recipe's networks."""
        recipe = self.recipe
        shape = count, self.n_features, recipe.width
        networks = StackedMLP(*shape, recipe.activation, generator, recipe.logits)
        if recipe.start == "columns":
            networks.start_on_columns(generator)
        return networks

    def adapt_to(self, data: RowsDataModule) -> None:
        """Take from the data the box, each column's spread, and any unlabelled rows."""
        self.box.fit(data.x, data.slack)
        if self.spread is not None:
            self.spread.copy_(self.box.spread(data.x))
        self.unlabelled = None if data.unlabelled is None else torch.from_numpy(data.unlabelled)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        """Equation 2, Σ_m BCE(z_m, y) + λ Σ_{a<b} cos²(∇ₓz_a, ∇ₓz_b), as a mean over rows."""
        loss = self.step_loss(batch, self.global_step)
        if self.time_to_log(loss.total):
            self._log_step(loss, *batch[:2])
        return loss.total

    def step_loss(self, batch: Batch, step: int) -> Loss:
        """`loss` with this step's probes and weights."""
        x, y, _ = batch
        probes = self.probes(self.recipe.probes, self.seed + step)
        return self.loss(x, y, probes, *self.recipe.weights(step))

    def loss(self, x: Tensor, y: Tensor, probes: Tensor, lam: float, weight: float) -> Loss:
        """The paper's loss on labelled rows; with `probes`, our two terms on those points too."""
        parts = [len(x), len(probes)]
        z, gradients = self._with_gradients(torch.cat([x, probes]))  # (M, B), (M, B, D)
        z_rows, z_probes = z.split(parts, dim=1)
        cos2_rows, cos2_probes = summed_cos2(gradients).split(parts)

        fit = F.binary_cross_entropy_with_logits(z_rows, y.expand_as(z_rows)) * len(z)
        terms = {"cross_entropy": fit, "penalty": cos2_rows.mean()}
        total = fit + lam * terms["penalty"]

        if len(probes):
            terms["probe_penalty"] = cos2_probes.mean()
            terms["correlation"] = summed_squared_correlation(z_probes.sigmoid())
            total = total + lam * terms["probe_penalty"] + weight * terms["correlation"]
        return Loss(total, terms, z_rows, gradients)

    def probes(self, count: int, seed: int) -> Tensor:
        """Points away from the labelled rows: unlabelled rows if there are any, or of the box."""
        generator = torch.Generator(self.device).manual_seed(seed % 2**32)
        if self.unlabelled is None:
            return self.box.sample(count, generator)
        rows = torch.randint(len(self.unlabelled), [count], generator=generator, device=self.device)
        return self.unlabelled[rows]

    def validation_step(self, batch: ScoredBatch, batch_idx: int) -> None:
        """Log each member's accuracy on each true rule. Nothing in training reads these."""
        x, labels = batch
        predicted = torch.cat([self(rows) > 0 for rows in x.split(CHUNK)], dim=1)  # (M, N)
        for member, row in zip(member_names(len(predicted)), predicted, strict=True):
            for rule, truth in labels.items():
                accuracy = (row == truth).float().mean()
                self.log(f"rule_accuracy/{member}/{rule}", accuracy, batch_size=len(x))

    def configure_optimizers(self) -> OptimizerLRScheduler:
        rate, decay = self.recipe.learning_rate, self.weight_decay
        adam = torch.optim.Adam(self.parameters(), rate, weight_decay=decay, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(adam, self.recipe.rate_factor)
        return {"optimizer": adam, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def forward(self, x: Tensor) -> Tensor:
        """Rows (B, D) -> each member's log-odds (M, B)."""
        log_odds: Tensor = self.members(self.box(x).to(self.dtype))
        return log_odds

    def log_odds(self, x: Floats) -> NDArray[np.float64]:
        """Each member's log-odds (N, M), for any number of rows."""
        return self._score(x, lambda rows: self(rows).transpose(0, -1))

    def pairwise_cos2(self, x: Floats, as_information: bool = False) -> NDArray[np.float64]:
        """The mean over pairs of cos², or of Equation 1's nats, at each row (N,)."""

        def measure(rows: Tensor) -> Tensor:
            cos2 = squared_cosines(self._with_gradients(rows)[1])
            return mean_over_pairs(local_mutual_information(cos2) if as_information else cos2)

        return self._score(x, measure)

    @torch.no_grad()
    def objective(self, x: Tensor, y: Tensor, probes: Tensor) -> float:
        """The training loss at full weights, divided by M. Restarts are compared by it."""
        loss = self.loss(x, y, probes, self.recipe.lam, self.recipe.correlation_weight).total
        self.require_finite(loss, self.recipe.steps)
        return float(loss) / self.recipe.n_members

    def _with_gradients(self, x: Tensor) -> tuple[Tensor, Tensor]:
        z, gradients = self.members.with_gradients(self.box(x).to(self.dtype))
        if self.recipe.gradient_weights == "equal":
            return z, gradients
        # A gradient along a constant column costs nothing, and would buy orthogonality for free.
        return z, gradients * (self.box.varies if self.spread is None else self.spread)

    @torch.no_grad()
    def _score(self, x: Floats, function: Callable[[Tensor], Tensor]) -> NDArray[np.float64]:
        x = np.require(x, np.float64, ["C", "W"])
        if x.shape[1:] != (self.n_features,):
            raise RuleSplitError(f"expected rows of {self.n_features} columns, got shape {x.shape}")
        chunks = torch.from_numpy(x).split(CHUNK)
        return torch.cat([function(rows.to(self.device)).cpu() for rows in chunks]).double().numpy()

    @torch.no_grad()
    def _log_step(self, loss: Loss, x: Tensor, y: Tensor) -> None:
        z, gradients = loss.log_odds, loss.gradients
        if z is None or gradients is None:
            z, gradients = self._with_gradients(x)
        cos2 = squared_cosines(gradients[:, : len(y)])
        accuracy = ((z > 0) == y).float().mean(1)
        values: dict[str, Tensor | float] = {
            "loss": loss.total,
            **loss.terms,
            "lam": self.recipe.weights(self.global_step % self.recipe.steps)[0],
            "cos2": mean_over_pairs(cos2).mean(),
            "local_mi": mean_over_pairs(local_mutual_information(cos2)).mean(),
        }
        for member, value in zip(member_names(len(accuracy)), accuracy, strict=True):
            values[f"accuracy/{member}"] = value
        self.log_dict({f"train/{name}": value for name, value in values.items()})
