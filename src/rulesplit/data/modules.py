"""LightningDataModules for rows held in memory."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pytorch_lightning as pl
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset

from rulesplit.data.problems import PROBLEMS, Floats
from rulesplit.errors import RuleSplitError, require_choice, require_count
from rulesplit.seeds import derive_seed

Batch = tuple[Tensor, Tensor]


def require_finite(x: Floats, names: Sequence[str | int] | None = None) -> None:
    """Refuse rows that hold NaN or infinity, and say where."""
    if not np.isfinite(x).all():
        row, index = np.argwhere(~np.isfinite(x))[0].tolist()
        column = names[index] if names else index
        raise RuleSplitError(f"the inputs hold NaN or infinity (row {row}, column {column!r})")


@dataclass(frozen=True)
class Batches:
    """Endless full batches, a function of the seed alone. Each epoch visits every row.

    Indexing tensors on the device avoids a DataLoader's cost for each row.
    """

    x: Tensor
    y: Tensor
    size: int
    seed: int

    def __iter__(self) -> Iterator[Batch]:
        rows = len(self.x)
        for epoch in itertools.count():
            order = np.random.default_rng(derive_seed(self.seed, "order", epoch)).permutation(rows)
            # Topping up the last batch avoids a noisy step on a handful of rows.
            order = np.resize(order, (math.ceil(rows / self.size), self.size))
            for batch in torch.from_numpy(order).to(self.x.device):
                yield self.x.index_select(0, batch), self.y.index_select(0, batch)


class RowsDataModule(pl.LightningDataModule):
    """Numeric rows (N, D) with labels 0 and 1. They stay in float64 until they are scaled."""

    def __init__(self, x: ArrayLike, y: ArrayLike, batch_size: int = 128, seed: int = 0) -> None:
        super().__init__()
        self.x, labels = np.require(x, np.float64, ["C", "W"]), np.asarray(y)
        if self.x.ndim != 2 or not self.x.size or labels.shape != (len(self.x),):
            raise RuleSplitError(
                f"expected rows (N, D) and labels (N,), got {self.x.shape} and {labels.shape}"
            )
        require_finite(self.x)
        if not np.isin(labels, (0, 1)).all():
            raise RuleSplitError("labels must be 0 or 1")
        if labels.all() or not labels.any():
            raise RuleSplitError("the labels hold only one class, and training needs two")
        self.y = labels.astype(bool)
        self.batch_size = min(require_count("batch_size", batch_size), len(self.x))
        self.seed = seed

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.x) / self.batch_size)

    def train_dataloader(self) -> Batches:
        x, y = self._on_device(self.x, self.y)
        return Batches(x, y, self.batch_size, self.seed)

    def val_dataloader(self) -> Iterable[Batch]:
        return []

    def _on_device(self, x: ArrayLike, y: ArrayLike) -> Batch:
        device = self.trainer.strategy.root_device if self.trainer else None
        return torch.as_tensor(x, device=device), torch.as_tensor(y, device=device).float()


class ProblemDataModule(RowsDataModule):
    """A problem with known rules. Give `grid_side` for a grid, or `rows_per_class` for a sample.

    The test rows cover the whole domain, and each rule's labels of them are its test set.
    They reach the ensemble through validation, which only logs.
    """

    def __init__(
        self,
        problem: str,
        grid_side: int | None = None,
        rows_per_class: int | None = None,
        test_rows: int = 25_000,
        batch_size: int = 128,
        seed: int = 0,
    ) -> None:
        require_choice("problem", problem, tuple(PROBLEMS))
        if (grid_side is None) == (rows_per_class is None):
            raise RuleSplitError("set one of grid_side and rows_per_class, and the other to null")
        self.problem = PROBLEMS[problem]
        if grid_side is not None:
            x, y = self.problem.grid_rows(require_count("grid_side", grid_side, minimum=2))
        else:
            rng = np.random.default_rng(derive_seed(seed, "training rows"))
            x, y = self.problem.sampled_rows(require_count("rows_per_class", rows_per_class), rng)
        super().__init__(x, y, batch_size, seed)
        rng = np.random.default_rng(derive_seed(seed, "test rows"))
        self.test_x = self.problem.uniform(require_count("test_rows", test_rows), rng)
        self.test_labels = self.problem.labels(self.test_x)

    def val_dataloader(self) -> Iterable[Batch]:
        whole = TensorDataset(*(t[None] for t in self._on_device(self.test_x, self.test_labels)))
        return DataLoader(whole, batch_size=None, generator=torch.Generator())
