"""Iterating a user's loaders through their module's batch hooks, with short errors."""

from collections import deque
from collections.abc import Iterable, Iterator, Sized
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import pytorch_lightning as pl
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import BatchSampler, DataLoader

from rulesplit.errors import RuleSplitError

FORMS = {  # of a batch after the hooks, and its numbers of parts
    "train": ("(x, y)", (2,)),
    "val": ("(x, y)", (2,)),
    "unlabelled": ("x or (x,)", (1, 2)),
    "test": ("(x, y) or (x, y, groups)", (2, 3)),
}


class Loaded(NamedTuple):
    x: Tensor  # on the device
    labels: list[NDArray[Any]]  # the batch's other parts
    places: Tensor  # in the data set if its sampler tells, or else in this pass


class Loader:
    """The loader of one split. Each pass over it is an epoch."""

    def __init__(self, module: pl.LightningDataModule, split: str, device: torch.device) -> None:
        self.module, self.split, self.device = module, split, device
        self.name, self._noted = f"{split}_dataloader", deque[list[int]]()
        self.loader = self._make()

    @property
    def rows(self) -> int | None:
        """The size of its data set, if that is known."""
        dataset = getattr(self.loader, "dataset", None)
        return len(dataset) if isinstance(dataset, Sized) else None

    def epoch(self, number: int = 0) -> Iterator[Loaded]:
        """One pass. A sampler that shuffles by the epoch's number is told it."""
        done = 0
        try:
            sampler = getattr(self.loader, "sampler", None)
            if hasattr(sampler, "set_epoch"):
                sampler.set_epoch(number)  # type: ignore[union-attr]
            for batch in self.loader:
                x, *labels = self._checked(self._through_hooks(batch))
                noted = self._noted.popleft() if self._noted else ()
                places = noted if len(noted) == len(x) else range(done, done + len(x))
                done += len(x)
                yield Loaded(x, labels, torch.tensor(places))
            if isinstance(self.loader, Iterator):  # which is now used up
                self.loader = self._make()
        except RuleSplitError as error:
            raise RuleSplitError(_last_line(error)) from error
        except Exception as error:  # the user's code may raise any kind
            cause = _last_line(error)
            kind = "" if cause != str(error).strip() else f"{type(error).__name__}: "
            raise RuleSplitError(
                f"{self.name} failed after {done:,} rows: {kind}{cause}"
            ) from error
        if not done:
            raise RuleSplitError(f"{self.name} gave no batch")

    def _make(self) -> Iterable[Any]:
        loader: Any = getattr(self.module, self.name)()
        if isinstance(loader, list | tuple | dict) and any(map(_is_loader, _values(loader))):
            if len(loader) > 1:
                raise RuleSplitError(f"{self.name} must return one loader, not {len(loader)}")
            [loader] = _values(loader)
        if isinstance(loader, DataLoader) and type(loader.batch_sampler) is BatchSampler:
            loader = copy(loader)  # a DataLoader forbids setting this attribute
            vars(loader)["batch_sampler"] = _Noting(loader.batch_sampler, self._noted)
        return () if loader is None else loader

    def _through_hooks(self, batch: Any) -> Any:
        """Unlabelled rows pass as loader 1 with labels of 0, so a hook needs no case for them."""
        index = int(self.split == "unlabelled")
        if index:
            x = batch[0] if isinstance(batch, list | tuple) and len(batch) == 1 else batch
            if isinstance(x, Tensor | np.ndarray) and x.ndim:
                batch = [x, torch.zeros(len(x), dtype=torch.long)]
        batch = self.module.on_before_batch_transfer(batch, index)
        batch = self.module.transfer_batch_to_device(batch, self.device, index)
        return self.module.on_after_batch_transfer(batch, index)

    def _checked(self, batch: Any) -> list[Any]:
        form, lengths = FORMS[self.split]
        parts = batch if isinstance(batch, list | tuple) else [batch]
        if isinstance(batch, dict) or len(parts) not in lengths:
            found = f"{len(parts)} parts" if parts is batch else f"a {type(batch).__name__}"
            raise RuleSplitError(f"a batch of {self.name} must be {form}, but it is {found}")
        if not isinstance(parts[0], Tensor | np.ndarray):
            found = type(parts[0]).__name__
            raise RuleSplitError(f"x in a batch of {self.name} must be a tensor, not a {found}")
        x = torch.as_tensor(parts[0], device=self.device)
        labels = [p.numpy(force=True) if torch.is_tensor(p) else np.asarray(p) for p in parts[1:]]
        if not x.ndim or any(each.shape[:1] != x.shape[:1] for each in labels):
            shapes = ", ".join(str(tuple(shape)) for shape in (x.shape, *map(np.shape, labels)))
            raise RuleSplitError(f"the parts of a batch of {self.name} differ in rows: {shapes}")
        return [x if x.ndim > 1 else x[:, None], *labels]


class _Noting:
    """A batch sampler that notes each batch's places. Batches arrive in that order."""

    def __init__(self, sampler: Any, noted: deque[list[int]]) -> None:
        self.sampler, self.noted = sampler, noted

    def __len__(self) -> int:
        return len(self.sampler)

    def __iter__(self) -> Iterator[Any]:
        self.noted.clear()
        for keys in self.sampler:
            self.noted.append(keys if isinstance(keys[0], int | np.integer) else [])
            yield keys


def _values(loaders: Any) -> Any:
    return loaders.values() if isinstance(loaders, dict) else loaders


def _is_loader(value: object) -> bool:
    return isinstance(value, DataLoader)


def _last_line(error: Exception) -> str:
    """A worker's error comes with its whole traceback, which ends in the cause."""
    text = str(error).strip()
    return text.splitlines()[-1] if "Original Traceback" in text else text.partition("\n")[0]
