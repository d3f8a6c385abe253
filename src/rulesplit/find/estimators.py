"""The scikit-learn estimators."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from rulesplit.arrays import Floats
from rulesplit.errors import RuleSplitError, require_choice, require_number
from rulesplit.find.base import RandomState, RuleSplit
from rulesplit.find.describe.findings import Findings
from rulesplit.find.describe.next_rows import Examples
from rulesplit.find.folder import read_folder
from rulesplit.find.search.folds import FOLDS
from rulesplit.find.search.rule_set import Network
from rulesplit.find.search.run import Settings
from rulesplit.find.search.sharing import Training
from rulesplit.find.search.targets import Classes, Number, Target
from rulesplit.tables.fields import Schema
from rulesplit.tables.labels import as_numbers, number_classes
from rulesplit.tables.schema import Name
from rulesplit.training.devices import DEVICES, choose_device

if TYPE_CHECKING:
    from rulesplit.training.ensemble import Ensemble


class RuleSplitClassifier(ClassifierMixin, RuleSplit):  # type: ignore[misc]
    """Find the different rules that each predict the label of a table.

    Columns may hold numbers in any units, text, categories, booleans, dates and missing values.
    docs/estimator.md lists the fitted attributes, and docs/search.md gives the method.

    Args:
        n_rules: "auto" for as many as stay accurate and different, which may be none; or a number.
        tolerance: how far a rule's balanced accuracy may trail a perfect best model's. Behind a
            weaker one it shrinks with that model's lead over chance.
        keep: columns to use like any other, although they look like leaks, identifiers or copies.
        columns: the only columns to search, or None for all.
        class_weight: None for the real frequencies, "balanced", or a weight for some classes.
        lam: λ, the weight of the penalty on non-orthogonal gradients. It and the settings down to
            `device` act only on rules that share columns.
        correlation_weight: the weight of the penalty on correlated predictions away from the rows.
        width: units in each of a member's two hidden layers.
        steps: the training steps in one attempt.
        learning_rate: the peak rate.
        attempts: the most times to train from fresh weights. A good attempt ends the search.
        device: "auto", "cpu" or "cuda". The fitted model always predicts on the CPU.
        random_state: an int, a NumPy generator, or None for a fresh seed.

    Examples:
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
        tolerance: float = Settings.tolerance,
        keep: Collection[Name] = (),
        columns: Collection[Name] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        lam: float = Training.lam,
        correlation_weight: float = Training.correlation_weight,
        width: int = Training.width,
        steps: int = Training.steps,
        learning_rate: float = Training.learning_rate,
        attempts: int = Training.attempts,
        device: str = "auto",
        random_state: RandomState = None,
    ) -> None:
        self.n_rules = n_rules
        self.tolerance = tolerance
        self.keep = keep
        self.columns = columns
        self.class_weight = class_weight
        self.lam = lam
        self.correlation_weight = correlation_weight
        self.width = width
        self.steps = steps
        self.learning_rate = learning_rate
        self.attempts = attempts
        self.device = device
        self.random_state = random_state

    @property
    def ensemble_(self) -> "Ensemble | None":
        """The LightningModule of the rules that share columns, if there are any."""
        functions = [each.function for each in self.findings_.rule_set.predictors]
        return next((each.ensemble for each in functions if isinstance(each, Network)), None)

    def predict_rules_proba(self, X: ArrayLike) -> Floats:
        """Each rule's probability of `classes_[1]`, (N, n_rules_).

        With more than two classes, its probability of each: (N, n_rules_, classes).
        """
        probabilities = self._probabilities(X, deciding=False)
        return probabilities[..., 1] if len(self.classes_) == 2 else probabilities

    def predict_rules(self, X: ArrayLike) -> NDArray[Any]:
        """Each rule's label, (N, n_rules_)."""
        likeliest = self._probabilities(X, deciding=False).argmax(2)
        return np.asarray(self.classes_[likeliest])

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The mean of the rules' probabilities, or else a normal model's: (N, classes)."""
        return np.asarray(self._probabilities(X, deciding=True).mean(axis=1))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The likeliest class under that mean, (N,). Use `predict_rules` where rules disagree."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _probabilities(self, X: ArrayLike, deciding: bool) -> Floats:
        predictions = self._predictions(X, deciding)
        probabilities = np.zeros((*predictions.shape[:2], len(self.classes_)))
        probabilities[..., ~np.isin(self.classes_, self.rare_classes_)] = predictions
        return probabilities

    def adopt(self, findings: Findings, schema: Schema, examples: Examples | None = None) -> Self:
        target = findings.rule_set.target
        assert isinstance(target, Classes)
        self.classes_ = np.array(target.labels)
        self.rare_classes_ = self.classes_[~np.array(target.learned)]
        return super().adopt(findings, schema, examples)

    def _target(self, labels: NDArray[Any]) -> tuple[Target, Floats, Floats]:
        y, classes = number_classes(labels)
        counts = np.bincount(y)
        if (second := np.sort(counts)[-2]) < 3:
            raise RuleSplitError(f"too few rows ({len(y)}): two classes need at least 3 rows each")
        learned = counts >= min(FOLDS, second)
        shares, weights = counts.astype(float), self.class_weight
        if isinstance(weights, Mapping):
            if unknown := [label for label in weights if label not in classes.tolist()]:
                raise RuleSplitError(f"class_weight names an unknown class: {unknown[0]!r}")
            shares *= [
                require_number("class_weight", weights.get(c, 1), positive=True) for c in classes
            ]
        elif weights is not None:
            require_choice("class_weight", weights, ("balanced",))
            shares[:] = 1
        target = Classes(*(tuple(each.tolist()) for each in (classes, counts, learned)))
        return (
            target,
            np.where(learned, learned.cumsum() - 1, np.nan)[y],
            shares[learned] / shares[learned].sum(),
        )

    def _settings(self, table: pd.DataFrame, **more: Any) -> Settings:
        require_choice("device", self.device, DEVICES)
        if self.device == "cuda":  # say at once if there is none
            choose_device(self.device)
        names = "lam", "correlation_weight", "width", "steps", "learning_rate", "attempts"
        training = Training(**{name: getattr(self, name) for name in names})
        return super()._settings(table, training=training, device=self.device)


class RuleSplitRegressor(RegressorMixin, RuleSplit):  # type: ignore[misc]
    """Find the different rules that each predict a number. It is the classifier's search.

    `tolerance` is half of the R² by which a rule may trail a perfect best model.

    Examples:
        >>> rooms, luck = np.random.default_rng(0).uniform(1, 8, (2, 400))
        >>> X = pd.DataFrame({"rooms": rooms, "luck": luck})
        >>> RuleSplitRegressor(random_state=0).fit(X, 50 + 20 * rooms).rules_[0].sketch
        'about 50 + 20 × rooms'
    """

    def __init__(
        self,
        n_rules: int | str = "auto",
        *,
        tolerance: float = Settings.tolerance,
        keep: Collection[Name] = (),
        columns: Collection[Name] | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.n_rules = n_rules
        self.tolerance = tolerance
        self.keep = keep
        self.columns = columns
        self.random_state = random_state

    def predict_rules(self, X: ArrayLike) -> Floats:
        """Each rule's value, (N, n_rules_)."""
        return self._predictions(X, deciding=False)[..., 0]

    def predict(self, X: ArrayLike) -> Floats:
        """The mean of the rules' values, or else a normal model's: (N,)."""
        return np.asarray(self._predictions(X, deciding=True)[..., 0].mean(axis=1))

    def _target(self, labels: NDArray[Any]) -> tuple[Target, Floats, Floats]:
        if len(labels) < 2 * FOLDS:
            raise RuleSplitError(
                f"too few rows: n_samples = {len(labels)}, and {2 * FOLDS} are needed"
            )
        if not np.ptp(y := as_numbers(labels)):
            raise RuleSplitError("the target is the same in every row: nothing to learn")
        return Number(float(y.mean()), float(y.std())), y, np.ones(1)


def load_model(folder: str | Path) -> RuleSplitClassifier | RuleSplitRegressor:
    """The fitted estimator in a folder that `rulesplit find` or `save` wrote."""
    findings, schema, parameters = read_folder(Path(folder))
    if isinstance(findings.rule_set.target, Classes):
        return RuleSplitClassifier(**parameters).adopt(findings, schema)
    return RuleSplitRegressor(**parameters).adopt(findings, schema)
