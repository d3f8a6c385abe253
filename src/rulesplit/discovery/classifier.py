"""The scikit-learn estimator."""

from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from rulesplit.data.modules import RowsDataModule, require_finite
from rulesplit.data.problems import Floats
from rulesplit.discovery.rules import describe_rules, disagreement, shuffle_columns
from rulesplit.errors import RuleSplitError, require_choice, require_count
from rulesplit.seeds import derive_seed
from rulesplit.training.fit import fit_ensemble
from rulesplit.training.recipe import Recipe
from rulesplit.training.runtime import DEVICES, Runtime


class RuleSplitClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Find `n_rules` different rules that each predict a binary label from numeric columns.

    It trains the experiments' ensemble with `recipe=fast`. Columns may be in any units.

    Args:
        n_rules: how many rules to look for.
        lam: λ, the weight of the penalty on non-orthogonal gradients.
        correlation_weight: the weight of the penalty on correlated predictions away from the rows.
        width: units in each of a member's two hidden layers.
        steps: training steps in one attempt, whatever the number of rows.
        learning_rate: the peak rate.
        attempts: the most times to train from fresh weights. A good attempt ends the search.
        device: "auto", "cpu" or "cuda". The fitted model always predicts on the CPU.
        random_state: an int, a NumPy generator, or None for a fresh seed.

    Attributes:
        n_rules_: the number of rules.
        rules_: a `Rule` for each, with the columns that it uses.
        disagreement_: how often each two rules differ on column-shuffled rows, (n_rules, n_rules).
        objective_: the final training loss, divided by the number of rules.
        ensemble_: the trained LightningModule.

    >>> X = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    >>> X = X[X[:, 0] * X[:, 1] > 0]  # either column's sign gives the label
    >>> model = RuleSplitClassifier(n_rules=2, steps=600, random_state=0).fit(X, X[:, 0] > 0)
    >>> sorted(rule.columns for rule in model.rules_)
    [(0,), (1,)]
    """

    def __init__(
        self,
        n_rules: int = 2,
        *,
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
        self.lam = lam
        self.correlation_weight = correlation_weight
        self.width = width
        self.steps = steps
        self.learning_rate = learning_rate
        self.attempts = attempts
        self.device = device
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on rows X (N, D) and labels y (N,) of two classes. A failure changes nothing."""
        # Validation records the columns, so the work is done on a copy.
        fitted = copy(self)
        fitted._fit(X, y)
        self.__dict__ = fitted.__dict__
        return self

    def _fit(self, X: ArrayLike, y: ArrayLike) -> None:
        require_choice("device", self.device, DEVICES)
        recipe = Recipe(
            n_members=require_count("n_rules", self.n_rules),
            lam=self.lam,
            correlation_weight=self.correlation_weight,
            width=self.width,
            steps=self.steps,
            learning_rate=self.learning_rate,
            attempts=self.attempts,
        )
        runtime, seed = Runtime(self.device), self._seed()
        x, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite=False)
        require_finite(x, self._columns())
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) > 2:
            raise RuleSplitError(
                f"Only binary classification is supported. y has {len(classes)} classes."
            )

        data = RowsDataModule(x, labels, seed=seed)
        fitted = fit_ensemble(recipe, data, seed, runtime)
        self.classes_, self.n_rules_ = classes, recipe.n_members
        self.ensemble_, self.objective_ = fitted.ensemble, fitted.objectives[fitted.chosen]

        shuffled = shuffle_columns(data.x, np.random.default_rng(derive_seed(seed, "shuffle")))
        accuracy = ((self._probabilities(data.x) > 0.5) == data.y[:, None]).mean(0).tolist()
        self.rules_ = describe_rules(self._probabilities, shuffled, self._columns(), accuracy)
        self.disagreement_ = disagreement(self._probabilities(shuffled).round())

    def predict_rules_proba(self, X: ArrayLike) -> Floats:
        """Each rule's probability of `classes_[1]`, (N, n_rules_)."""
        check_is_fitted(self, "ensemble_")
        x = validate_data(self, X, dtype=np.float64, ensure_all_finite=False, reset=False)
        require_finite(x, self._columns())
        return self._probabilities(x)

    def predict_rules(self, X: ArrayLike) -> NDArray[Any]:
        """Each rule's label, (N, n_rules_)."""
        positive = self.predict_rules_proba(X) > 0.5
        return np.asarray(self.classes_[positive.astype(int)])

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The mean of the rules' probabilities, (N, 2)."""
        positive = self.predict_rules_proba(X).mean(axis=1)
        return np.column_stack([1 - positive, positive])

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The likelier class under that mean, (N,). Use `predict_rules` where rules disagree."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likelier])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _columns(self) -> list[str | int]:
        return list(getattr(self, "feature_names_in_", range(self.n_features_in_)))

    def _probabilities(self, x: Floats) -> Floats:
        probabilities: Floats = expit(self.ensemble_.log_odds(x))
        return probabilities

    def _seed(self) -> int:
        state = self.random_state
        if state is None or isinstance(state, np.random.RandomState | np.random.Generator):
            # None takes entropy from the system. scikit-learn's helper would use the global state.
            return int.from_bytes((state or np.random.default_rng()).bytes(4))
        return require_count("random_state", state, minimum=0)
