"""The one ensemble module. A method is a subclass that writes its own `training_step`."""

import io
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from rulesplit.arrays import Floats
from rulesplit.data.rows import RowsDataModule
from rulesplit.errors import RuleSplitError, require_choice, require_count, require_number
from rulesplit.nn.independence import local_mutual_information, mean_over_pairs, squared_cosines
from rulesplit.nn.members import (
    ACTIVATIONS,
    Members,
    ModuleMembers,
    SharedTrunk,
    StackedLinear,
    StackedMLP,
)
from rulesplit.nn.scaling import Box
from rulesplit.nn.targets import likelihood_for
from rulesplit.seeds import derive_seed
from rulesplit.training.migration import migrate_checkpoint
from rulesplit.training.scheduled import MakeOptimizer, ScheduledModule, is_ours

MEAN = "ensemble"  # the key of the members' mean prediction, beside those of `member_names`
CHUNK = 1024  # rows scored at a time, which bounds memory

MemberFactory = Callable[[], nn.Module]
Terms = dict[str, Tensor]


def member_names(count: int) -> list[str]:
    """The keys under which members are logged and scored."""
    return [f"member_{i + 1}" for i in range(count)]


class Turn(int):
    """The place of the member in training. A captured step has a graph for each."""


class Batch(NamedTuple):
    """What a `training_step` gets. Rows are in the data's own units.

    A captured step gets the numbers as tensors without axes.
    """

    x: Tensor  # (B, D)
    y: Tensor  # (B,)
    rows: Tensor  # (B,), their places in the training set
    probes: Tensor  # (P, D), points without a label
    step: int
    lam: float  # λ at this step
    extras: dict[str, Any]  # what `Ensemble.extras` returned
    turn: int  # 0, unless members train in turn


class Ramp:
    """A weight that rises from 0 between two fractions of training.

    >>> [Ramp("lam", 2, [0.25, 0.75])(done) for done in (0.1, 0.5, 0.9)]
    [0.0, 1.0, 2.0]
    """

    def __init__(self, name: str, weight: float, ramp: Sequence[float]) -> None:
        self.weight, key = require_number(name, weight), f"{name.removesuffix('_weight')}_ramp"
        bounds = [require_number(key, each) for each in ramp] if np.ndim(ramp) == 1 else []
        if len(bounds) != 2 or not bounds[0] <= bounds[1] <= 1:
            raise RuleSplitError(f"{key} must be [start, end] with 0 ≤ start ≤ end ≤ 1, got {ramp}")
        self.start, self.end = bounds

    def __call__(self, done: float) -> float:
        if done >= self.end:
            return self.weight
        return (
            0.0
            if done <= self.start
            else self.weight * ((done - self.start) / (self.end - self.start))
        )


class Ensemble(ScheduledModule):
    """M members with their scaling, probes and logs, for any kind of target.

    docs/configuration.md describes the settings. `classes` is empty for a numeric target. Call
    `adapt_to` before training. A `training_step` must depend on its batch alone: it is also
    called outside training, to compare restarts.

    >>> Ensemble(n_features=8, n_members=3)(torch.zeros(5, 8)).shape
    torch.Size([3, 5])
    """

    spread: Tensor | None
    unlabelled: Tensor | None
    remedy = "a lower learning_rate or lam"
    _all_vary = False

    def __init__(
        self,
        n_features: int,
        classes: Sequence[Any] = (0, 1),
        seed: int = 0,
        *,
        n_members: int = 2,
        member: MemberFactory | None = None,
        layout: str = "stacked",
        wide: bool = False,
        decay: float = 5.0,
        width: int = 64,
        activation: str = "quadratic",
        start: str = "columns",
        logits: int = 1,
        rescale: bool = True,
        gradient_weights: str = "varying",
        steps: int = 3000,
        learning_rate: float = 1e-2,
        schedule: str = "one_cycle",
        optimizer: str | MakeOptimizer = "adam",
        lam: float = 1.0,
        lam_ramp: Sequence[float] = (0.1, 0.4),
        probes: int = 256,
    ) -> None:
        super().__init__(steps, learning_rate, schedule, optimizer)
        require_choice("layout", layout, ("stacked", "trunk", "separate"))
        require_choice("wide", wide, (True, False))
        self.wide, self.start = bool(wide), start
        self.decay = require_number("decay", decay)
        self.decay_share = 1.0 if wide and member is None else 0.0  # of `decay` that applies
        require_choice("activation", activation, tuple(ACTIVATIONS))
        require_choice("start", start, ("dense", "columns"))
        require_choice("logits", logits, (1, 2))
        require_choice("rescale", rescale, (True, False))
        require_choice("gradient_weights", gradient_weights, ("varying", "spread", "equal"))
        self.n_features, self.classes, self.seed = n_features, list(classes), seed
        self.n_members = require_count("n_members", n_members)
        self.lam, self.n_probes = Ramp("lam", lam, lam_ramp), require_count("probes", probes, 0)
        self.gradient_weights, self.custom_member = gradient_weights, member is not None
        self.architecture = {  # all that prediction needs, beside the weights
            **{"n_features": n_features, "classes": self.classes, "n_members": self.n_members},
            **{
                "layout": layout,
                "wide": self.wide,
                "width": require_count("width", width),
                "logits": logits,
            },
            **{"activation": activation, "rescale": rescale, "gradient_weights": gradient_weights},
        }
        self.target, self.box = likelihood_for(len(classes)), Box(n_features, rescale)
        generator, outputs = torch.Generator(), self.target.outputs
        generator.manual_seed(derive_seed(seed, "weights"))

        def networks(count: int) -> Members:
            if self.wide:
                return StackedLinear(count, n_features, outputs, generator)
            kind = SharedTrunk if layout == "trunk" else StackedMLP
            return kind(count, n_features, width, activation, generator, max(logits, outputs))

        if member is None and layout == "separate":
            member = lambda: nn.Sequential(networks(1), nn.Flatten(0, 1))  # noqa: E731
        self.members: Members = (
            ModuleMembers((member() for _ in range(n_members)), outputs)
            if member
            else networks(n_members)
        )
        by_spread = gradient_weights == "spread"
        self.register_buffer("spread", torch.ones(n_features) if by_spread else None)
        self.register_buffer("unlabelled", None, persistent=False)

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Self:
        """Lightning's loader, also for earlier releases' checkpoints. It never reads a pickle."""
        saved, migrated = torch.load(checkpoint_path, "cpu", weights_only=True), io.BytesIO()
        torch.save(migrate_checkpoint(saved), migrated)
        migrated.seek(0)
        return super().load_from_checkpoint(migrated, *args, **kwargs)

    @property
    def is_built_in(self) -> bool:
        if self.custom_member and isinstance(self.members, ModuleMembers):
            return super().is_built_in and all(map(is_ours, self.members.each))
        return super().is_built_in

    def refuse_unused(self, **settings: float) -> None:
        """Raise an error for any of these settings that is not 0, as the method would ignore it."""
        for name, value in settings.items():
            if value:
                raise RuleSplitError(f"{type(self).__name__} has no use for {name}; set it to 0")

    def adapt_to(self, data: RowsDataModule) -> None:
        """Fit the scaling to the data, set the first weights, and keep any unlabelled rows."""
        self.box.fit(data.x, data.slack)
        if self.wide:
            self.box.standardise(data.x)
        if self.start == "columns":
            self._start_on_columns(data)
        self.n_labelled = len(data.x)
        self._all_vary = bool(self.box.varies.all())
        self.target.fit(torch.from_numpy(data.y))
        if self.spread is not None:
            self.spread.copy_(self.box.spread(data.x))
        self.unlabelled = None if data.unlabelled is None else torch.from_numpy(data.unlabelled)

    def _start_on_columns(self, data: RowsDataModule) -> None:
        generator = torch.Generator().manual_seed(derive_seed(self.seed, "columns"))
        for network in self.members.modules():
            if isinstance(network, StackedMLP):
                # The floor keeps columns in play that say nothing alone, such as those of an XOR.
                relevance = torch.from_numpy(data.relevance) + 0.02
                network.start_on_columns(relevance * self.box.varies + 1e-9, generator)

    def finish(self, data: RowsDataModule) -> dict[str, float]:
        """A hook for a last change to the chosen attempt. What it returns goes into the metrics."""
        return {}

    def forward(self, x: Tensor) -> Tensor:
        """Rows (B, D) -> each member's log-odds or number (M, B), or its logits (M, B, classes)."""
        z: Tensor = self.members(self.inputs(x))
        return z

    def inputs(self, x: Tensor) -> Tensor:
        """Rows as the members see them."""
        scaled: Tensor = self.box(x)
        return scaled.to(self.dtype)

    def with_gradients(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs, and their gradients (M, B, D) in the scaled rows."""
        z, gradients = self.members.with_gradients(self.inputs(x))
        if self.spread is not None:
            gradients = gradients * self.spread
        elif self.gradient_weights == "varying" and not self._all_vary:
            # A gradient along a constant column costs nothing, and would buy orthogonality free.
            gradients = gradients * self.box.varies.to(self.dtype)
        return z, gradients if gradients.shape[1] == len(x) else gradients.expand(-1, len(x), -1)

    def label_loss(self, z: Tensor, y: Tensor) -> Tensor:
        """Cross-entropy or squared error: a mean over rows, summed over members."""
        return self.target.loss(z, y).sum() / len(y)

    def weight_penalty(self) -> Tensor | float:
        """The L2 penalty that `on_before_optimizer_step` adds, under any method and optimiser."""
        return sum(rate / 2 * weights.square().sum() for weights, rate in self._decaying())

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        for weights, rate in self._decaying():
            if weights.grad is not None:
                weights.grad.add_(weights.detach(), alpha=rate)

    def _decaying(self) -> Iterator[tuple[Tensor, float]]:
        """Each weight matrix that decays, with its rate. Biases and norms' scales do not."""
        if self.decay and self.decay_share:
            for name, weights in self.members.named_parameters():
                if weights.ndim > 1 and not name.rpartition(".")[2].startswith("b"):
                    yield weights, self.decay_share * self.decay / self.n_labelled

    def progress(self, step: int) -> float:
        """The fraction of `steps` that is done."""
        return step % self.steps / self.steps

    def probes(self, count: int, seed: int) -> Tensor:
        """Points away from the labelled rows: unlabelled rows if there are any, or of the box."""
        generator = torch.Generator(self.device).manual_seed(seed % 2**32)
        if self.unlabelled is None:
            return self.box.sample(count, generator)
        rows = torch.randint(len(self.unlabelled), [count], generator=generator, device=self.device)
        return self.unlabelled[rows]

    def extras(self, step: int, probes: int) -> dict[str, Any]:
        """A hook for any further numbers and random draws that a step with so many probes needs.

        They are made outside the step, since a CUDA graph would freeze them. Each set of keys gets
        its own graph, so a step may skip a term whose key is absent.
        """
        return {}

    def batch(self, rows: Sequence[Tensor], step: int, probes: Tensor | None = None) -> Batch:
        """Labelled rows with their labels and places, and all else that this step reads."""
        if probes is None:
            probes = self.probes(self.n_probes, self.seed + step)
        x, y, places = rows
        lam, extras = self.lam(self.progress(step)), self.extras(step, len(probes))
        return Batch(x, y, places, probes, step, lam, extras, Turn(step // self.steps))

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
        """Training rows are there already, and test rows go a chunk at a time."""
        return self.batch(batch, self.global_step) if self.trainer.training else batch

    def validation_step(self, batch: tuple[Tensor, dict[str, Tensor]], batch_idx: int) -> None:
        """Log each member's score on each true rule. Nothing in training reads these."""
        x, labels = batch
        predictions = dict(zip(member_names(self.n_members), self.predict(x).T, strict=True))
        if len(labels) == 1:
            predictions[MEAN] = self.predict_mean(x)
        self.record(
            {
                f"rule_accuracy/{member}/{rule}": self.target.score(predicted, truth.numpy())
                for member, predicted in predictions.items()
                for rule, truth in labels.items()
            }
        )

    def measures(self, batch: Batch) -> dict[str, Tensor | float]:
        cos2, information = self.dependence(batch.x).mean(0)
        values = {"lam": batch.lam, "cos2": cos2, "local_mi": information}
        predictions = self.predict(batch.x).T
        for member, predicted in zip(member_names(self.n_members), predictions, strict=True):
            values[f"accuracy/{member}"] = self.target.score(predicted, batch.y.numpy(force=True))
        return values

    def log_odds(self, x: ArrayLike) -> Floats:
        """Each member's log-odds (N, M), or its logits (N, M, classes), for any number of rows."""
        return self._in_chunks(x, lambda rows: self(rows).transpose(0, 1).double())

    def predict(self, x: ArrayLike, member: int | None = None) -> NDArray[Any]:
        """Each member's answer (N, M), or one member's (N,): a place in `classes`, or a number."""
        if member is not None and type(self).forward is Ensemble.forward:
            one, answer = self.members.one, self.target.predict
            return self._in_chunks(x, lambda rows: answer(one(member, self.inputs(rows))[None])[0])
        if member is not None:
            return self.predict(x)[:, member]
        return self._in_chunks(x, lambda rows: self.target.predict(self(rows)).T)

    def predict_proba(self, x: ArrayLike) -> Floats:
        """Each member's class probabilities (N, M, classes), for a target with classes."""
        return self._in_chunks(
            x, lambda rows: self.target.probabilities(self(rows).double()).transpose(0, 1)
        )

    def predict_mean(self, x: ArrayLike) -> NDArray[Any]:
        """The answer (N,) of the members' mean probabilities, or their mean number."""
        return np.asarray(
            self.predict_proba(x).mean(1).argmax(1) if self.classes else self.predict(x).mean(1)
        )

    def dependence(self, x: ArrayLike) -> Floats:
        """The means over pairs of cos² and of Equation 1's nats, at each row: (N, 2)."""

        def measure(rows: Tensor) -> Tensor:
            cos2 = squared_cosines(self.with_gradients(rows)[1])
            return mean_over_pairs(torch.stack([cos2, local_mutual_information(cos2)], 1)).double()

        return self._in_chunks(x, measure)

    @torch.no_grad()
    def _in_chunks(self, x: ArrayLike, function: Callable[[Tensor], Tensor]) -> NDArray[Any]:
        rows = x if torch.is_tensor(x) else torch.from_numpy(np.require(x, float, ["C", "W"]))
        if rows.shape[1:] != (self.n_features,):
            shape = tuple(rows.shape)
            raise RuleSplitError(f"expected rows of {self.n_features} columns, got shape {shape}")
        if not len(rows):
            return np.empty((0, self.n_members))
        return torch.cat(
            [function(part.to(self.device)).cpu() for part in rows.split(CHUNK)]
        ).numpy()
