"""The LightningDataModule that every source of data becomes: rows of numbers, held in memory."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pytorch_lightning as pl
import torch
from numpy.typing import ArrayLike, NDArray

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.data.batches import Batches, Repeatable
from rulesplit.data.problems import rule_names
from rulesplit.encoders.relevance import relevance
from rulesplit.errors import RuleSplitError, require_choice, require_count, require_number
from rulesplit.seeds import derive_seed


class Part(NamedTuple):
    """Some rows of one split. Labels are positions of classes, or numbers."""

    x: Any  # an array or a tensor
    y: NDArray[Any] | None = None  # (rows,), or (rows, rules) in the test split
    groups: NDArray[np.str_] | None = None


class Trained(NamedTuple):
    """What a finished run learned from its data, so that new data can be read in the same way."""

    classes: list[Any]
    source: dict[str, str]
    reading: dict[str, Any]


class RowsDataModule(pl.LightningDataModule):
    """Labelled rows, with optional unlabelled, validation and test rows.

    Args:
        x: numbers (N, D), or images (N, ...). They are kept flat, in float64, beside `shape`.
        y: (N,) any labels, which become positions in `classes`; or numbers, if they have fractions.
        unlabelled: (U, D) rows from where the model will be used. They become the probes.
        val_x, val_y: rows for `val/loss`, which callbacks may watch.
        val_share: or the share of the labelled rows to hold out for that.
        test_x: (T, D) rows for scoring. No method reads them.
        test_y: (T, rules), each true rule's labels of the test rows; or (T,) for one.
        test_groups: (T,) names of groups, for worst-group accuracy.
        rules: the rules' names.
        numeric: whether y is a number although it is whole.
        classes: all the classes, if `y` may lack some; or none of them, for a number.
        label_noise: the share of training rows to give a wrong class. Test labels stay true.

    >>> data = RowsDataModule([[0.5], [1.5], [2.5]], ["low", "low", "high"])
    >>> data.classes, data.y.tolist()
    (['high', 'low'], [1, 1, 0])
    """

    slack: Flags | None = None  # (D,), columns that carry nothing although they vary
    noise: Floats | None = None  # (N, D), see `Batches`
    features: Sequence[str] = ()  # the columns' names
    encoder: Mapping[str, Any] = {}  # the name and revision of what made the rows
    reading: Mapping[str, Any] = {}  # what was learned about the files, as plain values
    scored = ""  # which rows serve as test rows, if that needs saying
    test_names: Sequence[Any] = ()  # of the test rows, if they are not simply numbered
    pool_places: Ints | None = None  # if `unlabelled` is a sample, its places among all such rows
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
        val_x: ArrayLike | None = None,
        val_y: ArrayLike | None = None,
        val_share: float = 0.0,
        test_x: ArrayLike | None = None,
        test_y: ArrayLike | None = None,
        test_groups: ArrayLike | None = None,
        rules: Sequence[str] | None = None,
        numeric: bool = False,
        classes: Sequence[Any] | None = None,
        label_noise: float = 0.0,
    ) -> None:
        super().__init__()
        require_choice("numeric", numeric, (True, False))
        self.source: dict[str, str] = {}  # where the rows came from, for the run's record
        self.x, self.seed = _rows("x", x), seed
        self.shape: tuple[int, ...] = np.shape(x)[1:] or (1,)
        count, width = self.x.shape
        labels = _labels("y", y, count, columns=1)[:, 0]
        self.classes = classes_in(labels, numeric) if classes is None else list(classes)
        self.y = positions("y", labels, self.classes)
        self._flip_labels(label_noise)
        self._hold_out(val_x, val_y, val_share)
        self.n_labelled = len(self.x)
        self.batch_size = min(require_count("batch_size", batch_size), self.n_labelled)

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
            self.test_labels = positions("test_y", _labels("test_y", test_y, rows), self.classes)
            if test_groups is not None:
                self.test_groups = _labels("test_groups", test_groups, rows, 1)[:, 0].astype(str)
        n_rules = self.test_labels.shape[1]
        self.rules = rule_names(n_rules) if rules is None else list(map(str, rules))
        if not len(self.rules) == len({*self.rules}) == n_rules:
            raise RuleSplitError(f"rules must be {n_rules} different names, got {rules!r}")

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.n_labelled / self.batch_size)

    @property
    def n_unlabelled(self) -> int:
        return 0 if self.unlabelled is None else len(self.unlabelled)

    def parts(self, split: str) -> Iterator[Part]:
        """The rows of `train`, `val`, `unlabelled` or `test`, in pieces that fit in memory."""
        part = {
            "train": Part(self.x, self.y),
            "val": Part(self.val_x, self.val_y),
            "unlabelled": Part(self.unlabelled),
            "test": Part(self.test_x, self.test_labels, self.test_groups),
        }[split]
        if part.x is not None and len(part.x):
            yield part

    def close(self) -> None:
        """Called once, when the run has no more use for the data."""

    def unlabelled_at(self, places: Ints) -> Floats:
        assert self.unlabelled is not None
        return self.unlabelled[places]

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
        held = self.test_x, self.test_labels, self.test_groups, self.val_x, self.val_y
        for part in (self.x, self.y, self.unlabelled, *held):
            if part is not None and part.size:
                digest.update(np.ascontiguousarray(part).data)
        return {"rows": digest.hexdigest()}

    def rule_columns(self) -> Flags | None:
        """Which columns each true rule depends on, (rules, D), if that is known."""
        return None

    def train_dataloader(self) -> Iterable[Any]:
        device = self.trainer.strategy.root_device if self.trainer else None
        x, y = (torch.as_tensor(values, device=device) for values in (self.x, self.y))
        noise = None if self.noise is None else torch.as_tensor(self.noise, device=device)
        start = self.trainer.global_step if self.trainer else 0
        return Batches(x, y, self.batch_size, self.seed, noise, start)

    def val_dataloader(self) -> Iterable[Any]:
        """The validation rows. Lightning's loop, which also logs the test rows, needs one batch."""
        return Repeatable(lambda: self.parts("val") if len(self.val_x) else [Part(self.val_x)])

    def _hold_out(self, x: ArrayLike | None, y: ArrayLike | None, share: float) -> None:
        """Set the validation rows. `held` marks any that come from the labelled ones."""
        if require_number("val_share", share) > 0.5:
            raise RuleSplitError(f"val_share must be at most 0.5, got {share}")
        self.held = np.zeros(len(self.x), bool)
        self.val_x, self.val_y = self.x[:0], self.y[:0]
        if x is not None or y is not None:
            if x is None or y is None or share:
                raise RuleSplitError("validation needs both val_x and val_y, or else val_share")
            self.val_x = _rows("val_x", x, self.x.shape[1])
            labels = _labels("val_y", y, len(self.val_x), columns=1)[:, 0]
            self.val_y = positions("val_y", labels, self.classes)
        elif share:
            order = np.random.default_rng(derive_seed(self.seed, "held")).permutation(len(self.x))
            self.held[order[: math.ceil(share * len(order))]] = True
            self.val_x, self.val_y = self.x[self.held], self.y[self.held]
            self.x, self.y = self.x[~self.held], self.y[~self.held]

    def _flip_labels(self, share: float) -> None:
        if require_number("label_noise", share) >= 0.5:
            raise RuleSplitError(f"label_noise must be below 0.5, got {share}")
        if share and not self.classes:
            raise RuleSplitError("label_noise needs classes, but the target is a number")
        rng = np.random.default_rng(derive_seed(self.seed, "flips"))
        if len(rows := rng.permutation(len(self.y))[: round(share * len(self.y))]):
            count = len(self.classes)
            self.y[rows] = (self.y[rows] + rng.integers(1, count, len(rows))) % count


def classes_in(labels: NDArray[Any], numeric: bool) -> list[Any]:
    """The sorted classes of these labels, or none if they are numbers."""
    if len(found := np.unique(labels)) < 2:
        raise RuleSplitError("the labels hold only one class or value, and training needs two")
    if numeric or (found.dtype.kind == "f" and (found % 1).any()):
        return []
    if len(found) > max(2, len(labels) / 2):
        raise RuleSplitError(
            f"y has {len(found):,} classes in {len(labels):,} rows; for a number, set numeric=true"
        )
    return list(found.tolist())


def positions(name: str, labels: NDArray[Any], classes: Sequence[Any]) -> NDArray[Any]:
    """The labels' places in `classes`. With no classes, they stay numbers."""
    if not classes:
        return _rows(name, labels).reshape(labels.shape)
    places = {label: place for place, label in enumerate(classes)}
    try:
        return np.reshape([places[label] for label in labels.ravel().tolist()], labels.shape)
    except KeyError as error:
        raise RuleSplitError(f"{name} has the class {error}, which no training row has") from None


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
