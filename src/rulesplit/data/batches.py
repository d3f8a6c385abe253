"""The stream of training batches."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rulesplit.seeds import derive_seed

LabelledRows = tuple[Tensor, Tensor, Tensor]  # rows, their labels, and their numbers


class Repeatable:
    """A loader that calls a function for each pass. It leaves the global random state as it is."""

    def __init__(self, batches: Callable[[], Iterable[Any]]) -> None:
        self.batches = batches

    def __iter__(self) -> Iterator[Any]:
        return iter(self.batches())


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

    def __iter__(self) -> Iterator[LabelledRows]:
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
