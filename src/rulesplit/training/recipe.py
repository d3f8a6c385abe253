"""Everything that decides what training computes. The defaults are `recipe=fast`."""

import math
from dataclasses import dataclass, replace
from typing import Any

from rulesplit.errors import RuleSplitError, require_choice, require_count, require_number

# Each method, and which of the three diversity settings it reads.
METHODS = {
    "local_independence": ("lam", "probes", "correlation_weight"),
    "restarts": (),
    "bagging": (),
    "ncl": ("lam",),
    "divdis": ("lam", "probes"),
    "dbat": ("lam", "probes"),
}
ACTIVATIONS = ("quadratic", "relu", "softplus")
DEVICES = ("auto", "cpu", "cuda")
STARTS = ("auto", "dense", "columns")
FEW_COLUMNS = 4  # up to here, dense units lie near every axis
GRADIENT_WEIGHTS = ("varying", "spread", "equal")
SCHEDULES = ("one_cycle", "constant")


@dataclass(frozen=True)
class Recipe:
    """Checked settings, kept as primitives so that checkpoints need no pickle.

    docs/configuration.md describes each. Ramps are (start, end) fractions of training.
    """

    n_members: int = 2
    width: int = 64
    activation: str = "quadratic"
    start: str = "auto"
    logits: int = 1
    rescale: bool = True

    steps: int = 3000
    epochs: int | None = None
    learning_rate: float = 1e-2
    schedule: str = "one_cycle"

    lam: float = 1.0
    lam_ramp: tuple[float, float] = (0.1, 0.4)
    gradient_weights: str = "varying"
    probes: int = 256
    correlation_weight: float = 3.0
    correlation_ramp: tuple[float, float] = (0.2, 0.5)

    attempts: int = 3
    good_enough: float = 0.02

    method: str = "local_independence"

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            "n_members": require_count("n_members", self.n_members),
            "width": require_count("width", self.width),
            "logits": require_count("logits", self.logits),
            "steps": require_count("steps", self.steps),
            "epochs": None if self.epochs is None else require_count("epochs", self.epochs),
            "learning_rate": require_number("learning_rate", self.learning_rate, positive=True),
            "lam": require_number("lam (λ)", self.lam),
            "lam_ramp": _require_ramp("lam_ramp", self.lam_ramp),
            "probes": require_count("probes", self.probes, minimum=0),
            "correlation_weight": require_number("correlation_weight", self.correlation_weight),
            "correlation_ramp": _require_ramp("correlation_ramp", self.correlation_ramp),
            "attempts": require_count("attempts", self.attempts),
            "good_enough": require_number("good_enough", self.good_enough),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        require_choice("activation", self.activation, ACTIVATIONS)
        require_choice("logits", self.logits, (1, 2))
        require_choice("start", self.start, STARTS)
        require_choice("schedule", self.schedule, SCHEDULES)
        require_choice("gradient_weights", self.gradient_weights, GRADIENT_WEIGHTS)
        require_choice("rescale", self.rescale, (True, False))
        require_choice("method", self.method, tuple(METHODS))
        for name in METHODS["local_independence"]:
            if getattr(self, name) and name not in METHODS[self.method]:
                raise RuleSplitError(f"{self.method} has no use for {name}; set it to 0")
        if self.method in ("divdis", "dbat") and not self.probes:
            raise RuleSplitError(f"{self.method} needs probes")
        if self.method == "divdis" and self.logits != 1:
            raise RuleSplitError("divdis needs logits=1")
        if self.correlation_weight and self.probes < 2:
            raise RuleSplitError("correlation_weight needs at least 2 probes; or set it to 0")

    def for_attempt(self, attempt: int, n_features: int, steps_per_epoch: int) -> "Recipe":
        """Settle what depends on the data: `epochs` become `steps`, and `auto` picks a start.

        The two starts fail on different problems, so attempts take turns, the likelier first.

        >>> [Recipe().for_attempt(attempt, 8, 100).start for attempt in (1, 2, 3)]
        ['columns', 'dense', 'columns']
        """
        steps = self.steps if self.epochs is None else self.epochs * steps_per_epoch
        turns = ("dense", "columns") if n_features <= FEW_COLUMNS else ("columns", "dense")
        start = turns[(attempt - 1) % 2] if self.start == "auto" else self.start
        return replace(self, steps=steps, epochs=None, start=start)

    def normal(self, **changes: Any) -> "Recipe":
        """One such network, trained once on cross-entropy alone."""
        off: dict[str, Any] = dict.fromkeys(METHODS["local_independence"], 0)
        alone = replace(self, method="local_independence", n_members=1, attempts=1, **off)
        if "steps" in changes:
            changes["epochs"] = None  # or the recipe's epochs would override them
        return replace(alone, **changes)

    def weights(self, step: int) -> tuple[float, float]:
        """The weights of cos² and of the correlation term at this step.

        >>> Recipe(steps=100, lam=2, lam_ramp=(0, 0.5), correlation_ramp=(0.5, 1)).weights(25)
        (1.0, 0.0)
        """
        done = step / self.steps
        return (
            self.lam * _ramp(done, *self.lam_ramp),
            self.correlation_weight * _ramp(done, *self.correlation_ramp),
        )

    def rate_factor(self, step: int) -> float:
        """The share of `learning_rate` at this step. One cycle peaks at 30% of `steps`."""
        if self.schedule == "constant":
            return 1.0
        done = step % self.steps / self.steps  # D-BAT goes round once for each member
        if done < 0.3:
            return 0.04 + 0.96 * math.sin(math.pi / 2 * done / 0.3) ** 2
        return math.cos(math.pi / 2 * (done - 0.3) / 0.7) ** 2


def _ramp(done: float, start: float, end: float) -> float:
    return 1.0 if done >= end else 0.0 if done <= start else (done - start) / (end - start)


def _require_ramp(name: str, value: object) -> tuple[float, float]:
    if isinstance(value, list | tuple) and len(value) == 2:
        start, end = (require_number(name, bound) for bound in value)
        if start <= end <= 1:
            return start, end
    raise RuleSplitError(f"{name} must be [start, end] with 0 ≤ start ≤ end ≤ 1, got {value!r}")
