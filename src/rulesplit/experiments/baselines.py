"""The paper's Table 1: ordinary classifiers, with scikit-learn's defaults of 2018."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from tqdm import tqdm

from rulesplit.data.problems import Floats, Labels
from rulesplit.errors import require_count
from rulesplit.seeds import derive_seed


@dataclass(frozen=True)
class Baselines:
    """Whether to fit them, and on how many of the training rows the SVM is fitted."""

    enabled: bool = True
    svm_rows: int | None = None

    def __post_init__(self) -> None:
        if self.svm_rows is not None:
            require_count("svm_rows", self.svm_rows, minimum=100)

    def fit(
        self, x: Floats, y: Labels, seed: int, progress_bar: bool = False
    ) -> Iterator[tuple[str, Any, float]]:
        """Yield each one's name, the fitted model, and its accuracy on the rows that it saw."""
        if not self.enabled:
            return
        state = derive_seed(seed, "baselines")
        models = {
            "logistic_regression": LogisticRegression(solver="liblinear", random_state=state),
            "decision_tree": DecisionTreeClassifier(random_state=state),
            "random_forest": RandomForestClassifier(n_estimators=10, random_state=state),
            "svm": SVC(gamma="auto", random_state=state),
        }
        for name in tqdm(models, desc="baselines", unit="model", disable=not progress_bar):
            rows = slice(self.svm_rows if name == "svm" else None)
            model = models[name].fit(x[rows], y[rows])
            yield name, model, float(model.score(x[rows], y[rows]))
