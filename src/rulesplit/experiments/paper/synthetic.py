"""The paper's 2D and 8D problems, and the arrays from which their figures are drawn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
from torch.quasirandom import SobolEngine

from rulesplit.arrays import Floats
from rulesplit.data.synthetic import ProblemDataModule
from rulesplit.errors import RuleSplitError
from rulesplit.experiments.paper.baselines import RunWithBaselines
from rulesplit.seeds import derive_seed
from rulesplit.training.ensemble import Ensemble

SHOWN_ROWS = 2000


@dataclass(frozen=True, kw_only=True)
class SyntheticRun(RunWithBaselines[ProblemDataModule]):
    def __post_init__(self) -> None:
        if not isinstance(self.data, ProblemDataModule):
            raise RuleSplitError("your own data._target_ takes experiment=datamodule")

    def maps(
        self, normal: Ensemble, ensemble: Ensemble, counterfactuals: Floats | None
    ) -> dict[str, Any]:
        return plane_maps(self.data, normal, ensemble, self.seed)


def plane_maps(
    data: ProblemDataModule, normal: Ensemble, ensemble: Ensemble, seed: int
) -> dict[str, Any]:
    """Evaluate the models on a grid over each plane that a rule uses.

    Further columns are averaged over evenly spread draws. Arrays are indexed (plane, [model,] row,
    column), with the normal model first.
    """
    problem = data.problem
    planes = list(dict.fromkeys(rule.columns for rule in problem.rules))
    side, draws = (160, 1) if problem.n_features == 2 else (48, 16)
    axis = np.linspace(-problem.limit, problem.limit, side)
    sobol = SobolEngine(problem.n_features, scramble=True, seed=derive_seed(seed, "maps"))
    others = (2 * sobol.draw(draws).double().numpy() - 1) * problem.limit

    log_odds, probability, information = [], [], []
    for plane in planes:
        points = np.tile(others, (side, side, 1, 1))  # (side, side, draws, D)
        points[..., plane[0]], points[..., plane[1]] = axis[:, None], axis[:, None, None]
        rows = points.reshape(-1, problem.n_features)
        z = np.hstack([normal.log_odds(rows), ensemble.log_odds(rows)]).T
        z = z.reshape(-1, side, side, draws)
        log_odds.append(z.mean(-1))
        probability.append(expit(z).mean(-1))
        nats = ensemble.dependence(rows)[:, 1]
        information.append(nats.reshape(side, side, draws).mean(-1))

    return {
        "axis": axis,
        "planes": planes,
        "x": data.x[:SHOWN_ROWS],
        "y": data.y[:SHOWN_ROWS],
        "log_odds": np.array(log_odds, np.float32),
        "probability": np.array(probability, np.float32),
        "information": np.array(information, np.float32),
    }
