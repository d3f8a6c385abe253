"""A run on rows: train the ensemble and the normal model, then score them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from rulesplit.arrays import Floats
from rulesplit.data.rows import RowsDataModule
from rulesplit.experiments.evaluation import Scored, answer, scores_on_rules
from rulesplit.experiments.folder import CHECKPOINT, MAPS, NORMAL_CHECKPOINT, save_arrays
from rulesplit.experiments.scoring import diversity, unfit_members
from rulesplit.explain.fidelity import RADII, local_fidelity
from rulesplit.explain.spheres import GrowingSpheres
from rulesplit.nn.members import OnTrunks
from rulesplit.seeds import derive_seed
from rulesplit.training.answers import member_names
from rulesplit.training.checkpoint import save_ensemble
from rulesplit.training.ensemble import Ensemble
from rulesplit.training.finetuning import FineTuning
from rulesplit.training.fit import Fitted, Method, fit_ensemble, judging_rows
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
    finetune: FineTuning | None = None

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
        described |= {"encoder": self.data.encoder, "reading": self.data.reading}
        return {"classes": self.data.classes} | {k: v for k, v in described.items() if v}

    def run(self, folder: Path) -> dict[str, Any]:
        """Write the checkpoints and maps into `folder`, and return the metrics."""
        prefix = "frozen_" if self.finetune else ""
        fitted, normal = (
            fit_ensemble(method, self.data, self.seed, self.runtime, prefix + name, name)
            for name, method in {"ensemble": self.model, "normal": self.normal}.items()
        )
        shown = _disagreements(self.data, fitted.ensemble)
        if not self.finetune:
            return self._results(folder, self.data, fitted, normal.ensemble, shown)

        pixels, heads = self.finetune.pixels(self.data, self.runtime.device), fitted
        test = answer(self.data, "test", normal.ensemble, heads.ensemble)
        frozen = scores_on_rules(test, self.data, heads.ensemble)
        tuned = []
        for name, method, first in (
            ("ensemble", self.model, heads),
            ("normal", self.normal, normal),
        ):
            share = first.ensemble.steps / heads.ensemble.steps
            second = self.finetune.method(method, first.ensemble, pixels, share)
            tuned.append(fit_ensemble(second, pixels, self.seed, self.runtime, name))
        fitted = replace(tuned[0], cpu_seconds=tuned[0].cpu_seconds + heads.cpu_seconds)
        return self._results(folder, pixels, fitted, tuned[1].ensemble, shown) | {"frozen": frozen}

    def _results(
        self,
        folder: Path,
        data: RowsDataModule,
        fitted: Fitted,
        normal: Ensemble,
        shown: dict[str, Any],
    ) -> dict[str, Any]:
        save_ensemble(ensemble := fitted.ensemble, folder / CHECKPOINT)
        save_ensemble(normal, folder / NORMAL_CHECKPOINT)
        train, val, pool, test = (
            answer(data, split, normal, ensemble, self.runtime.device)
            for split in ("train", "val", "unlabelled", "test")
        )
        assert train is not None

        def accuracies(scored: Scored, with_mean: bool) -> dict[str, float]:
            predictions = scored.predictions(with_mean).items()
            return {name: ensemble.target.score(each, scored.labels) for name, each in predictions}

        train_accuracy, others = accuracies(train, len(data.rules) == 1), {}
        for name, predicted, accuracy in self.other_models():
            others[name], train_accuracy[name] = predicted, accuracy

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
        if shown:
            if isinstance(next(iter(shown.values()))[0], str):
                explained["disagreements"] = shown
            else:
                arrays |= {"shown": list(shown)} | {
                    f"shown_{i}": v for i, v in enumerate(shown.values())
                }
        save_arrays(folder / MAPS, arrays | self.maps(normal, ensemble, counterfactuals))

        if pool:
            apart = pool.members.each
        else:
            count = judging_rows(ensemble)
            apart = ensemble.predict(ensemble.probes(count, derive_seed(self.seed, "selection")))
        fits = {member: train_accuracy[member] for member in train.members.by_name}
        guessing = np.bincount(train.labels).max() / len(train.labels) if data.classes else 0.0
        cos2, local_mi = np.mean(ensemble.dependence(data.test_x if data.rules else data.x), 0)
        return {
            **scores_on_rules(test, data, ensemble, others),
            **({"val_accuracy": accuracies(val, with_mean=True)} if val else {}),
            "train_accuracy": train_accuracy,
            "guessing": guessing,
            "unfit_members": unfit_members(fits, guessing),
            "members": _kind_of_member(ensemble),
            **diversity(apart, len(data.classes), min(fits.values())),
            "unlabelled_rows": data.n_unlabelled,
            "cos2": cos2,
            "local_mi": local_mi,
            "objectives": fitted.objectives,
            "chosen": fitted.chosen,
            "steps": ensemble.steps,
            "stopped_at": ensemble.steps_done
            if ensemble.steps_done < ensemble.total_steps
            else None,
            "train_cpu_seconds": fitted.cpu_seconds,
            **fitted.seen,
            **explained,
            **self.record(folder),
        }


def _kind_of_member(ensemble: Ensemble) -> str:
    if isinstance(ensemble.members, OnTrunks):
        shared = len(ensemble.members.trunks) == 1
        return "heads on a fine-tuned encoder" if shared else "fine-tuned copies of the encoder"
    if ensemble.custom_member:
        return "convolutional networks" if ensemble.is_built_in else "your own modules"
    return "linear heads" if ensemble.wide else "networks"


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
