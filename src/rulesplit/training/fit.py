"""The one training path, shared by the experiments and the estimator."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import torch

from rulesplit.data.rows import RowsDataModule
from rulesplit.errors import RuleSplitError, require_choice, require_count, require_number
from rulesplit.seeds import derive_seed
from rulesplit.training.ensemble import Ensemble
from rulesplit.training.local_independence import LocalIndependence
from rulesplit.training.member_choice import suits_linear_heads
from rulesplit.training.peers import RandomRestarts
from rulesplit.training.prediction import MOST_VALUES
from rulesplit.training.runtime import Runtime

JUDGING_ROWS = 4096


class Method:
    """A subclass of `Ensemble` with its `settings`, and when to train it again from the start.

    `prepare` may change each new ensemble before it trains.

    >>> data = RowsDataModule([[0.0], [1.0]], [0, 1])
    >>> Method(LocalIndependence, n_members=3, epochs=7).build(data).steps
    7
    """

    def __init__(
        self,
        kind: type[Ensemble] = LocalIndependence,
        *,
        attempts: int = 4,
        good_enough: float = 0.02,
        epochs: int | None = None,
        prepare: Callable[[Any], None] | None = None,
        **settings: Any,
    ) -> None:
        self.kind, self.settings, self.prepare = kind, settings, prepare
        self.attempts = require_count("attempts", attempts)
        self.good_enough = require_number("good_enough", good_enough)
        self.epochs = None if epochs is None else require_count("epochs", epochs)

    def for_data(self, data: RowsDataModule, seed: int = 0) -> "Method":
        """This method, with what was left open settled: the number of members, and their kind."""
        chosen: dict[str, Any] = {}
        if self.settings.get("n_members") is None:
            chosen["n_members"] = max(2, len(data.rules))
        wide = self.settings.get("wide", "auto")
        require_choice("wide", wide, ("auto", True, False))
        if wide == "auto":
            open_choice = len(data.shape) == 1 and self.settings.get("member") is None
            chosen["wide"] = bool(data.encoder) or (
                open_choice and suits_linear_heads(data.x, data.y, seed)
            )
        return self.changed(**chosen)

    def build(self, data: RowsDataModule, seed: int = 0, attempt: int = 1) -> Ensemble:
        """An untrained ensemble for this data, with `epochs` turned into `steps`.

        Curved rules gain if the labels are fitted first, but an attempt that fails has mostly
        parted too late. So from the second attempt λ has no ramp, and from the third the
        members start apart.
        """
        settings, n_features = dict(self.for_data(data, seed).settings), data.x.shape[1]
        if self.epochs:
            settings["steps"] = self.epochs * data.steps_per_epoch
        settings["shape"] = settings.get("shape") or data.shape
        if attempt > 1:
            settings["lam_ramp"] = 0, 0
        if attempt > 2 and settings.get("start", "columns") == "columns":
            settings["start"] = "apart"
        ensemble = self.kind(n_features=n_features, classes=data.classes, seed=seed, **settings)
        ensemble.adapt_to(data)
        if self.prepare:
            self.prepare(ensemble)
        if not ensemble.box.varies.any():
            raise RuleSplitError("every column is constant, so there is no rule to learn")
        try:
            ensemble.dependence(data.x[:2])  # this also gives lazy modules their weights
        except RuleSplitError:
            raise
        except (RuntimeError, TypeError, ValueError, IndexError) as error:
            rows, advice = f"{n_features} columns", ""
            if len(ensemble.shape) > 1:
                rows, advice = (
                    f"shape {ensemble.shape}",
                    "; if it takes flat rows, set model.shape=[-1]",
                )
            raise RuleSplitError(
                f"the member cannot be differentiated on rows of {rows}: {error}{advice}"
            ) from error
        if not any(weights.requires_grad for weights in ensemble.parameters()):
            raise RuleSplitError("the member has no weights to train")
        return ensemble

    def changed(self, **changes: Any) -> "Method":
        own = {
            name: getattr(self, name) for name in ("attempts", "good_enough", "epochs", "prepare")
        }
        return Method(self.kind, **own | self.settings | changes)

    def normal(self, length: float = 1.0, **changes: Any) -> "Method":
        """One such network, trained once on the labels alone, for `length` times the `steps`."""
        shared = signature(Ensemble).parameters.keys() - {"lam", "probes", "layout"}
        settings = {name: value for name, value in self.settings.items() if name in shared}
        settings |= {"n_members": 1, "attempts": 1}
        if "steps" in settings:
            share = require_number("normal.length", length, positive=True)
            settings["steps"] = math.ceil(share * require_count("steps", settings["steps"]))
        settings["epochs"] = None if "steps" in changes else changes.pop("epochs", self.epochs)
        changes.pop("epochs", None)
        return Method(RandomRestarts, **settings | changes)


@dataclass(frozen=True)
class Fitted:
    """The best ensemble, on the CPU and in evaluation mode, and each attempt's objective."""

    ensemble: Ensemble
    objectives: dict[str, float]
    chosen: str
    cpu_seconds: float  # of all attempts, before and after any resume
    residual: float  # of the chosen attempt; see `objective`
    seen: dict[str, float]  # what `Ensemble.finish` returned


def fit_ensemble(
    method: Method,
    data: RowsDataModule,
    seed: int = 0,
    runtime: Runtime | None = None,
    name: str = "ensemble",
    stream: str | None = None,
) -> Fitted:
    """Train from fresh weights until the objective is `good_enough`, at most `attempts` times.

    The attempt with the lowest objective wins, so no true rule takes part in the choice.
    `name` labels the logs. With `seed` it decides the first weights, unless `stream` is given.
    """
    runtime, started = runtime or Runtime(), time.process_time()
    method = method.for_data(data, seed)
    ensembles, objectives, residuals, earlier = {}, {}, {}, 0.0
    for attempt in range(1, method.attempts + 1):
        stage = name if attempt == 1 else f"{name}_attempt_{attempt}"
        attempt_seed = derive_seed(seed, stream or name, attempt)
        with runtime.isolated(attempt_seed):
            ensembles[stage] = ensemble = method.build(data, attempt_seed, attempt)
            earlier += runtime.fit(ensemble, data, stage)
            ensemble.cpu().eval().zero_grad()
            objectives[stage], residuals[stage] = objective(ensemble, data, seed)
        if residuals[stage] <= method.good_enough:
            break
    chosen = min(objectives, key=objectives.__getitem__)
    seen = ensembles[chosen].finish(data)
    seconds = earlier + time.process_time() - started
    return Fitted(ensembles[chosen], objectives, chosen, seconds, residuals[chosen], seen)


def judging_rows(ensemble: Ensemble) -> int:
    """How many rows or probes judge an ensemble. Large images allow few."""
    return int(np.clip(MOST_VALUES // ensemble.n_features, 16, JUDGING_ROWS))


def objective(
    ensemble: Ensemble, data: RowsDataModule, seed: int, count: int = JUDGING_ROWS
) -> tuple[float, float]:
    """The last step's loss and any `doubt`, over M, on the same rows and probes for every attempt.

    The second value is for `good_enough`. It differs if the step returns a `residual`: the part
    of its loss that can fall to 0.
    """
    seed, last = derive_seed(seed, "judging"), ensemble.total_steps - 1
    count = min(count, judging_rows(ensemble))
    rows = np.random.default_rng(seed).permutation(len(data.x))[:count]
    labelled = [torch.from_numpy(each) for each in (data.x[rows], data.y[rows], rows)]
    probes = ensemble.draw_probes(count if ensemble.n_probes else 0, seed)
    batch = ensemble.batch([*labelled, *probes], last)
    terms = ensemble.training_step(batch, 0)
    loss = terms.get("loss") if isinstance(terms, dict) else terms
    if not torch.is_tensor(loss) or loss.numel() != 1 or not loss.requires_grad:
        raise RuleSplitError(
            f"{type(ensemble).__name__}.training_step must return a dict whose `loss` is one "
            "differentiable number"
        )
    for name, term in terms.items() if isinstance(terms, dict) else ():
        if np.prod(np.shape(term)) != 1:
            raise RuleSplitError(f"the term {name!r} of training_step must be one number")
    ensemble.require_finite(loss, last + 1)
    residual = terms.get("residual", loss) if isinstance(terms, dict) else loss
    decay, members = ensemble.weight_penalty(), ensemble.n_members
    return ((loss + decay).item() + ensemble.doubt(batch)) / members, residual.item() / members
