"""Measuring how much any model relies on each rule, by grouped permutation importance."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.arrays import Floats
from rulesplit.errors import RuleSplitError
from rulesplit.find.describe.findings import Findings, Reliance
from rulesplit.find.describe.reliance import measure_reliance
from rulesplit.find.search.scores import Score
from rulesplit.find.search.targets import Classes, Target, read_labels
from rulesplit.tables.fingerprint import shares_rows
from rulesplit.tables.frames import as_table, in_form_of
from rulesplit.tables.schema import Column, as_text

MOST_ROWS = 20_000
SEEN_IN_TRAINING = (
    "Many of these rows are training rows: the rules were found in them. If the audited model was "
    "trained on them too, its scores are too high; audit it on held-out rows."
)


@dataclass(frozen=True, repr=False)
class Audit:
    """A model's `score` on some rows, and its reliance on each rule and partial rule.

    Scores are balanced accuracy for classes, and R² for a number. `seen_in_training` says that
    many of the rows are from the table in which the rules were found.
    """

    findings: Findings
    score: Score
    reliance: list[Reliance]
    n_rows: int
    seen_in_training: bool = False

    @property
    def table(self) -> pd.DataFrame:
        """A row for each rule, under its number. `low` and `high` bound `score_if_broken`."""
        rows = [
            (
                rule.columns,
                each.share,
                each.broken.value,
                each.broken.low,
                each.broken.high,
                each.changed,
            )
            for rule, each in zip(self.findings.described, self.reliance, strict=True)
        ]
        names = ["columns", "reliance", "score_if_broken", "low", "high", "answers_changed"]
        return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="rule"), names)

    def __repr__(self) -> str:
        return f"Score {self.score} on {self.n_rows:,} rows\n{self.table.round(3).to_string()}"


def audit(
    predict: Callable[[Any], Any], model: Any, X: Any, y: Any, random_state: int | None = 0
) -> Audit:
    """Measure what `predict` scores when the columns of each of `model`'s rules are permuted.

    Args:
        predict: takes rows in the form of X. It returns labels, probabilities or scores.
        model: a fitted `RuleSplitClassifier` or `RuleSplitRegressor`.
        X, y: labelled rows that `predict` was not trained on.

    Examples:
        >>> from rulesplit import RuleSplitClassifier
        >>> dose = np.random.default_rng(0).uniform(0, 10, 400)
        >>> X = pd.DataFrame({"dose": dose, "ward": np.where(dose > 5, "east", "west")})
        >>> model = RuleSplitClassifier(random_state=0).fit(X, dose > 5)
        >>> new = X.assign(dose=dose.round(2) + 0.005)
        >>> found = audit(lambda rows: rows["ward"] == "east", model, new, dose > 5).table
        >>> sorted(zip(found["columns"], found["reliance"].round(1)))
        [(('dose',), 0.0), (('ward',), 1.0)]
    """
    if not callable(predict):
        raise RuleSplitError("predict must be a function, such as my_model.predict")
    if not hasattr(model, "findings_"):
        raise RuleSplitError("model must be a fitted RuleSplitClassifier or RuleSplitRegressor")
    findings, table = model.findings_, as_table(X)
    if len(labels := np.ravel(np.asarray(y, object))) != len(table):
        raise RuleSplitError(f"X has {len(table):,} rows, but y has {len(labels):,}")
    by_name = isinstance(table.columns[0], str) and isinstance(findings.names[0], str)
    if not by_name and table.shape[1] != len(findings.names):
        raise RuleSplitError(
            f"X has {table.shape[1]} columns, but the model has {len(findings.names)}"
        )

    def given(rows: pd.DataFrame) -> Any:
        if isinstance(X, pd.DataFrame) or hasattr(X, "to_pandas"):
            return predict(in_form_of(X, rows.set_axis(X.columns, axis=1)))
        return predict(rows.to_numpy())

    table = table if by_name else table.set_axis(findings.names, axis=1)
    result = audit_table(given, findings, table, pd.Series(labels), random_state)
    if result.seen_in_training:
        warnings.warn(SEEN_IN_TRAINING, stacklevel=2)
    return result


def audit_table(
    predict: Callable[[pd.DataFrame], Any],
    findings: Findings,
    table: pd.DataFrame,
    labels: pd.Series,
    seed: int | None,
) -> Audit:
    """Run `audit` on a table whose columns already have the names in `findings`."""
    if not findings.described:
        raise RuleSplitError("no rule was found, so there is none for a model to rely on")
    needed = findings.sources(name for rule in findings.described for name in rule.columns)
    if absent := [name for name in needed if name not in table]:
        raise RuleSplitError(f"the table lacks the column {absent[0]!r}")
    target, y = findings.rule_set.target, read_labels(labels, findings.rule_set.target)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(~np.isnan(y)))[:MOST_ROWS]
    if len(np.unique(y[rows])) < 2:
        raise RuleSplitError("the rows need at least two different labels")
    rows.sort()
    sets = [
        [name for name in findings.sources(rule.with_stand_ins) if name in table]
        for rule in findings.described
    ]
    score, reliance = measure_reliance(
        _Answers(predict, target), table.iloc[rows], y[rows], target, sets, seed
    )
    return Audit(findings, score, reliance, len(rows), shares_rows(findings.fingerprint, table))


@dataclass
class _Answers:
    """Wraps a user's model so that it returns class indices or numeric values.

    For binary scores, the first call fixes the threshold: 0.5 for probabilities, and otherwise 0.
    """

    predict: Callable[[pd.DataFrame], Any]
    target: Target
    threshold: float | None = None

    def __call__(self, rows: pd.DataFrame) -> Floats:
        try:
            reply = self.predict(rows)
            reply = np.asarray(reply.detach().cpu() if hasattr(reply, "detach") else reply)
        except Exception as error:  # it is the user's code, and may raise anything
            cause = str(error).strip().partition("\n")[0][:200]
            raise RuleSplitError(f"the model raised {type(error).__name__}: {cause}") from error
        reply = reply[:, 0] if reply.shape[1:] == (1,) else reply
        widths = (
            {len(self.target.labels), len(self.target.names)}
            if isinstance(self.target, Classes)
            else set()
        )
        if reply.shape not in [(len(rows),), *((len(rows), width) for width in widths)]:
            raise RuleSplitError(f"the model returned shape {reply.shape} for {len(rows):,} rows")
        if pd.isna(reply).any():
            raise RuleSplitError("the model returned missing values (NaN)")
        if isinstance(self.target, Classes):
            return self._classes(reply, self.target)
        if reply.dtype.kind not in "biuf":
            raise RuleSplitError(
                f"the model returned {as_text(reply[0])[:40]!r}, which is no number"
            )
        return reply.astype(float)

    def _classes(self, reply: Any, target: Classes) -> Floats:
        """Convert a reply to class indices. A class too rare to learn is −1, so always wrong."""
        places = np.where(target.learned, np.cumsum(target.learned) - 1, -1.0)
        if reply.ndim == 2:
            return np.asarray(
                (places if reply.shape[1] == len(places) else places[places >= 0])[reply.argmax(1)]
            )
        found = Column("", "category", tuple(map(as_text, target.labels))).encode(pd.Series(reply))
        if self.threshold is None and (found >= 0).all():
            return np.asarray(places[found.astype(int)])
        if (
            reply.dtype.kind == "f"
            and len(target.names) == 2
            and (self.threshold is not None or (reply % 1).any())
        ):
            if self.threshold is None:
                self.threshold = 0.5 if 0 <= reply.min() <= reply.max() <= 1 else 0.0
            return np.asarray(reply > self.threshold, float)
        # XGBoost and torch number the classes, in sorted order.
        if (
            (isinstance(target.labels[0], str | bool) or reply.dtype.kind == "b")
            and reply.dtype.kind in "biuf"
            and np.isin(reply, range(len(places))).all()
        ):
            return np.asarray(places[reply.astype(int)])
        raise RuleSplitError(
            f"the model returned {as_text(reply[found.argmin()])[:40]!r}, "
            f"but the classes are {', '.join(map(repr, target.labels))}"
        )
