"""A run on rows: train the ensemble and the normal model, then score them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from rulesplit.arrays import Floats
from rulesplit.data.rows import RowsDataModule
from rulesplit.experiments.folder import CHECKPOINT, MAPS, NORMAL_CHECKPOINT, save_arrays
from rulesplit.experiments.scoring import area_under_roc, diversity, rule_scores, unfit_members
from rulesplit.explain.fidelity import RADII, local_fidelity
from rulesplit.explain.spheres import GrowingSpheres
from rulesplit.seeds import derive_seed
from rulesplit.training.checkpoint import save_ensemble
from rulesplit.training.ensemble import MEAN, Ensemble, member_names
from rulesplit.training.fit import JUDGING_ROWS, Method, fit_ensemble
from rulesplit.training.runtime import Runtime

SHOWN = 8  # examples of each kind of disagreement
Data = TypeVar("Data", bound=RowsDataModule)


@dataclass(frozen=True, kw_only=True)
class EnsembleRun(Generic[Data]):
    """Trains and scores an ensemble and a normal model. Subclasses add baselines and figures."""

    data: Data
    model: Method
    normal: Method
    runtime: Runtime
    seed: int
    explain: int = 0  # test rows

    @property
    def inputs(self) -> dict[str, str]:
        """Checksums of what it reads, which must not change before a resume."""
        return self.data.checksums()

    def other_models(self) -> Iterator[tuple[str, NDArray[Any], float]]:
        """The name, test predictions and training accuracy of any further models."""
        yield from ()

    def maps(
        self, normal: Ensemble, ensemble: Ensemble, counterfactuals: Floats | None
    ) -> dict[str, Any]:
        """The arrays that this problem's figures need."""
        return {}

    def record(self, folder: Path) -> dict[str, Any]:
        """Write any further files, and return any further metrics."""
        described: dict[str, Any] = {"source": self.data.source, "features": self.data.features}
        described["encoder"] = self.data.encoder
        return {"classes": self.data.classes} | {k: v for k, v in described.items() if v}

    def run(self, folder: Path) -> dict[str, Any]:
        """Write the checkpoints and maps into `folder`, and return the metrics."""
        data, common = self.data, (self.data, self.seed, self.runtime)
        fitted = fit_ensemble(self.model, *common)
        save_ensemble(ensemble := fitted.ensemble, folder / CHECKPOINT)
        normal = fit_ensemble(self.normal, *common, name="normal").ensemble
        save_ensemble(normal, folder / NORMAL_CHECKPOINT)

        members, score = member_names(ensemble.n_members), ensemble.target.score
        predictions: dict[str, NDArray[Any]] = {}
        train_accuracy: dict[str, float] = {}
        for names, network in ((["normal"], normal), (members, ensemble)):
            predictions |= zip(names, network.predict(data.test_x).T, strict=True)
            scores = [score(predicted, data.y) for predicted in network.predict(data.x).T]
            train_accuracy |= zip(names, scores, strict=True)
        on_one_label: dict[str, Any] = {}
        if len(data.rules) == 1:
            predictions[MEAN] = ensemble.predict_mean(data.test_x)
            train_accuracy[MEAN] = score(ensemble.predict_mean(data.x), data.y)
            if data.classes:
                on_one_label["auc"] = _areas(data, normal, ensemble)
        for name, predicted, accuracy in self.other_models():
            predictions[name], train_accuracy[name] = predicted, accuracy

        explained: dict[str, Any] = {}
        arrays, counterfactuals = dict[str, Any](), None
        if self.explain:
            explained["explanations"], counterfactuals = explain_networks(
                data, normal, ensemble, self.explain, self.seed
            )
            arrays = {
                "explained": data.test_x[: counterfactuals.shape[1]],
                "counterfactuals": counterfactuals,
            }
        if shown := _disagreements(data, ensemble):
            if isinstance(next(iter(shown.values()))[0], str):
                explained["disagreements"] = shown
            else:
                arrays |= {"shown": list(shown)} | {
                    f"shown_{i}": v for i, v in enumerate(shown.values())
                }
        save_arrays(folder / MAPS, arrays | self.maps(normal, ensemble, counterfactuals))

        probes = data.unlabelled
        if probes is None:
            probes = ensemble.probes(JUDGING_ROWS, derive_seed(self.seed, "selection")).numpy()
        fits = {member: train_accuracy[member] for member in members}
        guessing = np.bincount(data.y).max() / len(data.y) if data.classes else 0.0
        cos2, local_mi = np.mean(ensemble.dependence(data.test_x if data.rules else data.x), 0)
        return {
            **rule_scores(
                predictions, members, data.test_labels, data.rules, score, data.test_groups
            ),
            **on_one_label,
            "train_accuracy": train_accuracy,
            "guessing": guessing,
            "unfit_members": unfit_members(fits, guessing),
            "members": _kind_of_member(ensemble),
            **diversity(ensemble.predict(probes), len(data.classes), min(fits.values())),
            "unlabelled_rows": 0 if data.unlabelled is None else len(data.unlabelled),
            "cos2": cos2,
            "local_mi": local_mi,
            "objectives": fitted.objectives,
            "chosen": fitted.chosen,
            "steps": ensemble.steps,
            "train_cpu_seconds": fitted.cpu_seconds,
            **fitted.seen,
            **explained,
            **self.record(folder),
        }


def _kind_of_member(ensemble: Ensemble) -> str:
    if ensemble.custom_member:
        return "your own modules"
    return "linear heads" if ensemble.wide else "networks"


def _areas(data: RowsDataModule, normal: Ensemble, ensemble: Ensemble) -> dict[str, float | None]:
    """The test AUC of the normal model, of each member and of their mean."""
    each = ensemble.predict_proba(data.test_x)
    models = {"normal": normal.predict_proba(data.test_x)[:, 0], MEAN: each.mean(1)}
    models |= zip(member_names(ensemble.n_members), each.swapaxes(0, 1), strict=True)
    return {name: area_under_roc(p, data.test_labels[:, 0]) for name, p in models.items()}


def _disagreements(data: RowsDataModule, ensemble: Ensemble) -> dict[str, Any]:
    """Images or texts on which members confidently disagree, grouped by the members' answers."""
    x = data.test_x if data.unlabelled is None else data.unlabelled
    if not (len(x) and data.classes and data.examples([0])):
        return {}
    answers, z = ensemble.predict(x), ensemble.log_odds(x)
    sureness = (np.abs(z) if z.ndim == 2 else np.diff(np.sort(z)[..., -2:])[..., 0]).min(1)
    kinds, kind, counts = np.unique(answers, axis=0, return_inverse=True, return_counts=True)
    shown = {}
    for index in [i for i in np.argsort(-counts) if np.ptp(kinds[i])][:6]:
        rows = [row for row in np.argsort(-sureness) if kind[row] == index][:SHOWN]
        title = "\n".join(f"Member {m + 1}: {data.classes[c]}" for m, c in enumerate(kinds[index]))
        shown[title] = data.examples(rows)
    return shown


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
