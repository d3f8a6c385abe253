"""The scikit-learn estimator."""

from collections.abc import Collection
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted

from rulesplit.data.problems import Floats
from rulesplit.data.schema import Name
from rulesplit.data.sizes import require_size
from rulesplit.data.target import number_classes
from rulesplit.discovery.findings import Findings, find_rules
from rulesplit.errors import RuleSplitError, require_choice, require_count, require_number
from rulesplit.training.recipe import Recipe
from rulesplit.training.runtime import DEVICES, Runtime

MOST_WANTED = 64


class RuleSplitClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Find the different rules that each predict the label of a table.

    Columns may hold numbers in any units, text, categories, booleans, dates and missing values.
    docs/estimator.md lists the fitted attributes, and docs/discovery.md gives the method.

    Args:
        n_rules: "auto" for as many as stay accurate and different, which may be none; or a number.
        tolerance: how far a rule's balanced accuracy may trail the best model's.
        keep: columns to use although they look like identifiers or copies.
        lam: λ, the weight of the penalty on non-orthogonal gradients.
        correlation_weight: the weight of the penalty on correlated predictions away from the rows.
        width: units in each of a member's two hidden layers.
        steps: the most training steps in one attempt.
        learning_rate: the peak rate.
        attempts: the most times to train from fresh weights. A good attempt ends the search.
        device: "auto", "cpu" or "cuda". The fitted model always predicts on the CPU.
        random_state: an int, a NumPy generator, or None for a fresh seed.

    >>> dose = np.random.default_rng(0).uniform(0, 10, 400)
    >>> X = pd.DataFrame({"dose": dose, "ward": np.where(dose > 5, "east", "west")})
    >>> model = RuleSplitClassifier(random_state=0).fit(X, dose > 5)
    >>> sorted(rule.columns for rule in model.rules_)
    [('dose',), ('ward',)]
    """

    def __init__(
        self,
        n_rules: int | str = "auto",
        *,
        tolerance: float = 0.025,
        keep: Collection[Name] = (),
        lam: float = Recipe.lam,
        correlation_weight: float = Recipe.correlation_weight,
        width: int = Recipe.width,
        steps: int = Recipe.steps,
        learning_rate: float = Recipe.learning_rate,
        attempts: int = Recipe.attempts,
        device: str = "auto",
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
    ) -> None:
        self.n_rules = n_rules
        self.tolerance = tolerance
        self.keep = keep
        self.lam = lam
        self.correlation_weight = correlation_weight
        self.width = width
        self.steps = steps
        self.learning_rate = learning_rate
        self.attempts = attempts
        self.device = device
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Search rows X (N, D) for the rules behind labels y (N,). A failure changes nothing."""
        require_choice("device", self.device, DEVICES)
        wanted = None if self.n_rules == "auto" else require_count("n_rules", self.n_rules)
        if wanted and wanted > MOST_WANTED:
            raise RuleSplitError(f"n_rules must be at most {MOST_WANTED}, got {wanted}")
        recipe = Recipe(
            lam=self.lam,
            correlation_weight=self.correlation_weight,
            width=self.width,
            steps=self.steps,
            learning_rate=self.learning_rate,
            attempts=self.attempts,
        )
        if require_number("tolerance", self.tolerance) > 0.5:
            raise RuleSplitError(
                f"tolerance is a gap in accuracy, at most 0.5; got {self.tolerance}"
            )
        table = _as_table(X)
        require_size(*table.shape)
        keep = [self.keep] if isinstance(self.keep, str) else list(self.keep)
        if unknown := [name for name in keep if name not in table.columns]:
            raise RuleSplitError(f"keep names an unknown column: {unknown[0]!r}")
        labels = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
        check_consistent_length(table, labels)
        findings = find_rules(
            table,
            *number_classes(labels),
            wanted=wanted,
            tolerance=self.tolerance,
            keep=keep,
            recipe=recipe,
            runtime=Runtime(self.device),
            seed=self._seed(),
        )
        return self.adopt(findings)

    def adopt(self, findings: Findings) -> Self:
        """Become the fitted model that these findings describe."""
        self.findings_, self.classes_ = findings, findings.all_classes
        self.rare_classes_ = findings.all_classes[~findings.learned]
        self.rules_, self.n_rules_ = findings.rules, len(findings.rules)
        self.partial_rules_, self.ordinary_ = findings.partial, findings.ordinary
        self.evidence_, self.signal_ = findings.steps, findings.signal
        self.mixture_, self.disagreement_ = findings.mixture, findings.disagreement
        self.set_aside_ = {n: c.aside for c in findings.columns if c.aside for n in c.names}
        self.ensemble_ = findings.ensemble.only(findings.deciding)
        self.objective_ = findings.objective
        names = [column.name for column in findings.columns]
        self.n_features_in_ = len(names)
        if isinstance(names[0], str):
            self.feature_names_in_ = np.array(names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def predict_rules_proba(self, X: ArrayLike) -> Floats:
        """Each rule's probability of `classes_[1]`, (N, n_rules_).

        With more than two classes, its probability of each: (N, n_rules_, classes).
        """
        probabilities = self._probabilities(X)[:, : self.n_rules_]
        return probabilities[..., 1] if len(self.classes_) == 2 else probabilities

    def predict_rules(self, X: ArrayLike) -> NDArray[Any]:
        """Each rule's label, (N, n_rules_)."""
        likeliest = self._probabilities(X)[:, : self.n_rules_].argmax(2)
        return np.asarray(self.classes_[likeliest])

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The mean of the rules' probabilities, or else the ordinary model's: (N, classes)."""
        return np.asarray(self._probabilities(X).mean(axis=1))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The likeliest class under that mean, (N,). Use `predict_rules` where rules disagree."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _probabilities(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "findings_")
        table, names = _as_table(X), [column.name for column in self.findings_.columns]
        if not isinstance(table.columns[0], str) or not isinstance(names[0], str):
            if table.shape[1] != len(names):
                raise RuleSplitError(
                    f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{len(names)} features as input"
                )
            table = table.set_axis(names, axis=1)
        findings = self.findings_
        probabilities = np.zeros((len(table), len(findings.deciding), len(self.classes_)))
        probabilities[..., findings.learned] = findings.probabilities(table, findings.deciding)
        return probabilities

    def _seed(self) -> int:
        state = self.random_state
        if state is None or isinstance(state, np.random.RandomState | np.random.Generator):
            # None takes entropy from the system. scikit-learn's helper would use the global state.
            return int.from_bytes((state or np.random.default_rng()).bytes(4))
        return require_count("random_state", state, minimum=0)


def _as_table(X: Any) -> pd.DataFrame:
    """X with its own column names if they are all strings, or else with positions."""
    if not isinstance(X, pd.DataFrame):
        # NumPy would turn the numbers of a mixed list into text.
        cells = check_array(
            X, dtype=object if isinstance(X, list) else None, ensure_all_finite=False
        )
        X = pd.DataFrame(cells, columns=getattr(X, "columns", None), copy=False)
    if X.empty:
        raise RuleSplitError(f"the table is empty: it has shape {X.shape}")
    if not all(isinstance(name, str) for name in X.columns):
        return X.set_axis(range(X.shape[1]), axis=1)
    if X.columns.has_duplicates:
        raise RuleSplitError(f"two columns are named {X.columns[X.columns.duplicated()][0]!r}")
    return X
