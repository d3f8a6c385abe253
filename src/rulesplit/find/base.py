"""The base of the classifier and the regressor: fitting, saving, selecting and monitoring."""

import html
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted

from rulesplit.arrays import Floats
from rulesplit.encoders.views import VIEWS, ItemReader, is_view_name
from rulesplit.errors import RuleSplitError, require_count, require_number
from rulesplit.find.act.monitor import Monitoring, monitor
from rulesplit.find.describe.feature_rules import with_new_labels
from rulesplit.find.describe.findings import Findings, Rule
from rulesplit.find.describe.next_rows import Examples
from rulesplit.find.describe.pipeline import Task, find_all
from rulesplit.find.folder import Saved, model_files
from rulesplit.find.report.sheets import write_results
from rulesplit.find.search.folds import FOLDS
from rulesplit.find.search.run import Settings
from rulesplit.find.search.targets import Classes, Target, read_labels
from rulesplit.find.search.views import Items
from rulesplit.tables.cells import CellReader
from rulesplit.tables.fields import Schema
from rulesplit.tables.frames import as_pandas, as_table
from rulesplit.tables.kinds import as_time
from rulesplit.tables.schema import Name

MOST_WANTED = 64

RandomState = int | np.random.RandomState | np.random.Generator | None


class RuleSplit(BaseEstimator):  # type: ignore[misc]
    """The estimators' base class. A subclass encodes the target and shapes the predictions."""

    n_rules: int | str
    tolerance: float
    keep: Collection[Name]
    columns: Collection[Name] | None
    random_state: RandomState
    _examples: Examples | None = None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        unlabelled: ArrayLike | None = None,
        time: Name | ArrayLike | None = None,
    ) -> Self:
        """Search rows X (N, D) for rules that predict y (N,). On failure, the model is unchanged.

        `groups` (N,) says which rows belong together, such as the visits of one patient.
        `unlabelled` (U, D) are rows from where the model will be used, on which rules may disagree.
        `time` is a column of X, or a date or number for each row, by which to make the folds.
        """
        table, y = as_table(X), as_pandas(y)
        labels = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
        check_consistent_length(table, labels, groups)
        name = y.name if isinstance(y, pd.Series) and isinstance(y.name, str) else "y"
        while name in table.columns:
            name += "_"
        schema, table = Schema.learn(table)
        times = None if time is None else as_time(_column(table, time, "time"))
        if unlabelled is not None:
            table = _with_unlabelled(table, as_table(unlabelled), schema)
            if groups is not None:
                groups = np.r_[
                    np.ravel(np.asarray(groups, object)), [None] * (len(table) - len(labels))
                ]
        schema = schema.with_target(pd.Series(labels, name=name))
        rows = np.arange(len(table))
        times = None if times is None else times.reset_index(drop=True).reindex(rows)
        self.search(table, schema, rows < len(labels), labels, name, groups, time=times)
        if isinstance(target := self.findings_.rule_set.target, Classes) and target.rare:
            listed = ", ".join(map(repr, target.rare))
            warnings.warn(
                f"classes with under {FOLDS} rows are never predicted: {listed}", stacklevel=2
            )
        return self

    def search(
        self,
        table: pd.DataFrame,
        schema: Schema,
        labelled: NDArray[np.bool_],
        labels: NDArray[Any],
        name: str,
        groups: ArrayLike | None = None,
        progress: Callable[[str], None] = lambda stage: None,
        time: pd.Series | None = None,
        reader: ItemReader | None = None,
    ) -> Self:
        """Fit on values that `schema` has read. Only the `labelled` rows have one of the `labels`.

        `reader` computes the views of texts and images. By default it uses no encoder.
        """
        settings = replace(self._settings(table), time=time)
        y = np.full(len(table), np.nan)
        target, y[labelled], shares = self._target(labels)
        group = None
        if groups is not None:  # a row with no group is one of its own
            group = pd.factorize(np.ravel(np.asarray(groups, object)))[0]
            group = np.where(group < 0, -1 - np.arange(len(group)), group)
        columns = list(table.columns) if self.columns is None else _listed(self.columns)
        kinds = {name: kind for name, kind in schema.only(columns).kinds.items() if kind in VIEWS}
        items = Items(columns, kinds, reader or ItemReader())
        task = Task(y, labelled, target, name, group, shares)
        findings, examples = find_all(table, task, items, settings, progress)
        return self.adopt(findings, schema, examples)

    def select(
        self, rule: Rule | int, X: ArrayLike | None = None, y: ArrayLike | None = None
    ) -> Self:
        """A fitted estimator for one rule or partial rule, which needs only that rule's columns.

        `rule` is one of `rules_` or `partial_rules_`, or its number in the report, counted from 1.
        If the result is fitted again, as in a Pipeline, it learns from those columns alone.
        A rule on an encoder's features also learns from any newly labelled rows X and y.
        """
        check_is_fitted(self, "findings_")
        findings = self.findings_.only(self.findings_.member(rule))
        if X is not None or y is not None:
            table = self._values(X, [self.findings_.member(rule)])
            check_consistent_length(table, labels := pd.Series(as_pandas(y)))
            findings = with_new_labels(
                findings, table, read_labels(labels, findings.rule_set.target)
            )
        own = findings.columns_read([0])
        one: Self = clone(self).set_params(n_rules=1, columns=own, keep=own)
        return one.adopt(findings, self.schema_)

    def monitor(self, X: ArrayLike, by: Name | ArrayLike | None = None) -> Monitoring:
        """Whether the rules agree on new rows as they did in cross-validation. It needs no labels.

        `by` is a column of X, or a value for each row, that divides the rows into periods.
        """
        check_is_fitted(self, "findings_")
        table = self._values(X, self.findings_.compared)
        periods = None if by is None else _column(table, by, "by")
        result = monitor(self.findings_, table, periods)
        if result.alarm is None:
            warnings.warn(f"the monitor has no verdict: {result.reason}", stacklevel=2)
        return result

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the folder that `rulesplit find` writes: the model, its report and rows to label.

        The report shows some rows, unless the model has been loaded or copied since it was fitted.
        A sheet into which labels have been typed is never replaced.
        """
        write_results(Path(folder), self.files(), overwrite, self.findings_.target)

    def files(self, source: str = "", notes: Sequence[str] = ()) -> dict[str, bytes]:
        """Return the content of each file that `save` writes, by file name."""
        from rulesplit.find.report.folder_pages import page_files  # matplotlib is slow to import

        check_is_fitted(self, "findings_")
        parameters = self.get_params() | {"keep": _listed(self.keep)}
        parameters["columns"] = None if self.columns is None else _listed(self.columns)
        if not isinstance(self.random_state, int | np.integer):
            parameters["random_state"] = None
        saved = Saved(self.findings_, self.schema_, parameters).shareable()
        pages = page_files(saved.findings, self._examples, source, notes, self.n_rules != "auto")
        return pages | model_files(saved)

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """In a notebook, a fitted model shows its report, and any other its parameters."""
        return self._report_frame if hasattr(self, "findings_") else super()._repr_html_

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        shown = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self)} | shown

    def _report_frame(self) -> str:
        """The report in a frame, which keeps its styles out of the notebook."""
        page = html.escape(self.files()["report.html"].decode())
        style = "width: 100%; height: 40em; border: 0; background: white"
        return f'<iframe sandbox title="Findings" style="{style}" srcdoc="{page}"></iframe>'

    def __getstate__(self) -> dict[str, Any]:
        """Leave the training rows that the report shows out of pickles and copies."""
        return {key: value for key, value in super().__getstate__().items() if key != "_examples"}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def adopt(self, findings: Findings, schema: Schema, examples: Examples | None = None) -> Self:
        """Set the fitted attributes from `findings`, and keep `examples` for the report."""
        read = findings.columns_read(range(len(findings.rule_set.predictors)))
        self.schema_, self._examples = schema.only([*read, findings.target]), examples
        self.findings_, self.signal_ = findings, findings.signal
        self.rules_, self.n_rules_ = list(findings.rules), len(findings.rules)
        self.partial_rules_, self.ordinary_ = list(findings.partial), findings.normal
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

    def _values(self, X: Any, members: Iterable[int]) -> pd.DataFrame:
        """X under training's column names, with the values and views that `members` use."""
        findings, members = self.findings_, list(members)
        if isinstance(X, str | Path):
            raise RuleSplitError("give a table, or a list of texts or of paths, and not just one")
        if len(sources := {view.source for view in findings.views}) == 1 and _is_list(X):
            X = pd.DataFrame({sources.pop(): pd.Series(X, dtype=object)})
        table = as_table(X)
        if not isinstance(table.columns[0], str) or not isinstance(findings.names[0], str):
            names = findings.names
            if self.columns is not None and table.shape[1] == len(own := _listed(self.columns)):
                names = tuple(name for name in names if name in own)
            if table.shape[1] != len(names):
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
                    stacklevel=5,
                )
            table = table.set_axis(names, axis=1)
        table = self.schema_.only(findings.columns_read(members)).read(table)
        return ItemReader().with_views(table, findings.views_read(members))

    def _predictions(self, X: ArrayLike, deciding: bool) -> Floats:
        """Predict (rows, members, learned classes) with the rules, or the `deciding` members."""
        check_is_fitted(self, "findings_")
        findings = self.findings_
        members = findings.deciding if deciding or not self.n_rules_ else range(self.n_rules_)
        predictions = findings.rule_set.predict_table(self._values(X, members), members)
        return predictions[:, : None if deciding else self.n_rules_]

    def _target(self, labels: NDArray[Any]) -> tuple[Target, Floats, Floats]:
        """Return the target's description, the encoded labels, and the class priors to use."""
        raise NotImplementedError

    def _settings(self, table: pd.DataFrame, **more: Any) -> Settings:
        wanted = None if self.n_rules == "auto" else require_count("n_rules", self.n_rules)
        if wanted and wanted > MOST_WANTED:
            raise RuleSplitError(f"n_rules must be at most {MOST_WANTED}, got {wanted}")
        if require_number("tolerance", self.tolerance) > 0.5:
            raise RuleSplitError(
                f"tolerance is a gap in accuracy, at most 0.5; got {self.tolerance}"
            )
        for setting in ("keep", "columns"):
            names = _listed(getattr(self, setting))
            names = [name for name in names if setting != "keep" or not is_view_name(name)]
            if unknown := [name for name in names if name not in table.columns]:
                raise RuleSplitError(f"{setting} names an unknown column: {unknown[0]!r}")
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState | np.random.Generator):
            # None takes entropy from the system. scikit-learn's helper would use the global state.
            seed = int.from_bytes((seed or np.random.default_rng()).bytes(4))
        seed = require_count("random_state", seed, minimum=0)
        return Settings(wanted, self.tolerance, _listed(self.keep), seed=seed, **more)


def _column(table: pd.DataFrame, given: Name | ArrayLike, setting: str) -> pd.Series:
    """The values of an argument that names a column of the table, or has a cell for each row."""
    if isinstance(given, str | int) and given not in table:
        raise RuleSplitError(f"{setting} names an unknown column: {given!r}")
    cells = table[given] if isinstance(given, str | int) else pd.Series(as_pandas(given))
    check_consistent_length(table, cells)
    return CellReader().learn(cells.rename(setting) if cells.name is None else cells)[1]


def _with_unlabelled(table: pd.DataFrame, more: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    if not isinstance(more.columns[0], str) and more.shape[1] == table.shape[1]:
        more = more.set_axis(table.columns, axis=1)
    if absent := [name for name in table.columns if name not in more.columns]:
        raise RuleSplitError(
            f"unlabelled lacks the column {absent[0]!r}, or has other columns than X"
        )
    more = schema.read(more[table.columns])
    return pd.concat([table, more], ignore_index=table.index.isin(more.index).any())


def _is_list(X: Any) -> bool:
    """Whether it is a sequence of texts or paths, and not a table."""
    return not hasattr(X, "columns") and isinstance(next(iter(X), None), str | Path)


def _listed(names: Collection[Name] | None) -> list[Name]:
    return [names] if isinstance(names, str) else [] if names is None else list(names)
