"""The scikit-learn estimators."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted

from rulesplit.analysis.cards import Examples
from rulesplit.analysis.describe import find_rules
from rulesplit.analysis.findings import Findings
from rulesplit.arrays import Floats
from rulesplit.errors import RuleSplitError, require_choice, require_count, require_number
from rulesplit.files import write_folder
from rulesplit.models.folder import model_files, read_folder
from rulesplit.search.folds import FOLDS
from rulesplit.search.predictors import Network
from rulesplit.search.run import Settings
from rulesplit.search.targets import Classes, Number, Target
from rulesplit.tables.frames import as_pandas
from rulesplit.tables.labels import as_numbers, number_classes
from rulesplit.tables.schema import Name
from rulesplit.tables.sizes import require_size
from rulesplit.training.recipe import DEVICES, Recipe

if TYPE_CHECKING:
    from rulesplit.training.ensemble import Ensemble

MOST_WANTED = 64
SHOWN_ROWS = 20_000  # with and without a label, among which a report finds its examples

RandomState = int | np.random.RandomState | np.random.Generator | None


class RuleSplit(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share."""

    n_rules: int | str
    tolerance: float
    keep: Collection[Name]
    random_state: RandomState
    _examples: Examples | None = None

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Search rows X (N, D) for the rules behind y (N,). A failure changes nothing.

        `groups` (N,) says which rows belong together, such as the visits of one patient.
        """
        table, y = _as_table(X), as_pandas(y)
        labels = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
        check_consistent_length(table, labels, groups)
        name = y.name if isinstance(y, pd.Series) and isinstance(y.name, str) else "y"
        self.search(table, np.ones(len(table), bool), labels, name, groups)
        if isinstance(target := self.findings_.rule_set.target, Classes) and target.rare:
            listed = ", ".join(map(repr, target.rare))
            warnings.warn(
                f"classes with under {FOLDS} rows are never predicted: {listed}", stacklevel=2
            )
        return self

    def search(
        self,
        table: pd.DataFrame,
        labelled: NDArray[np.bool_],
        labels: NDArray[Any],
        name: str,
        groups: ArrayLike | None = None,
        progress: Callable[[str], None] = lambda stage: None,
    ) -> Self:
        """`fit`, for a table of which only the `labelled` rows have one of the `labels`."""
        require_size(*table.shape)
        settings = self._settings(table)
        y = np.full(len(table), np.nan)
        target, y[labelled], shares = self._target(labels)
        while name in table.columns:
            name += "_"
        group = None
        if groups is not None:  # a row with no group is one of its own
            group = pd.factorize(np.ravel(np.asarray(groups, object)))[0]
            group = np.where(group < 0, -1 - np.arange(len(group)), group)
        self._adopt(find_rules(table, y, target, name, group, shares, settings, progress))
        rng = np.random.default_rng(settings.seed)
        parts = rng.permutation(np.flatnonzero(~np.isnan(y))), np.flatnonzero(~labelled)
        rows = np.concatenate([part[:SHOWN_ROWS] for part in parts])
        self._examples = Examples(table.iloc[rows], y[rows])
        return self

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the folder that `rulesplit find` writes: the model, its report and rows to label.

        The report shows some rows, unless the model has been loaded or copied since it was fitted.
        """
        write_folder(Path(folder), self.files(), overwrite)

    def files(self, source: str = "", notes: Sequence[str] = ()) -> dict[str, bytes]:
        """The content of each file of that folder."""
        from rulesplit.models.pages import page_files  # matplotlib is slow to import

        check_is_fitted(self, "findings_")
        parameters = self.get_params() | {"keep": self._kept()}
        if not isinstance(self.random_state, int | np.integer):
            parameters["random_state"] = None
        pages = page_files(self.findings_, self._examples, source, notes, self.n_rules != "auto")
        return pages | model_files(self.findings_, parameters)

    def __getstate__(self) -> dict[str, Any]:
        """The table's rows do not travel with the model."""
        return {key: value for key, value in super().__getstate__().items() if key != "_examples"}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _adopt(self, findings: Findings) -> Self:
        """Become the fitted model that these findings describe."""
        self.findings_, self.signal_ = findings, findings.signal
        self.rules_, self.n_rules_ = list(findings.rules), len(findings.rules)
        self.partial_rules_, self.ordinary_ = list(findings.partial), findings.ordinary
        self.suspects_, self.structure_ = list(findings.suspects), list(findings.structure)
        self.evidence_, self.set_aside_ = list(findings.steps), findings.set_aside
        self.mixture_, self.objective_ = findings.mixture, findings.objective
        self.disagreement_ = np.reshape(findings.disagreement, (self.n_rules_,) * 2)
        self.n_features_in_ = len(findings.names)
        if isinstance(findings.names[0], str):
            self.feature_names_in_ = np.array(findings.names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _predictions(self, X: ArrayLike, deciding: bool) -> Floats:
        """(rows, members, learned classes), for the rules or for the members that decide."""
        check_is_fitted(self, "findings_")
        table, findings = _as_table(X), self.findings_
        if not isinstance(table.columns[0], str) or not isinstance(findings.names[0], str):
            if table.shape[1] != len(findings.names):
                raise RuleSplitError(
                    f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{len(findings.names)} features as input"
                )
            if isinstance(findings.names[0], str) != isinstance(table.columns[0], str):
                has, was = (
                    ("does not have valid", "with")
                    if isinstance(findings.names[0], str)
                    else ("has", "without")
                )
                warnings.warn(
                    f"X {has} feature names, "
                    f"but {type(self).__name__} was fitted {was} feature names",
                    stacklevel=3,
                )
            table = table.set_axis(findings.names, axis=1)
        members = findings.deciding if deciding or not self.n_rules_ else range(self.n_rules_)
        return findings.rule_set.predict_table(table, members)[
            :, : None if deciding else self.n_rules_
        ]

    def _target(self, labels: NDArray[Any]) -> tuple[Target, Floats, Floats]:
        """The kind of target, each row's value of it, and the shares to predict its classes in."""
        raise NotImplementedError

    def _kept(self) -> list[Name]:
        return [self.keep] if isinstance(self.keep, str) else list(self.keep)

    def _settings(self, table: pd.DataFrame, **more: Any) -> Settings:
        wanted = None if self.n_rules == "auto" else require_count("n_rules", self.n_rules)
        if wanted and wanted > MOST_WANTED:
            raise RuleSplitError(f"n_rules must be at most {MOST_WANTED}, got {wanted}")
        if require_number("tolerance", self.tolerance) > 0.5:
            raise RuleSplitError(
                f"tolerance is a gap in accuracy, at most 0.5; got {self.tolerance}"
            )
        if unknown := [name for name in self._kept() if name not in table.columns]:
            raise RuleSplitError(f"keep names an unknown column: {unknown[0]!r}")
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState | np.random.Generator):
            # None takes entropy from the system. scikit-learn's helper would use the global state.
            seed = int.from_bytes((seed or np.random.default_rng()).bytes(4))
        seed = require_count("random_state", seed, minimum=0)
        return Settings(wanted, self.tolerance, self._kept(), seed=seed, **more)


class RuleSplitClassifier(ClassifierMixin, RuleSplit):  # type: ignore[misc]
    """Find the different rules that each predict the label of a table.

    Columns may hold numbers in any units, text, categories, booleans, dates and missing values.
    docs/estimator.md lists the fitted attributes, and docs/search.md gives the method.

    Args:
        n_rules: "auto" for as many as stay accurate and different, which may be none; or a number.
        tolerance: how far a rule's balanced accuracy may trail the best model's.
        keep: columns to use like any other, although they look like leaks, identifiers or copies.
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
        class_weight: str | Mapping[Any, float] | None = None,
        lam: float = Recipe.lam,
        correlation_weight: float = Recipe.correlation_weight,
        width: int = Recipe.width,
        steps: int = Recipe.steps,
        learning_rate: float = Recipe.learning_rate,
        attempts: int = Recipe.attempts,
        device: str = "auto",
        random_state: RandomState = None,
    ) -> None:
        self.n_rules = n_rules
        self.tolerance = tolerance
        self.keep = keep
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
        """The mean of the rules' probabilities, or else an ordinary model's: (N, classes)."""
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

    def _adopt(self, findings: Findings) -> Self:
        target = findings.rule_set.target
        assert isinstance(target, Classes)
        self.classes_ = np.array(target.labels)
        self.rare_classes_ = self.classes_[~np.array(target.learned)]
        return super()._adopt(findings)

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
            from rulesplit.training.runtime import Runtime

            Runtime(self.device)
        names = "lam", "correlation_weight", "width", "steps", "learning_rate", "attempts"
        recipe = Recipe(**{name: getattr(self, name) for name in names})
        return super()._settings(table, recipe=recipe, device=self.device)


class RuleSplitRegressor(RegressorMixin, RuleSplit):  # type: ignore[misc]
    """Find the different rules that each predict a number. It is the classifier's search.

    `tolerance` is half of the R² by which a rule may trail the best model.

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
        random_state: RandomState = None,
    ) -> None:
        self.n_rules = n_rules
        self.tolerance = tolerance
        self.keep = keep
        self.random_state = random_state

    def predict_rules(self, X: ArrayLike) -> Floats:
        """Each rule's value, (N, n_rules_)."""
        return self._predictions(X, deciding=False)[..., 0]

    def predict(self, X: ArrayLike) -> Floats:
        """The mean of the rules' values, or else an ordinary model's: (N,)."""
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
    findings, parameters = read_folder(Path(folder))
    if isinstance(findings.rule_set.target, Classes):
        return RuleSplitClassifier(**parameters)._adopt(findings)
    return RuleSplitRegressor(**parameters)._adopt(findings)


def _as_table(X: Any) -> pd.DataFrame:
    """X with its own column names if they are all strings, or else with positions."""
    if not isinstance(X := as_pandas(X), pd.DataFrame):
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
