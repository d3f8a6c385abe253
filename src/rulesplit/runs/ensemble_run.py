"""A run on rows: train the ensemble and the normal model, then score them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from rulesplit.arrays import Floats
from rulesplit.data.rows import RowsDataModule
from rulesplit.runs.explanations import explain_networks
from rulesplit.runs.folder import CHECKPOINT, MAPS, NORMAL_CHECKPOINT, save_arrays
from rulesplit.runs.scoring import diversity, rule_scores
from rulesplit.seeds import derive_seed
from rulesplit.training.checkpoint import save_ensemble
from rulesplit.training.ensemble import Ensemble, member_names
from rulesplit.training.fit import JUDGING_ROWS, Method, fit_ensemble
from rulesplit.training.runtime import Runtime

Data = TypeVar("Data", bound=RowsDataModule)


@dataclass(frozen=True, kw_only=True)
class EnsembleRun(Generic[Data]):
    """The paper's experiments add their baselines and figures to this."""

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
        described = {"source": self.data.source, "features": self.data.features}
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
        for name, predicted, accuracy in self.other_models():
            predictions[name], train_accuracy[name] = predicted, accuracy

        explained: dict[str, Any] = {}
        arrays, counterfactuals = {}, None
        if self.explain:
            explained["explanations"], counterfactuals = explain_networks(
                data, normal, ensemble, self.explain, self.seed
            )
            arrays = {
                "explained": data.test_x[: counterfactuals.shape[1]],
                "counterfactuals": counterfactuals,
            }
        save_arrays(folder / MAPS, arrays | self.maps(normal, ensemble, counterfactuals))

        probes = data.unlabelled
        if probes is None:
            probes = ensemble.probes(JUDGING_ROWS, derive_seed(self.seed, "selection")).numpy()
        weakest = min(train_accuracy[member] for member in members)
        cos2, local_mi = np.mean(ensemble.dependence(data.test_x if data.rules else data.x), 0)
        return {
            **rule_scores(
                predictions, members, data.test_labels, data.rules, score, data.test_groups
            ),
            "train_accuracy": train_accuracy,
            **diversity(ensemble.predict(probes), len(data.classes), weakest),
            "unlabelled_rows": 0 if data.unlabelled is None else len(data.unlabelled),
            "cos2": cos2,
            "local_mi": local_mi,
            "objectives": fitted.objectives,
            "chosen": fitted.chosen,
            "steps": ensemble.steps,
            "train_cpu_seconds": fitted.cpu_seconds,
            **explained,
            **self.record(folder),
        }
