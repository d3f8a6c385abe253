"""Training members on chosen columns, and measuring them on the held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from rulesplit.data.modules import TableDataModule
from rulesplit.discovery.sample import Sample
from rulesplit.discovery.scores import Scoring
from rulesplit.discovery.scout import Group
from rulesplit.nn.columns import ColumnInputs
from rulesplit.training.fit import fit_ensemble
from rulesplit.training.recipe import Recipe
from rulesplit.training.runtime import Runtime
from rulesplit.training.tables import TableEnsemble

# Weight decay times the number of rows, so that small tables get smooth rules.
PRIOR, SHARING_PRIOR = 2.0, 0.3
FEWEST_STEPS = 500  # of the default 3,000, which are reached at two rows a step
FEW_VALUES = 5


@dataclass(frozen=True, eq=False)
class Candidate:
    """One trained member, and the columns that it may see."""

    ensemble: TableEnsemble
    index: int
    group: Group
    sharing: bool  # whether the penalty keeps it apart from other members, and not its mask
    right: NDArray[np.bool_]  # on each held-out row
    accuracy: float  # balanced


class Workshop:
    """Trains candidates for one sample. They all have the same inputs, so any may be gathered."""

    def __init__(self, sample: Sample, recipe: Recipe, runtime: Runtime) -> None:
        self.sample, self.recipe, self.runtime = sample, recipe, runtime
        categories = {i for i, column in enumerate(sample.columns) if column.kind == "category"}
        self.inputs = ColumnInputs.of(sample.x, sample.used, categories)
        self.data = TableDataModule(sample.x, sample.y, sample.seed)
        self.scoring = Scoring(sample.held_y)
        # Numbers with enough values for a gradient along them to mean something.
        self.measured = Group(
            i for i in set(sample.used) - categories if len(np.unique(sample.x[:, i])) > FEW_VALUES
        )

    def apart(self, groups: Sequence[Group]) -> list[Candidate]:
        """A member for each group, on cross-entropy alone."""
        share = min(max(FEWEST_STEPS, len(self.sample.y) / 2) / Recipe.steps, 1)
        recipe = self.recipe.normal(steps=int(np.ceil(share * self.recipe.steps)), start="columns")
        return self._train(recipe, groups, torch.stack([self._mask(g) for g in groups]), False)

    def sharing(self, group: Group, count: int, attempts: int) -> list[Candidate]:
        """`count` members on the same columns, by local independence training."""
        mask = self._mask(group)
        if group <= self.measured:
            mask[len(self.inputs.numbers) :] = False  # only these inputs have a gradient in x
        self.data.unlabelled = None if group <= self.measured else self.sample.shuffled("probes")
        recipe = replace(self.recipe, attempts=min(attempts, self.recipe.attempts))
        return self._train(recipe, [group] * count, mask.expand(count, -1), True)

    def _mask(self, group: Group) -> torch.Tensor:
        return torch.isin(self.inputs.sources, torch.tensor(sorted(group)))

    def _train(
        self, recipe: Recipe, groups: Sequence[Group], mask: torch.Tensor, sharing: bool
    ) -> list[Candidate]:
        sample = self.sample
        decay = (SHARING_PRIOR if sharing else PRIOR) / len(sample.y)

        def build(attempt: int, seed: int) -> TableEnsemble:
            settled = recipe.for_attempt(attempt, len(groups[0]), self.data.steps_per_epoch)
            return TableEnsemble(settled, self.inputs, mask, sample.n_classes, seed, decay)

        ensemble = fit_ensemble(recipe, self.data, sample.seed, self.runtime, build=build).ensemble
        assert isinstance(ensemble, TableEnsemble)
        right = sample.held_y == ensemble.probabilities(sample.held_x).argmax(2).T
        return [
            Candidate(ensemble, i, group, sharing, right[i], self.scoring.mean(right[i]))
            for i, group in enumerate(groups)
        ]


def gather(candidates: Sequence[Candidate]) -> TableEnsemble:
    """These members as one ensemble."""
    return TableEnsemble.gather([(each.ensemble, each.index) for each in candidates])
