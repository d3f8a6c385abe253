"""What a member has learned, measured by shuffling columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rulesplit.data.problems import Floats

SHUFFLED_ROWS = 2000
NAMED_SHARE = 0.1  # a column is named if it matters at least this much, beside the strongest


@dataclass(frozen=True)
class Rule:
    """One member. Columns go by name if the table had names, or else by index.

    Attributes:
        columns: the columns that it depends on, strongest first.
        importances: for every column, the mean change in probability when it alone is redrawn.
        train_accuracy: its accuracy on the training rows.
    """

    columns: tuple[str | int, ...]
    importances: dict[str | int, float]
    train_accuracy: float


def shuffle_columns(x: Floats, rng: np.random.Generator) -> Floats:
    """Rows with each column drawn separately, which breaks the ties that confound the rules."""
    picks = rng.integers(len(x), size=(SHUFFLED_ROWS, x.shape[1]))
    return np.take_along_axis(x, picks, axis=0)


def describe_rules(
    probabilities: Callable[[Floats], Floats],
    shuffled: Floats,
    names: Sequence[str | int],
    train_accuracy: Sequence[float],
) -> list[Rule]:
    """Describe each member of `probabilities`, a function from rows to (rows, members)."""
    before, rows = probabilities(shuffled), shuffled.copy()
    effects = []
    for column in range(len(names)):
        rows[:, column] = np.roll(shuffled[:, column], 1)
        effects.append(np.abs(probabilities(rows) - before).mean(0))
        rows[:, column] = shuffled[:, column]

    rules = []
    for effect, accuracy in zip(np.transpose(effects), train_accuracy, strict=True):
        named = [names[i] for i in np.argsort(-effect) if effect[i] > NAMED_SHARE * effect.max()]
        rules.append(Rule(tuple(named), dict(zip(names, effect.tolist(), strict=True)), accuracy))
    return rules


def disagreement(labels: Floats) -> Floats:
    """The share of rows on which each two members differ: (rows, M) -> (M, M)."""
    shares: Floats = (labels[:, :, None] != labels[:, None, :]).mean(0)
    return shares
