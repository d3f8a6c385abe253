"""The ensemble on a table: mixed columns, any number of classes, and a mask for each member."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from rulesplit.data.modules import Batch, RowsDataModule
from rulesplit.data.problems import Floats
from rulesplit.nn.columns import ColumnInputs, MaskedMLP
from rulesplit.nn.independence import summed_cos2, summed_squared_correlation
from rulesplit.seeds import derive_seed
from rulesplit.training.ensemble import Ensemble, Loss
from rulesplit.training.recipe import Recipe


class TableEnsemble(Ensemble):
    """Rows go in as codes (see `data.schema`). `mask` (M, inputs) says what each member sees."""

    box: ColumnInputs
    members: MaskedMLP

    def __init__(
        self,
        recipe: Recipe,
        inputs: ColumnInputs,
        mask: Tensor,
        n_classes: int,
        seed: int = 0,
        weight_decay: float = 0.0,
    ) -> None:
        recipe = replace(recipe, n_members=len(mask), gradient_weights="equal")
        super().__init__(recipe, len(inputs.centre), seed)
        self.n_classes, self.weight_decay = n_classes, weight_decay
        self.box = ColumnInputs(inputs.state_dict())
        generator = torch.Generator().manual_seed(derive_seed(seed, "weights"))
        self.members = MaskedMLP(mask, recipe.width, n_classes, generator)
        if recipe.start == "columns":
            self.members.start_on_columns(generator)

    @classmethod
    def restore(cls, recipe: Recipe, state: Mapping[str, Tensor]) -> "TableEnsemble":
        """The ensemble with this state dict, for prediction."""
        box = {key.removeprefix("box."): state[key] for key in state if key.startswith("box.")}
        n_classes = max(2, state["members.w3"].shape[2])
        ensemble = cls(recipe, ColumnInputs(box), state["members.mask"][:, 0], n_classes)
        ensemble.load_state_dict(state)
        return ensemble.eval()

    @classmethod
    def gather(cls, members: Sequence[tuple["TableEnsemble", int]]) -> "TableEnsemble":
        """One ensemble of chosen members of others, which must have the same inputs."""
        state = members[0][0].state_dict()
        for key in members[0][0].members.state_dict():
            state[f"members.{key}"] = torch.stack([getattr(e.members, key)[i] for e, i in members])
        return cls.restore(members[0][0].recipe, state)

    def adapt_to(self, data: RowsDataModule) -> None:
        """The inputs are fitted already."""
        self.unlabelled = None if data.unlabelled is None else torch.from_numpy(data.unlabelled)

    def step_loss(self, batch: Batch, step: int) -> Loss:
        self.members.focus = step % self.n_classes  # one class's gradients a step, in turn
        return super().step_loss(batch, step)

    def loss(self, x: Tensor, y: Tensor, probes: Tensor, lam: float, weight: float) -> Loss:
        if self.n_classes == 2 and len(probes):
            return super().loss(x, y, probes, lam, weight)
        inputs = self.box(torch.cat([x, probes]))
        z_rows, z_probes = self.members.logits(inputs).split([len(x), len(probes)], dim=2)
        fit = F.cross_entropy(z_rows, y.long().expand(len(z_rows), -1)) * len(z_rows)
        if not len(probes):
            return Loss(fit, {"cross_entropy": fit})
        cos2 = summed_cos2(self.members.with_gradients(inputs)[1])
        terms = {
            "cross_entropy": fit,
            "penalty": cos2[: len(x)].mean(),
            "probe_penalty": cos2[len(x) :].mean(),
            "correlation": summed_squared_correlation(z_probes.softmax(1)[:, self.members.focus]),
        }
        local = terms["penalty"] + terms["probe_penalty"]
        return Loss(fit + lam * local + weight * terms["correlation"], terms)

    def probabilities(self, codes: Floats) -> Floats:
        """Each member's probability of each class: (N, M, classes)."""
        # In float32, a row's result would depend a little on how many rows came with it.
        exact = deepcopy(self.members).double()
        return self._score(
            codes, lambda x: exact.logits(self.box(x).double()).softmax(1).permute(2, 0, 1)
        )

    def columns_seen(self) -> list[int]:
        """The columns that some member's mask lets through."""
        return self.box.sources[self.members.mask[:, 0].any(0)].unique().tolist()  # type: ignore[no-any-return]

    def only(self, members: Iterable[int]) -> "TableEnsemble":
        """Some of the members, as an ensemble of their own."""
        return self.gather([(self, i) for i in members])

    def _log_step(self, loss: Loss, x: Tensor, y: Tensor) -> None:
        """A fit on a table has no logger."""
