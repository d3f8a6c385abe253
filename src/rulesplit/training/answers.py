"""What an ensemble's members say of some rows, and the names under which they are scored."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulesplit.arrays import Floats

MEAN = "ensemble"  # the key of the members' mean prediction, beside those of `member_names`


def member_names(count: int) -> list[str]:
    """The keys under which members are logged and scored."""
    return [f"member_{i + 1}" for i in range(count)]


class Answers(NamedTuple):
    """What the members say of some rows."""

    each: NDArray[Any]  # (N, M): places in `classes`, or numbers
    probabilities: Floats  # (N, M, classes), and so empty for a number

    @property
    def mean(self) -> NDArray[Any]:
        """The answer (N,) of the members' mean probabilities, or their mean number."""
        if self.probabilities.shape[2]:
            return np.asarray(self.probabilities.mean(1).argmax(1))
        return np.asarray(self.each.mean(1))

    @property
    def by_name(self) -> dict[str, NDArray[Any]]:
        return dict(zip(member_names(self.each.shape[1]), self.each.T, strict=True))

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> "Answers":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))
