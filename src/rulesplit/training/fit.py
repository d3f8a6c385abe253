"""The one training path, shared by the experiments and the estimator."""

import time
from dataclasses import dataclass

import numpy as np
import torch

from rulesplit.data.modules import RowsDataModule
from rulesplit.data.problems import Floats
from rulesplit.errors import RuleSplitError
from rulesplit.seeds import derive_seed
from rulesplit.training.ensemble import Ensemble, MemberFactory
from rulesplit.training.peers import make_ensemble
from rulesplit.training.recipe import Recipe
from rulesplit.training.runtime import Runtime

JUDGING_ROWS = 4096


@dataclass(frozen=True)
class Fitted:
    """The best ensemble, on the CPU and in evaluation mode, and each attempt's objective."""

    ensemble: Ensemble
    objectives: dict[str, float]
    chosen: str
    cpu_seconds: float  # of all attempts, before and after any resume


def fit_ensemble(
    recipe: Recipe,
    data: RowsDataModule,
    seed: int = 0,
    runtime: Runtime | None = None,
    member: MemberFactory | None = None,
    name: str = "ensemble",
    stream: str | None = None,
    weight_decay: float = 0.0,
) -> Fitted:
    """Train from fresh weights until the objective is `good_enough`, at most `attempts` times.

    The attempt with the lowest training objective wins. It is measured on training rows and
    probes that are the same for every attempt, so no true rule takes part in the choice.
    `name` labels the logs. With `seed` it decides the first weights, unless `stream` is given.
    """
    runtime, started = runtime or Runtime(), time.process_time()
    n_features = data.x.shape[1]
    judging_seed = derive_seed(seed, "judging")
    rows = np.random.default_rng(judging_seed).permutation(len(data.x))[:JUDGING_ROWS]
    x, y = torch.from_numpy(data.x[rows]), torch.from_numpy(data.y[rows]).float()

    ensembles, objectives, earlier = {}, {}, 0.0
    for attempt in range(1, recipe.attempts + 1):
        stage = name if attempt == 1 else f"{name}_attempt_{attempt}"
        attempt_seed = derive_seed(seed, stream or name, attempt)
        with runtime.isolated(attempt_seed):
            settled = recipe.for_attempt(attempt, n_features, data.steps_per_epoch)
            ensemble = make_ensemble(settled, n_features, attempt_seed, member)
            ensemble.weight_decay = weight_decay
            ensemble.adapt_to(data)
            _check_trainable(ensemble, data.x[:2])
            earlier += runtime.fit(ensemble, data, ensemble.total_steps, stage)
            ensemble.cpu().eval().zero_grad()
            probes = ensemble.probes(JUDGING_ROWS if recipe.probes else 0, judging_seed)
            ensembles[stage], objectives[stage] = ensemble, ensemble.objective(x, y, probes)
        if objectives[stage] <= recipe.good_enough:
            break
    chosen = min(objectives, key=objectives.__getitem__)
    return Fitted(ensembles[chosen], objectives, chosen, earlier + time.process_time() - started)


def _check_trainable(ensemble: Ensemble, rows: Floats) -> None:
    if not ensemble.box.varies.any():
        raise RuleSplitError("every column is constant, so there is no rule to learn")
    try:
        ensemble.pairwise_cos2(rows)  # this also gives lazy modules their weights
    except (RuntimeError, TypeError) as error:
        raise RuleSplitError(
            f"the member cannot be differentiated on rows of {ensemble.n_features} columns: {error}"
        ) from error
    if not any(weights.requires_grad for weights in ensemble.parameters()):
        raise RuleSplitError("the member has no weights to train")
