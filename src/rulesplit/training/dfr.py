"""Deep feature reweighting (Kirichenko, Izmailov and Wilson 2023), which needs new labels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rulesplit.data.rows import RowsDataModule
from rulesplit.errors import RuleSplitError, require_count
from rulesplit.training.ensemble import Batch, Terms
from rulesplit.training.peers import RandomRestarts


class DFR(RandomRestarts):
    """Normal training; then the last layer alone, on a group-balanced set with each rule's labels.

    It is a reference, not a rival: it is given the true labels of up to `per_group` unlabelled
    rows from each group, where a group is one combination of the rules' classes.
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
        known = data.unlabelled_labels
        if data.unlabelled is None or known is None or known.shape[1] != self.n_members:
            raise RuleSplitError("DFR needs a member for each rule, and a benchmark with data.mix")
        order = np.random.default_rng(self.seed).permutation(len(known))
        x = np.vstack([data.unlabelled[order], data.x])  # labelled rows fill up agreeing groups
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
