"""The one ensemble module. A method is a subclass that writes its own `training_step`."""

import io
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from rulesplit.data.rows import RowsDataModule
from rulesplit.encoders.pretrained import Pretrained
from rulesplit.errors import RuleSplitError, require_choice, require_count, require_number
from rulesplit.nn.members import (
    ACTIVATIONS,
    Members,
    ModuleMembers,
    OnTrunks,
    SharedTrunk,
    StackedLinear,
    StackedMLP,
)
from rulesplit.nn.scaling import Box
from rulesplit.nn.targets import likelihood_for
from rulesplit.seeds import derive_seed
from rulesplit.training.migration import migrate_checkpoint
from rulesplit.training.prediction import Predicting
from rulesplit.training.scheduled import MakeOptimizer, is_ours
from rulesplit.training.step import Batch, Ramp, Turn

MemberFactory = Callable[[], nn.Module]


class Ensemble(Predicting):
    """M members with their scaling, probes and logs, for any kind of target.

    docs/configuration.md describes the settings. `classes` is empty for a numeric target. Call
    `adapt_to` before training. A `training_step` must depend on its batch alone: it is also
    called outside training, to compare restarts.

    With `tuned`, the members are heads on a pretrained image model. It holds the `encoder`'s
    settings, the architecture of the `heads`, and whether each has one of its `copies`.

    Examples:
        >>> Ensemble(n_features=8, n_members=3)(torch.zeros(5, 8)).shape
        torch.Size([3, 5])
    """

    spread: Tensor | None
    unlabelled: Tensor | None
    pool_places: Tensor | None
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
        shape: Sequence[int] | None = None,
        tuned: dict[str, Any] | None = None,
        layout: str = "stacked",
        wide: bool = False,
        decay: float = 5.0,
        width: int = 64,
        activation: str = "quadratic",
        start: str = "columns",
        logits: int = 1,
        rescale: bool | str = "auto",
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
        require_choice("start", start, ("dense", "columns", "apart"))
        require_choice("logits", logits, (1, 2))
        require_choice("rescale", rescale, ("auto", True, False))
        rescale = member is None if rescale == "auto" else bool(rescale)
        self.shape, self.tuned = _shape(shape, n_features), tuned
        require_choice("gradient_weights", gradient_weights, ("varying", "spread", "equal"))
        self.n_features, self.classes, self.seed = n_features, list(classes), seed
        self.n_members = require_count("n_members", n_members)
        self.lam = Ramp("lam", lam, lam_ramp)
        self.n_probes = min(require_count("probes", probes, 0), self._most_rows)
        self.gradient_weights, self.custom_member = gradient_weights, member is not None
        self.architecture = {  # all that prediction needs, beside the weights
            "n_features": n_features,
            "classes": self.classes,
            "n_members": self.n_members,
            "layout": layout,
            "wide": self.wide,
            "width": require_count("width", width),
            "logits": logits,
            "activation": activation,
            "rescale": rescale,
            "gradient_weights": gradient_weights,
            "shape": list(self.shape),
            "tuned": tuned,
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
        self.members: Members
        if tuned:
            heads = Ensemble(**tuned["heads"], member=member if self.custom_member else None)
            count = n_members if tuned["copies"] or layout == "separate" else 1
            trunks = (Pretrained(**tuned["encoder"]).trunk() for _ in range(count))
            self.members = OnTrunks(trunks, heads.box, heads.members, n_members)
        elif member:
            self.members = ModuleMembers((member() for _ in range(n_members)), outputs)
        else:
            self.members = networks(n_members)
        by_spread = gradient_weights == "spread"
        self.register_buffer("spread", torch.ones(n_features) if by_spread else None)
        self.register_buffer("unlabelled", None, persistent=False)
        self.register_buffer("pool_places", None, persistent=False)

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
        return super().is_built_in and not self.tuned

    @property
    def description(self) -> dict[str, Any]:
        """What a checkpoint needs beside the weights, for `load_ensemble`."""
        hooks = "forward", "inputs"
        own = any(getattr(type(self), name) is not getattr(Ensemble, name) for name in hooks)
        return {
            "method": f"{type(self).__module__}.{type(self).__qualname__}",
            "architecture": self.architecture,
            "custom_member": self.custom_member,
            "custom_forward": own,
        }

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= self.description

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
        if self.start != "dense" and not self.tuned:
            self._start_on_columns(data)
        self.n_labelled = data.n_labelled
        self._all_vary = bool(self.box.varies.all())
        self.target.fit(torch.from_numpy(data.y))
        if self.spread is not None:
            self.spread.copy_(self.box.spread(data.x))
        self.unlabelled = None if data.unlabelled is None else torch.from_numpy(data.unlabelled)
        if data.pool_places is not None:
            self.pool_places = torch.from_numpy(data.pool_places)

    def _start_on_columns(self, data: RowsDataModule) -> None:
        generator = torch.Generator().manual_seed(derive_seed(self.seed, "columns"))
        for network in self.members.modules():
            if isinstance(network, StackedMLP):
                # The floor keeps columns in play that say nothing alone, such as those of an XOR.
                relevance = torch.from_numpy(data.relevance) + 0.02
                network.start_on_columns(relevance * self.box.varies + 1e-9, generator)
                if self.start == "apart":
                    network.lean_apart(relevance * self.box.varies, generator)

    def doubt(self, batch: Batch) -> float:
        """A hook for anything that counts against an attempt, beside its loss on this batch."""
        return 0.0

    def finish(self, data: RowsDataModule) -> dict[str, float]:
        """A hook for a last change to the chosen attempt. What it returns goes into the metrics."""
        return {}

    def forward(self, x: Tensor) -> Tensor:
        """Rows (B, D) -> each member's log-odds or number (M, B), or its logits (M, B, classes)."""
        z: Tensor = self.members(self.inputs(x))
        return z

    def inputs(self, x: Tensor) -> Tensor:
        """Rows as the members see them: flat for our networks, and else in their own shape."""
        scaled: Tensor = self.box(x.flatten(1)).to(self.dtype)
        return self._shaped(scaled) if self.custom_member or self.tuned else scaled

    def _one(self, member: int, x: Tensor) -> Tensor:
        if type(self).forward is Ensemble.forward:  # the other members' work can be spared
            return self.members.one(member, self.inputs(x))
        return super()._one(member, x)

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
        return self._shaped(self.draw_probes(count, seed)[0])

    def draw_probes(self, count: int, seed: int) -> tuple[Tensor, Tensor | None]:
        """`probes`, flat, and their places if they are unlabelled rows."""
        generator = torch.Generator(self.device).manual_seed(seed % 2**32)
        if self.unlabelled is None:
            return self.box.sample(count, generator), None
        rows = torch.randint(len(self.unlabelled), [count], generator=generator, device=self.device)
        return self.unlabelled[rows], rows if self.pool_places is None else self.pool_places[rows]

    def extras(self, step: int, probes: int) -> dict[str, Any]:
        """A hook for any further numbers and random draws that a step with so many probes needs.

        They are made outside the step, since a CUDA graph would freeze them. Each set of keys gets
        its own graph, so a step may skip a term whose key is absent.
        """
        return {}

    def batch(self, rows: Sequence[Any], step: int) -> Batch:
        """All that this step reads, from (x, y, places) and perhaps probes and their places."""
        x, y, places, *drawn = rows
        probes, probe_rows = drawn or self.draw_probes(self.n_probes, self.seed + step)
        lam, extras = self.lam(self.progress(step)), self.extras(step, len(probes))
        points = self._shaped(x), y, places, self._shaped(probes), probe_rows
        return Batch(*points, step, lam, extras, Turn(step // self.steps))

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
        """Training rows are there already, and validation rows go a chunk at a time."""
        return self.batch(batch, self.global_step) if self.trainer.training else batch


def _shape(shape: Sequence[int] | None, n_features: int) -> tuple[int, ...]:
    """A row's shape, in which one length may be given as −1."""
    try:
        return tuple(torch.empty(n_features, device="meta").view(shape or [-1]).shape)
    except (RuntimeError, TypeError):
        raise RuleSplitError(f"shape {shape} does not fit rows of {n_features} values") from None
