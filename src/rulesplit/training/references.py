"""Two references that are given true labels of the unlabelled rows, which no method gets."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rulesplit.arrays import Floats, Ints
from rulesplit.data.rows import RowsDataModule
from rulesplit.errors import RuleSplitError, require_count
from rulesplit.training.ensemble import Batch, Ensemble, Terms
from rulesplit.training.peers import RandomRestarts


class Ceiling(RandomRestarts):
    """Each member is trained on its own rule's true labels for all of the unlabelled rows.

    At a mix rate of one half those are unconfounded, so this shows the most that the inputs allow.
    """

    pool_y: Tensor  # (rules, rows)

    def adapt_to(self, data: RowsDataModule) -> None:
        super().adapt_to(data)
        pool, known = _labelled_pool(self, data)
        self.register_buffer("pool_y", torch.tensor(known.T), persistent=False)
        self.n_labelled = len(pool)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        assert self.unlabelled is not None
        generator = torch.Generator(self.device).manual_seed((self.seed + batch.step) % 2**32)
        rows = torch.randint(self.n_labelled, [512], generator=generator, device=self.device)
        each = zip(self(self.unlabelled[rows]), self.pool_y[:, rows], strict=True)
        fit = torch.stack([self.label_loss(z[None], y) for z, y in each]).sum()
        return {"loss": fit, "cross_entropy": fit}


class DFR(RandomRestarts):
    """Deep feature reweighting (Kirichenko, Izmailov and Wilson 2023).

    After normal training, each member's last layer is trained on its rule's true labels for up to
    `per_group` rows of each group. A group is one combination of the rules' classes.
    """

    new_x: Tensor
    new_y: Tensor  # (rules, rows)
    new_weights: Tensor

    def __init__(self, per_group: int = 50, **settings: Any) -> None:
        super().__init__(**settings)
        self.per_group = require_count("per_group", per_group)

    @property
    def total_steps(self) -> int:
        return 2 * self.steps

    def adapt_to(self, data: RowsDataModule) -> None:
        super().adapt_to(data)
        pool, known = _labelled_pool(self, data)
        order = np.random.default_rng(self.seed).permutation(len(known))
        x = np.vstack([pool[order], data.x])  # labelled rows fill up agreeing groups
        y = np.vstack([known[order], np.tile(data.y[:, None], self.n_members)])
        group = np.unique(y, axis=0, return_inverse=True)[1]
        chosen = [np.flatnonzero(group == each)[: self.per_group] for each in np.unique(group)]
        rows = np.concatenate(chosen)
        weights = np.concatenate([np.full(len(c), 1 / len(c) / len(chosen), "f") for c in chosen])
        for name, values in {"x": x[rows], "y": y[rows].T, "weights": weights}.items():
            self.register_buffer(f"new_{name}", torch.tensor(values), persistent=False)
        self.n_labelled = len(rows)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        if batch.step < self.steps:
            return super().training_step(batch, batch_idx)
        each = zip(self(self.new_x), self.new_y, strict=True)
        fit = torch.cat([self.target.loss(z[None], y) for z, y in each]).sum(0) @ self.new_weights
        return {"loss": fit, "cross_entropy": fit}

    def on_after_backward(self) -> None:
        if self.global_step >= self.steps:
            for member in getattr(self.members, "each", [self.members]):
                for weights in list(member.parameters())[:-2]:
                    weights.grad = None


def _labelled_pool(method: Ensemble, data: RowsDataModule) -> tuple[Floats, Ints]:
    """The unlabelled rows, and each rule's true labels of them."""
    known = data.unlabelled_labels
    if data.unlabelled is None or known is None or known.shape[1] != method.n_members:
        raise RuleSplitError(
            f"{type(method).__name__} needs a member for each rule, and a benchmark with data.mix"
        )
    return data.unlabelled, known
