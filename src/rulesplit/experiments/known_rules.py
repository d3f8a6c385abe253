"""An experiment on a problem with known rules: train every model, then score it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from rulesplit.data.modules import KnownRulesDataModule, ProblemDataModule
from rulesplit.data.problems import Floats, Labels
from rulesplit.experiments.baselines import Baselines
from rulesplit.experiments.explanations import explain_networks
from rulesplit.experiments.folder import CHECKPOINT, MAPS, NORMAL_CHECKPOINT, save_arrays
from rulesplit.experiments.maps import plane_maps
from rulesplit.experiments.scoring import match_members, rule_accuracy
from rulesplit.training.checkpoint import save_ensemble
from rulesplit.training.ensemble import Ensemble, MemberFactory, member_names
from rulesplit.training.fit import fit_ensemble
from rulesplit.training.recipe import Recipe
from rulesplit.training.runtime import Runtime

Data = TypeVar("Data", bound=KnownRulesDataModule)


@dataclass(frozen=True)
class KnownRulesExperiment(ABC, Generic[Data]):
    """The ensemble, the normal model and any baselines, on the same rows."""

    data: Data
    recipe: Recipe
    normal_recipe: Recipe
    baselines: Baselines
    runtime: Runtime
    seed: int
    member: MemberFactory | None = None
    explained_rows: int = 0

    @property
    def inputs(self) -> dict[str, str]:
        return {}

    def run(self, folder: Path) -> dict[str, Any]:
        """Write the checkpoints and maps into `folder`, and return the metrics."""
        with self.runtime.isolated(self.seed):
            return self._run(folder)

    @abstractmethod
    def maps(
        self, normal: Ensemble, ensemble: Ensemble, counterfactuals: Floats | None
    ) -> dict[str, Any]:
        """The arrays that this problem's figures need."""

    def record(self, folder: Path) -> dict[str, Any]:
        """Write any further files, and return any further metrics."""
        return {}

    def _run(self, folder: Path) -> dict[str, Any]:
        data, common = self.data, (self.data, self.seed, self.runtime, self.member)
        fitted = fit_ensemble(self.recipe, *common)
        ensemble = fitted.ensemble
        save_ensemble(ensemble, folder / CHECKPOINT)
        normal = fit_ensemble(self.normal_recipe, *common, name="normal").ensemble
        save_ensemble(normal, folder / NORMAL_CHECKPOINT)

        members = member_names(self.recipe.n_members)
        predictions: dict[str, Labels] = {}
        train_accuracy: dict[str, float] = {}
        for names, network in ((["normal"], normal), (members, ensemble)):
            predictions.update(zip(names, network.log_odds(data.test_x).T > 0, strict=True))
            correct = (network.log_odds(data.x).T > 0) == data.y
            train_accuracy.update(zip(names, correct.mean(1).tolist(), strict=True))
        baselines = self.baselines.fit(data.x, data.y, self.seed, self.runtime.progress_bar)
        for name, model, score in baselines:
            predictions[name], train_accuracy[name] = model.predict(data.test_x), score

        explained: dict[str, Any] = {}
        arrays, counterfactuals = {}, None
        if count := self.explained_rows:
            explained["explanations"], counterfactuals = explain_networks(
                data, normal, ensemble, count, self.seed
            )
            arrays = {
                "explained": data.test_x[: counterfactuals.shape[1]],
                "counterfactuals": counterfactuals,
            }
        save_arrays(folder / MAPS, arrays | self.maps(normal, ensemble, counterfactuals))

        accuracy = rule_accuracy(predictions, data.test_labels, data.rules)
        matched = match_members({member: accuracy[member] for member in members})
        return {
            "accuracy": accuracy,
            "recovery": {rule: accuracy[m][rule] if m else None for rule, m in matched.items()},
            "matched": matched,
            "train_accuracy": train_accuracy,
            "cos2": float(ensemble.pairwise_cos2(data.test_x).mean()),
            "local_mi": float(ensemble.pairwise_cos2(data.test_x, as_information=True).mean()),
            "objectives": fitted.objectives,
            "chosen": fitted.chosen,
            "steps": ensemble.recipe.steps,
            "train_cpu_seconds": fitted.cpu_seconds,
            **self.runtime.describe(),
            **explained,
            **self.record(folder),
        }


class SyntheticExperiment(KnownRulesExperiment[ProblemDataModule]):
    """The paper's 2D and 8D problems."""

    def maps(
        self, normal: Ensemble, ensemble: Ensemble, counterfactuals: Floats | None
    ) -> dict[str, Any]:
        return plane_maps(self.data, normal, ensemble, self.seed)
