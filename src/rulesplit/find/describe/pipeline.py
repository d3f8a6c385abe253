"""From a table of values to its findings, whatever its columns hold."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.encoders.views import View
from rulesplit.find.describe.feature_rules import find_hidden_rules
from rulesplit.find.describe.findings import Findings
from rulesplit.find.describe.next_rows import Examples
from rulesplit.find.describe.table_rules import find_rules
from rulesplit.find.search.run import Settings
from rulesplit.find.search.sample import MOST_ROWS, draw_rows
from rulesplit.find.search.targets import Classes, Target
from rulesplit.find.search.views import Items
from rulesplit.tables.fingerprint import fingerprint
from rulesplit.tables.sizes import FEWEST_UNLABELLED, require_size
from rulesplit.training.member_choice import suits_linear_heads

# A table that looks like embeddings is also searched column by column, up to this many columns.
MOST_NAMED = 128
SHOWN_ROWS, SHOWN_ITEMS = 20_000, 2000  # of the labelled rows, that are kept for the report


@dataclass(frozen=True, eq=False)
class Task:
    """What to predict. Rows whose `y` is NaN are not trained on; `shares` are the class priors."""

    y: Floats
    labelled: Flags
    target: Target
    name: str
    groups: Ints | None
    shares: Floats


def find_all(
    table: pd.DataFrame,
    task: Task,
    items: Items,
    settings: Settings,
    progress: Callable[[str], None],
) -> tuple[Findings, Examples]:
    """Search the columns and views for suspects and rules, and any features for hidden rules."""
    findings, features = None, _like_features(table[list(items.columns)], task, settings.seed)
    if not features or len(items.columns) <= MOST_NAMED:
        require_size(*table.shape)
        rest = task.name, task.groups, task.shares, items, settings, progress
        findings = find_rules(table[list(items.columns)], task.y, task.target, *rest)
    views = findings.views if findings else ()

    hidden = None
    if features:
        hidden = _hidden(
            table[list(items.columns)], np.arange(len(table)), task, settings, progress
        )
    elif findings and (embedding := _embedding(findings, task, items)):
        rows = _some_rows(task, MOST_ROWS, settings.seed)
        coded = items.reader.with_views(table.iloc[rows], [embedding])[list(embedding.names)]
        known = coded.notna().all(axis=1).to_numpy()
        hidden = _hidden(coded[known], rows[known], task, settings, progress)
        hidden, views = replace(hidden, views=(embedding,)), (*views, embedding)
    # One rule on features stands only where they are all that there is to learn from.
    if hidden and (not findings or hidden.rules[1:] or len(items.columns) == 1):
        findings = hidden.with_verdict_of(findings) if findings else hidden
    assert findings

    rows = _some_rows(task, SHOWN_ITEMS if views else SHOWN_ROWS, settings.seed)
    examples = Examples(items.reader.with_views(table.iloc[rows], views), task.y[rows], views)
    return replace(
        findings,
        names=tuple(table.columns),
        views=findings.views_read(range(len(findings.rule_set.predictors))),
        n_rows=int(np.count_nonzero(~np.isnan(task.y))),
        fingerprint=fingerprint(table, task.labelled),
    ), examples


def _some_rows(task: Task, most: int, seed: int) -> Ints:
    """At most so many labelled rows, in random order, and then some unlabelled ones."""
    unlabelled = np.random.default_rng(seed).permutation(np.flatnonzero(~task.labelled))
    return np.append(draw_rows(task.y, task.target, most, seed), np.sort(unlabelled[:SHOWN_ROWS]))


def _like_features(table: pd.DataFrame, task: Task, seed: int) -> bool:
    """Whether there are unlabelled rows to show a second rule, and linear heads suit the rows."""
    measured = isinstance(task.target, Classes) and all(dtype.kind == "f" for dtype in table.dtypes)
    if not measured or (~task.labelled).sum() < FEWEST_UNLABELLED:
        return False
    x, known = table.to_numpy(), ~np.isnan(task.y)
    return bool(np.isfinite(x).all()) and suits_linear_heads(
        x[known], task.y[known].astype(int), seed
    )


def _embedding(findings: Findings, task: Task, items: Items) -> View | None:
    """An encoder's features for the column of texts or images in which they predict best."""
    views = {view.names[0]: view for view in findings.views if view.encoder}
    best = next((views[name] for name, _ in findings.ranking if name in views), None)
    useful = len(items.columns) == 1 or (~task.labelled).sum() >= FEWEST_UNLABELLED
    if not (best and best.head and useful and isinstance(task.target, Classes)):
        return None
    names = tuple(f"{best.source}: feature {i + 1}" for i in range(len(best.head.weights)))
    return replace(best, names=names, kind="embedding", head=None)


def _hidden(
    features: pd.DataFrame,
    rows: Ints,
    task: Task,
    settings: Settings,
    progress: Callable[[str], None],
) -> Findings:
    """Search the `features` of these rows."""
    assert isinstance(task.target, Classes)
    pool, groups = features[~task.labelled[rows]].to_numpy(), task.groups
    rest = task.name, None if groups is None else groups[rows], task.shares, settings, progress
    return find_hidden_rules(features, task.y[rows], pool, task.target, *rest)
