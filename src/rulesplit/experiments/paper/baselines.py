"""The paper's Table 1: common classifiers, with scikit-learn's defaults of 2018."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from rulesplit.arrays import Floats, Ints
from rulesplit.errors import require_choice, require_count
from rulesplit.experiments.ensemble_run import Data, EnsembleRun
from rulesplit.seeds import derive_seed


class _SVM:
    """scikit-learn's SVC, with its kernel summed by matrix products: libsvm predicts row by row."""

    def __init__(self, random_state: int) -> None:
        from sklearn.svm import SVC

        self.svc = SVC(gamma="auto", random_state=random_state, cache_size=400)

    def fit(self, x: Floats, y: Ints) -> "_SVM":
        self.svc.fit(x, y)
        return self

    def predict(self, x: Floats) -> Ints:
        vectors = torch.from_numpy(self.svc.support_vectors_).float()
        weights, gamma = torch.from_numpy(self.svc.dual_coef_[0]).float(), 1 / x.shape[1]
        right, sums = torch.cat([vectors, vectors.square().sum(1, True) / -2], dim=1), []
        for rows in torch.from_numpy(x).float().split(32):
            left = 2 * gamma * torch.nn.functional.pad(rows, (0, 1), value=1)
            exponents = torch.addmm(-gamma * rows.square().sum(1, True), left, right.T)
            sums.append(exponents.clamp_(min=-60).exp_() @ weights)  # underflow is slow
        return np.asarray(torch.cat(sums).numpy() + self.svc.intercept_ > 0, np.intp)


@dataclass(frozen=True)
class Baselines:
    """Table 1's four classifiers. `svm_rows` limits the SVM's training rows, since it is slow."""

    enabled: bool = True
    svm_rows: int | None = None

    def __post_init__(self) -> None:
        require_choice("baselines.enabled", self.enabled, (True, False))
        if self.svm_rows is not None:
            require_count("svm_rows", self.svm_rows, minimum=100)

    def fit(
        self, x: Floats, y: Ints, seed: int, progress_bar: bool = False
    ) -> Iterator[tuple[str, Any, float]]:
        """Yield each one's name, the fitted model, and its accuracy on the rows that it saw."""
        if not self.enabled:
            return
        from sklearn.ensemble import RandomForestClassifier  # these take a second to import
        from sklearn.linear_model import LogisticRegression
        from sklearn.tree import DecisionTreeClassifier

        state = derive_seed(seed, "baselines")
        models = {
            "logistic_regression": LogisticRegression(solver="liblinear", random_state=state),
            "decision_tree": DecisionTreeClassifier(random_state=state),
            "random_forest": RandomForestClassifier(n_estimators=10, random_state=state),
            "svm": _SVM(state),
        }
        for name in tqdm(models, desc="baselines", unit="model", disable=not progress_bar):
            rows = self._svm_subset(y) if name == "svm" else slice(None)
            model = models[name].fit(x[rows], y[rows])
            yield name, model, float(np.mean(model.predict(x[rows]) == y[rows]))

    def _svm_subset(self, y: Ints) -> NDArray[np.intp]:
        # Its kernel is so narrow that away from the rows it predicts its intercept's sign,
        # which a slightly uneven subset would flip.
        half = None if self.svm_rows is None else self.svm_rows // 2
        return np.sort(np.concatenate([np.flatnonzero(y == label)[:half] for label in (0, 1)]))


@dataclass(frozen=True, kw_only=True)
class RunWithBaselines(EnsembleRun[Data]):
    baselines: Baselines

    def other_models(self) -> Iterator[tuple[str, NDArray[Any], float]]:
        data, progress_bar = self.data, self.runtime.progress_bar
        for name, model, accuracy in self.baselines.fit(data.x, data.y, self.seed, progress_bar):
            yield name, model.predict(data.test_x), accuracy
