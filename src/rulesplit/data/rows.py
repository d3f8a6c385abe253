"""The LightningDataModule that every source of data becomes: rows of numbers, held in memory."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from numpy.typing import ArrayLike, NDArray

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.data.batches import Batches, one_batch
from rulesplit.data.problems import rule_names
from rulesplit.encoders.relevance import relevance
from rulesplit.errors import RuleSplitError, require_choice, require_count, require_number
from rulesplit.seeds import derive_seed


class RowsDataModule(pl.LightningDataModule):
    """Labelled rows, with optional unlabelled rows and test rows.

    Args:
        x: numbers (N, D). Further axes are flattened. They stay in float64 until they are scaled.
        y: (N,) any labels, which become positions in `classes`; or numbers, if they have fractions.
        unlabelled: (U, D) rows from where the model will be used. They become the probes.
        test_x: (T, D) rows for scoring. They reach a method only through validation, which logs.
        test_y: (T, rules), each true rule's labels of the test rows; or (T,) for one.
        test_groups: (T,) names of groups, for worst-group accuracy.
        rules: the rules' names.
        numeric: whether y is a number although it is whole.
        label_noise: the share of training rows to give a wrong class. Test labels stay true.

    >>> data = RowsDataModule([[0.5], [1.5], [2.5]], ["low", "low", "high"])
    >>> data.classes, data.y.tolist()
    (['high', 'low'], [1, 1, 0])
    """

    slack: Flags | None = None  # (D,), columns that carry nothing although they vary
    noise: Floats | None = None  # (N, D), see `Batches`
    features: Sequence[str] = ()  # the columns' names
    encoder: Mapping[str, Any] = {}  # the name and revision of what made the rows
    # A benchmark knows these. Only a peer that is said to be told them reads them.
    mix: float | None = None
    unlabelled_labels: Ints | None = None  # (U, rules)

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        batch_size: int = 128,
        seed: int = 0,
        *,
        unlabelled: ArrayLike | None = None,
        test_x: ArrayLike | None = None,
        test_y: ArrayLike | None = None,
        test_groups: ArrayLike | None = None,
        rules: Sequence[str] | None = None,
        numeric: bool = False,
        label_noise: float = 0.0,
    ) -> None:
        super().__init__()
        require_choice("numeric", numeric, (True, False))
        self.source: dict[str, str] = {}  # where the rows came from, for the run's record
        self.x, self.seed = _rows("x", x), seed
        self.flat = np.ndim(x) <= 2  # whether a row was a vector, and not an image
        count, width = self.x.shape
        labels = _labels("y", y, count, columns=1)[:, 0]
        if len(found := np.unique(labels)) < 2:
            raise RuleSplitError("the labels hold only one class or value, and training needs two")
        numeric |= found.dtype.kind == "f" and bool((found % 1).any())
        self.classes: list[Any] = [] if numeric else found.tolist()
        if len(self.classes) > max(2, count / 2):
            raise RuleSplitError(
                f"y has {len(found):,} classes in {count:,} rows; for a number, set numeric=true"
            )
        self.y = self._positions("y", labels)
        self.batch_size = min(require_count("batch_size", batch_size), count)
        self._flip_labels(label_noise)

        self.unlabelled = None
        if unlabelled is not None and np.size(unlabelled):
            self.unlabelled = _rows("unlabelled", unlabelled, width)
        self.test_x, self.test_labels = self.x[:0], self.y[:0, None][:, :0]
        self.test_groups: NDArray[np.str_] | None = None
        if any(each is not None for each in (test_x, test_y, test_groups)):
            if test_x is None or test_y is None:
                raise RuleSplitError("scoring needs both test_x and test_y")
            self.test_x = _rows("test_x", test_x, width)
            rows = len(self.test_x)
            self.test_labels = self._positions("test_y", _labels("test_y", test_y, rows))
            if test_groups is not None:
                self.test_groups = _labels("test_groups", test_groups, rows, 1)[:, 0].astype(str)
        n_rules = self.test_labels.shape[1]
        self.rules = rule_names(n_rules) if rules is None else list(map(str, rules))
        if not len(self.rules) == len({*self.rules}) == n_rules:
            raise RuleSplitError(f"rules must be {n_rules} different names, got {rules!r}")

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.x) / self.batch_size)

    @cached_property
    def relevance(self) -> Floats:
        """How much each column alone says about the labels, from 0 to 1: (D,)."""
        return relevance(self.x, self.y, numeric=not self.classes)

    def examples(self, rows: Sequence[int]) -> list[Any]:
        """The texts or thumbnails behind some unlabelled rows, or else test rows, if any."""
        return []

    def checksums(self) -> dict[str, str]:
        """Checksums of the data. A run refuses to resume if they have changed."""
        digest = hashlib.sha256()
        tests = self.test_x, self.test_labels, self.test_groups
        for part in (self.x, self.y, self.unlabelled, *tests):
            if part is not None and part.size:
                digest.update(np.ascontiguousarray(part).data)
        return {"rows": digest.hexdigest()}

    def rule_columns(self) -> Flags | None:
        """Which columns each true rule depends on, (rules, D), if that is known."""
        return None

    def train_dataloader(self) -> Batches:
        device = self.trainer.strategy.root_device if self.trainer else None
        x, y = (torch.as_tensor(values, device=device) for values in (self.x, self.y))
        noise = None if self.noise is None else torch.as_tensor(self.noise, device=device)
        start = self.trainer.global_step if self.trainer else 0
        return Batches(x, y, self.batch_size, self.seed, noise, start)

    def val_dataloader(self) -> Iterable[Any]:
        """One batch: the test rows, and each rule's labels of them."""
        return one_batch((self.test_x, dict(zip(self.rules, self.test_labels.T, strict=True))))

    def _positions(self, name: str, labels: NDArray[Any]) -> NDArray[Any]:
        if not self.classes:
            return _rows(name, labels).reshape(labels.shape)
        places = {label: place for place, label in enumerate(self.classes)}
        found, inverse = np.unique(labels, return_inverse=True)
        if unknown := [label for label in found.tolist() if label not in places]:
            raise RuleSplitError(f"{name} has the class {unknown[0]!r}, which no training row has")
        return np.array([places[label] for label in found.tolist()])[inverse].reshape(labels.shape)

    def _flip_labels(self, share: float) -> None:
        if require_number("label_noise", share) >= 0.5:
            raise RuleSplitError(f"label_noise must be below 0.5, got {share}")
        if share and not self.classes:
            raise RuleSplitError("label_noise needs classes, but the target is a number")
        rng = np.random.default_rng(derive_seed(self.seed, "flips"))
        if len(rows := rng.permutation(len(self.y))[: round(share * len(self.y))]):
            count = len(self.classes)
            self.y[rows] = (self.y[rows] + rng.integers(1, count, len(rows))) % count


def _rows(name: str, values: ArrayLike, width: int | None = None) -> Floats:
    try:
        rows = np.require(values, np.float64, ["C", "W"])
    except (ValueError, TypeError):
        raise RuleSplitError(f"{name} must hold numbers, in rows of one length") from None
    if not rows.ndim or not rows.size:
        raise RuleSplitError(f"{name} has no rows")
    rows = rows.reshape(len(rows), -1)
    if width not in (None, rows.shape[1]):
        raise RuleSplitError(f"{name} has {rows.shape[1]} columns, but x has {width}")
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0].tolist()
        raise RuleSplitError(f"{name} holds NaN or infinity (row {row}, column {column})")
    return rows


def _labels(name: str, values: ArrayLike, count: int, columns: int | None = None) -> NDArray[Any]:
    """(count, columns)."""
    labels = np.asarray(values)
    if labels.shape[:1] != (count,) or labels.ndim > 2 or columns not in (None, labels[:1].size):
        raise RuleSplitError(
            f"{name} must have one label for each of {count:,} rows, but has shape {labels.shape}"
        )
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise RuleSplitError(f"{name} holds NaN or infinity; give rows with no label as unlabelled")
    return (labels if labels.dtype.kind in "biuf" else labels.astype(str)).reshape(count, -1)
