"""Are the members simpler than the normal model? Their counterfactuals and Local Fidelity tell."""

from functools import partial
from typing import Any

import numpy as np

from rulesplit.arrays import Floats
from rulesplit.data.rows import RowsDataModule
from rulesplit.explain.fidelity import RADII, local_fidelity
from rulesplit.explain.spheres import GrowingSpheres
from rulesplit.seeds import derive_seed
from rulesplit.training.ensemble import Ensemble, member_names

REFERENCE_ROWS = 2000


def explain_networks(
    data: RowsDataModule, normal: Ensemble, ensemble: Ensemble, count: int, seed: int
) -> tuple[dict[str, Any], Floats]:
    """Explain the first `count` test rows: measures, and counterfactuals (networks, rows, D).

    The normal model comes first. A counterfactual that was not found is NaN. The true rules are
    used only to say what share of each move falls in each rule's columns.
    """
    reference = data.test_x[:REFERENCE_ROWS].copy()
    if data.slack is not None:
        reference[:, data.slack] = 0  # with no spread, they add nothing to a ball
    frozen = [] if data.slack is None else np.flatnonzero(data.slack).tolist()
    rows, state = reference[:count], derive_seed(seed, "explanations")
    networks = {"normal": partial(normal.predict, member=0)}
    for index, name in enumerate(member_names(ensemble.n_members)):
        networks[name] = partial(ensemble.predict, member=index)

    measures, counterfactuals, columns = {}, [], data.rule_columns()
    for name, predict in networks.items():
        answers = GrowingSpheres(predict, reference, frozen=frozen, random_state=state).explain(
            rows
        )
        found = answers.found
        counterfactuals.append(np.where(found[:, None], answers.counterfactuals, np.nan))
        squares = np.square(answers.moves[found])
        shares = [] if columns is None else columns @ (squares / squares.sum(1, keepdims=True)).T
        balls = local_fidelity(predict, reference, rows, random_state=state).table.groupby("radius")
        measures[name] = {
            "found": float(found.mean()),
            "l0": _mean(answers.l0[found]),
            "l2": _mean(answers.l2[found]),
            "share": dict(zip(data.rules, map(_mean, shares), strict=False)),
            "radii": list(RADII),
            **{key: balls[key].mean().tolist() for key in ("fidelity", "constant")},
        }
    return measures, np.array(counterfactuals)


def _mean(values: Floats) -> float | None:
    return float(values.mean()) if len(values) else None
