"""Everything that a search of one table found."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from rulesplit.data.problems import Floats
from rulesplit.data.schema import Column, Name, as_text, encode
from rulesplit.data.target import too_rare
from rulesplit.discovery.candidates import Workshop, gather
from rulesplit.discovery.growth import Growth, Step
from rulesplit.discovery.independence import disagreement
from rulesplit.discovery.rules import Mixture, Rule, describe_rule, measure_mixture
from rulesplit.discovery.sample import Classes, draw_sample
from rulesplit.training.recipe import Recipe
from rulesplit.training.runtime import Runtime
from rulesplit.training.tables import TableEnsemble

CELLS = 4_000_000  # encoded at a time, which bounds memory


@dataclass(frozen=True, eq=False)
class Findings:
    """The members of `ensemble` are the rules, then the partial rules, then the ordinary model.

    It holds no row of the table. `shuffled` has the rules' columns, each drawn separately.
    """

    columns: list[Column]
    all_classes: NDArray[Any]
    class_counts: Classes
    learned: NDArray[np.bool_]  # which classes were not too rare
    class_accuracy: Floats  # the best model's, on each of those
    rules: list[Rule]
    partial: list[Rule]
    ordinary: Rule
    mixture: Mixture
    steps: list[Step]
    signal: str
    objective: float
    n_training_rows: int
    n_repeats: int
    ensemble: TableEnsemble
    disagreement: Floats
    held_out_rows: Classes
    shuffled: Floats

    @property
    def classes(self) -> NDArray[Any]:
        """Those that the members predict."""
        return np.asarray(self.all_classes[self.learned])

    @property
    def rare(self) -> dict[str, int]:
        """The other classes, with their numbers of rows."""
        left = np.flatnonzero(~self.learned)
        return {as_text(self.all_classes[i]): int(self.class_counts[i]) for i in left}

    @property
    def described(self) -> list[Rule]:
        """One for each member."""
        return [*self.rules, *self.partial, self.ordinary]

    @property
    def titles(self) -> list[str]:
        """What the rules and the partial rules are called."""
        kinds = ("Rule", self.rules), ("Partial rule", self.partial)
        return [f"{kind} {i + 1}" for kind, rules in kinds for i in range(len(rules))]

    @property
    def keys(self) -> list[str]:
        """The headings under which the rules' labels are written."""
        return [f"rule_{i + 1}" for i in range(len(self.rules))]

    @property
    def class_names(self) -> NDArray[np.object_]:
        return np.array([as_text(label) for label in self.classes], object)

    @property
    def deciding(self) -> list[int]:
        """The members that predict: the rules, or the ordinary model if there are none."""
        return list(range(len(self.rules))) or [len(self.partial)]

    def probabilities(self, table: pd.DataFrame, members: Iterable[int]) -> Floats:
        """(rows, members, classes). The table needs only the columns that these members see."""
        ensemble, step = self.ensemble.only(members), max(1, CELLS // len(self.columns))
        parts = (table.iloc[first : first + step] for first in range(0, len(table), step))
        seen = ensemble.columns_seen()
        return np.concatenate(
            [ensemble.probabilities(encode(self.columns, p, seen)) for p in parts]
        )

    def positions(self, rule: Rule) -> list[int]:
        """Where the rule's columns stand, strongest first. A one-hot set counts once."""
        places = {column.name: i for i, column in enumerate(self.columns) if column.used}
        return [places[name] for name in rule.columns if name in places]


def find_rules(
    table: pd.DataFrame,
    y: Classes,
    classes: NDArray[Any],
    *,
    wanted: int | None,
    tolerance: float,
    keep: Collection[Name],
    recipe: Recipe,
    runtime: Runtime,
    seed: int,
) -> Findings:
    """Search for `wanted` rules, or for as many as there are."""
    with runtime.isolated(seed), threadpool_limits(1):  # small products are slower on more threads
        counts = np.bincount(y)
        learned = ~too_rare(counts)
        sample = draw_sample(table, np.where(learned, learned.cumsum() - 1, -1)[y], keep, seed)
        growth = Growth(Workshop(sample, recipe, runtime), tolerance, wanted)
        members = [*growth.rules, *growth.partial, growth.ordinary]
        names = [as_text(label) for label in classes[learned]]
        described = [describe_rule(m, sample, names, m is growth.ordinary) for m in members]

        count, ensemble, shuffled = len(growth.rules), gather(members), sample.shuffled()
        probabilities = ensemble.probabilities(shuffled)
        rows = torch.from_numpy(sample.x[:4096]), torch.from_numpy(sample.y[:4096]).float()
        objective = gather(growth.rules or members[-1:]).objective(*rows, rows[0][:0])
        unseen = set(range(len(sample.columns))).difference(*(m.group for m in members[:-1]))
        shuffled[:, sorted(unseen)] = np.nan
        return Findings(
            columns=sample.columns,
            all_classes=classes,
            class_counts=counts,
            learned=learned,
            class_accuracy=np.bincount(sample.held_y, growth.best.right, sample.n_classes)
            / np.bincount(sample.held_y, minlength=sample.n_classes).clip(1),
            rules=described[:count],
            partial=described[count:-1],
            ordinary=described[-1],
            mixture=measure_mixture(probabilities[:, :count], probabilities[:, -1]),
            steps=growth.steps,
            signal=growth.signal,
            objective=objective,
            n_training_rows=len(sample.y),
            n_repeats=sample.n_repeats,
            ensemble=ensemble,
            disagreement=disagreement(probabilities[:, :count].argmax(2)),
            held_out_rows=sample.held_rows,
            shuffled=shuffled,
        )
