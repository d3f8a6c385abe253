"""LightningDataModules for rows held in memory."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.utils.data import DataLoader

from rulesplit.data.problems import PROBLEMS, Floats, Labels, rule_names
from rulesplit.errors import RuleSplitError, require_choice, require_count, require_number
from rulesplit.seeds import derive_seed

Batch = tuple[Tensor, Tensor, Tensor]  # rows, their labels, and their numbers
ScoredBatch = tuple[Tensor, dict[str, Tensor]]  # rows, and each rule's labels of them


def one_batch(batch: Any) -> DataLoader[Any]:
    """A loader of this batch alone, which leaves the global random state as it is."""
    return DataLoader([batch], batch_size=None, generator=torch.Generator())  # type: ignore[arg-type]


def require_finite(x: Floats, names: Sequence[str | int] | None = None) -> None:
    """Refuse rows that hold NaN or infinity, and say where."""
    if not np.isfinite(x).all():
        row, index = np.argwhere(~np.isfinite(x))[0].tolist()
        column = names[index] if names else index
        raise RuleSplitError(f"the inputs hold NaN or infinity (row {row}, column {column!r})")


@dataclass(frozen=True)
class Batches:
    """Endless full batches, a function of the seed alone. Each epoch visits every row.

    Indexing tensors on the device avoids a DataLoader's cost for each row. With `noise`, each
    value is drawn afresh from a normal distribution with that standard deviation.
    """

    x: Tensor
    y: Tensor
    size: int
    seed: int
    noise: Tensor | None = None
    start: int = 0  # the first step, when a run resumes

    def __iter__(self) -> Iterator[Batch]:
        generator, noise_seed = torch.Generator(self.x.device), derive_seed(self.seed, "noise")
        for step, rows in enumerate(self._rows(), self.start):
            x = self.x.index_select(0, rows)
            if self.noise is not None:
                generator.manual_seed((noise_seed + step) % 2**32)
                x.addcmul_(self.noise[rows], torch.empty_like(x).normal_(generator=generator))
            yield x, self.y.index_select(0, rows), rows

    def _rows(self) -> Iterator[Tensor]:
        rows = len(self.x)
        steps = math.ceil(rows / self.size)
        first, skipped = divmod(self.start, steps)
        for epoch in itertools.count(first):
            order = np.random.default_rng(derive_seed(self.seed, "order", epoch)).permutation(rows)
            # Topping up the last batch avoids a noisy step on a handful of rows.
            order = np.resize(order, (steps, self.size))[skipped if epoch == first else 0 :]
            yield from torch.from_numpy(order).to(self.x.device)


class RowsDataModule(pl.LightningDataModule):
    """Numeric rows (N, D) with labels 0 and 1. They stay in float64 until they are scaled."""

    slack: Labels | None = None  # (D,), columns that carry nothing although they vary
    unlabelled: Floats | None = None  # rows to use as probes, in place of points of the box
    noise: Floats | None = None  # (N, D), see `Batches`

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
        noise = None if self.noise is None else self._on_device(self.noise)
        x, y = self._on_device(self.x), self._on_device(self.y).float()
        start = self.trainer.global_step if self.trainer else 0
        return Batches(x, y, self.batch_size, self.seed, noise, start)

    def val_dataloader(self) -> Iterable[ScoredBatch]:
        return []

    def _on_device(self, values: ArrayLike) -> Tensor:
        device = self.trainer.strategy.root_device if self.trainer else None
        return torch.as_tensor(values, device=device)


class KnownRulesDataModule(RowsDataModule):
    """Training rows on which some rules agree, and test rows that cover the whole domain.

    Each rule's labels of the test rows are its test set. They reach the ensemble through
    validation, which only logs.
    """

    rules: list[str]
    test_x: Floats
    test_labels: Labels  # (N, rules)

    def rule_columns(self) -> Labels:
        """Which columns each true rule depends on: (rules, D)."""
        raise NotImplementedError

    def flip_labels(self, share: float) -> None:
        """Give this share of the training rows the wrong label. Test labels stay true."""
        if require_number("label_noise", share) >= 0.5:
            raise RuleSplitError(f"label_noise must be below 0.5, got {share}")
        order = np.random.default_rng(derive_seed(self.seed, "flips")).permutation(len(self.y))
        self.y[order[: round(share * len(order))]] ^= True

    def val_dataloader(self) -> Iterable[ScoredBatch]:
        labels = dict(zip(self.rules, self._on_device(self.test_labels.T), strict=True))
        return one_batch((self._on_device(self.test_x), labels))


class ProblemDataModule(KnownRulesDataModule):
    """A synthetic problem. Give `grid_side` for a grid, or `rows_per_class` for a sample."""

    def __init__(
        self,
        problem: str,
        grid_side: int | None = None,
        rows_per_class: int | None = None,
        test_rows: int = 25_000,
        batch_size: int = 128,
        seed: int = 0,
        label_noise: float = 0.0,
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
        self.flip_labels(label_noise)
        rng = np.random.default_rng(derive_seed(seed, "test rows"))
        self.test_x = self.problem.uniform(require_count("test_rows", test_rows), rng)
        self.test_labels = self.problem.labels(self.test_x)
        self.rules = rule_names(len(self.problem.rules))

    def rule_columns(self) -> Labels:
        x = self.problem.uniform(100, np.random.default_rng(0))
        nudged = x[:, None] + np.eye(x.shape[1])  # (rows, D, D)
        return np.array([(rule(nudged) != rule(x)[:, None]).any(0) for rule in self.problem.rules])
