"""What a member has learned, measured by shuffling columns and on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from rulesplit.data.problems import Floats
from rulesplit.data.schema import Name
from rulesplit.discovery.candidates import Candidate, gather
from rulesplit.discovery.sample import SHUFFLED_ROWS, Classes, Sample
from rulesplit.discovery.sketch import imitate

NAMED_SHARE = 0.1  # a column that was merely on offer is named if it matters this much
MOST_SKETCHED = 12


@dataclass(frozen=True)
class Rule:
    """One member. Columns go by name if the table had names, or else by index.

    Attributes:
        columns: the columns that it depends on, strongest first.
        importances: for every column, the mean change in probability when it alone is redrawn.
        train_accuracy: its accuracy on the training rows.
        held_out_accuracy: its accuracy on the held-out rows.
        balanced_accuracy: the same, as a mean over the classes.
        shares_columns: whether it comes from local independence training, or has its own columns.
        sketch: a few readable lines that imitate it.
        fidelity: how often the sketch gives the rule's label, on the held-out rows.
        shuffled_fidelity: the same on column-shuffled rows.
    """

    columns: tuple[Name, ...]
    importances: dict[Name, float]
    train_accuracy: float
    held_out_accuracy: float
    balanced_accuracy: float
    shares_columns: bool
    sketch: str
    fidelity: float
    shuffled_fidelity: float


@dataclass(frozen=True)
class Mixture:
    """The ordinary model as a blend of the rules, on column-shuffled rows.

    Attributes:
        shares: each rule's weight in the best non-negative blend of probabilities. They sum to 1.
        agreement: how often the ordinary model gives each rule's label.
        explained: the share of the variance of its probabilities that the blend accounts for.
    """

    shares: tuple[float, ...]
    agreement: tuple[float, ...]
    explained: float


def describe_rule(
    candidate: Candidate, sample: Sample, classes: Sequence[str], ordinary: bool
) -> Rule:
    """Measure one member. The `ordinary` one was offered every column."""
    member = gather([candidate])

    def labels(rows: Floats) -> Classes:
        return np.asarray(member.probabilities(rows)[:, 0].argmax(1))

    shuffled = sample.shuffled()
    before, rows = member.probabilities(shuffled), shuffled.copy()
    effects = np.zeros(len(sample.columns))
    for i in candidate.group:
        rows[:, i] = np.roll(shuffled[:, i], 1)
        effects[i] = np.abs(member.probabilities(rows) - before).sum(2).mean() / 2
        rows[:, i] = shuffled[:, i]
    named = sorted(candidate.group, key=lambda i: (-effects[i], i))
    if ordinary or candidate.sharing:
        named = [i for i in named if effects[i] >= NAMED_SHARE * effects.max()]
    importances = dict.fromkeys((column.name for column in sample.columns), 0.0)
    importances |= {n: float(effects[i]) for i in candidate.group for n in sample.columns[i].names}

    # Rules that share columns agree on the table's rows, so only shuffled ones tell them apart.
    rows = sample.x[: 2 * SHUFFLED_ROWS]
    if candidate.sharing:
        rows = np.vstack([rows[:SHUFFLED_ROWS], sample.shuffled("sketch")])
    sketch = imitate(rows, labels(rows), named[:MOST_SKETCHED], sample.columns, len(classes) == 2)
    return Rule(
        columns=tuple(name for i in named for name in sample.columns[i].names),
        importances=importances,
        train_accuracy=sample.accuracy(labels(sample.x) == sample.y, sample.y),
        held_out_accuracy=sample.accuracy(candidate.right, sample.held_y),
        balanced_accuracy=candidate.accuracy,
        shares_columns=candidate.sharing,
        sketch="\n".join(sketch.lines(sample.columns, classes)),
        fidelity=float((sketch.predict(sample.held_x) == labels(sample.held_x)).mean()),
        shuffled_fidelity=float((sketch.predict(shuffled) == labels(shuffled)).mean()),
    )


def measure_mixture(rules: Floats, ordinary: Floats) -> Mixture:
    """From the probabilities of the rules (rows, M, classes) and the ordinary model's."""
    if not rules.shape[1]:
        return Mixture((), (), 0.0)
    design = (rules - rules.mean(0)).transpose(0, 2, 1).reshape(-1, rules.shape[1])
    wanted = (ordinary - ordinary.mean(0)).ravel()
    weights, residual = nnls(design, wanted)
    agreement = (rules.argmax(2) == ordinary.argmax(1)[:, None]).mean(0)
    explained = float(1 - residual**2 / (wanted @ wanted)) if wanted.any() else 0.0
    shares = weights / (weights.sum() or 1)
    return Mixture(tuple(shares.tolist()), tuple(agreement.tolist()), explained)
