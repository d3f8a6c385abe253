"""`experiment=table`: a user's table file, with a column of labels."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags, Floats
from rulesplit.data.arrays import file_source
from rulesplit.data.rows import RowsDataModule
from rulesplit.encoders.tables import TableFeatures
from rulesplit.errors import RuleSplitError, require_number, require_text
from rulesplit.seeds import derive_seed
from rulesplit.tables.labels import is_numeric, plain_labels
from rulesplit.tables.reading import Hints, TableFile, open_table
from rulesplit.tables.roles import Names, Roles
from rulesplit.tables.schema import as_text

SPLITS = {
    "train": ("train", "training", "0"),
    "unlabelled": ("unlabelled", "unlabeled", "val", "valid", "validation", "1"),
    "test": ("test", "2"),
}


class TableDataModule(RowsDataModule):
    """Every other column is an input. Rows without a label are the unlabelled rows.

    Args:
        split: a column that says train, test or unlabelled. Without one, `test_share` of the
            labelled rows are held out.
        rules: columns with each true rule's label, for scoring. By default, the target.
        groups: columns whose values make the groups of worst-group accuracy.
        hints: what `find` takes for an ambiguous file, such as `{"encoding": "cp1250"}`.
        numeric: whether the target is a number. By default it is decided as `find` decides it.
    """

    def __init__(
        self,
        path: str,
        target: str | None,
        split: str | None = None,
        rules: Names = None,
        groups: Names = None,
        ignore: Names = None,
        test_share: float = 0.2,
        hints: dict[str, Any] | None = None,
        seed: int = 0,
        numeric: bool | None = None,
        **settings: Any,
    ) -> None:
        location = Path(require_text("path", path)).expanduser()
        file = open_table(location, [] if target is None else [str(target)], Hints(**hints or {}))
        named = self.usual_roles(
            file, {"target": target, "split": split, "rules": rules, "groups": groups}
        )
        named["rules"] = named["rules"] or named["target"]
        roles = Roles.of(file, ignore=ignore, **named)
        target, rules, groups = roles.target, list(roles.rules), list(roles.groups)
        table = replace(file, cells=dict(file.cells)).learn(roles.annotations)[1]
        inputs = self.read_inputs(file, roles.inputs(file))

        labelled = table[target].notna().to_numpy()
        if roles.split:
            train, test = (_in_split(table[roles.split[0]], name) for name in ("train", "test"))
        elif require_number("test_share", test_share) >= 1:
            raise RuleSplitError(f"test_share must be below 1, got {test_share}")
        else:  # copies of a row stay on one side
            same = pd.factorize(pd.util.hash_pandas_object(inputs, index=False))[0]
            draws = np.random.default_rng(derive_seed(seed, "split")).random(len(table))
            test = labelled & (draws[same] < test_share)
            train = ~test
        if not (train := train & labelled).any():
            raise RuleSplitError(f"{location} has no training row with a value for {target!r}")

        x, scoring = self.encode(inputs, train), dict[str, Any]()
        if test.any():
            truth = [_as_classes(table[rule], table[target], train, test) for rule in rules]
            scoring = {"test_x": x[test], "test_y": np.stack(truth, 1), "rules": rules}
        if test.any() and groups:
            names = table.loc[test, groups].map(as_text).astype(str)
            scoring["test_groups"] = [
                ", ".join(map("{}={}".format, groups, r)) for r in names.values
            ]
        if numeric is None:
            numeric = is_numeric(plain_labels(table.loc[labelled, target]))
        y, unlabelled = plain_labels(table.loc[train, target]), x[~train & ~test]
        super().__init__(
            x[train], y, seed=seed, unlabelled=unlabelled, numeric=numeric, **scoring, **settings
        )
        self.held_out = ~train & ~test, test
        self.source = file_source(location) if location.is_file() else {}

    def usual_roles(self, file: TableFile, roles: dict[str, Any]) -> dict[str, Any]:
        """The columns for `target`, `split`, `rules` and `groups`."""
        require_text("data.target", roles["target"] and str(roles["target"]))
        return roles

    def read_inputs(self, file: TableFile, kinds: dict[str, str | None]) -> pd.DataFrame:
        if not kinds:
            raise RuleSplitError("the table has no column left to predict from")
        self.schema, inputs = file.learn(kinds)
        return inputs

    def encode(self, inputs: pd.DataFrame, train: Flags) -> Floats:
        self.table_features = TableFeatures.learn(self.schema, inputs, train)
        self.features = self.table_features.names
        return self.table_features.encode(inputs)


def _in_split(cells: pd.Series, split: str) -> Flags:
    words = cells.astype(object).map(lambda cell: as_text(cell).lower())
    if len(odd := words[~words.isin(sum(SPLITS.values(), ()))]):
        raise RuleSplitError(
            f"column {cells.name!r} takes train, test or unlabelled, "
            f"but row {odd.index[0]} has {odd.iloc[0][:40]!r}"
        )
    return np.asarray(words.isin(SPLITS[split]))


def _as_classes(rule: pd.Series, target: pd.Series, train: Flags, test: Flags) -> pd.Series:
    """A rule's test labels. Values that are not classes map to their commonest training class."""
    if rule[test].isna().any():
        raise RuleSplitError(f"test row {rule[test].isna().idxmax()} has no {rule.name!r}")
    if (rule.dtype.kind in "iuf" and target.dtype.kind in "iuf") or rule.name == target.name:
        return plain_labels(rule[test])
    if rule[test].isin(target[train]).all():
        return plain_labels(rule[test])
    usual = pd.crosstab(rule[train], target[train]).idxmax(axis=1)
    return plain_labels(rule[test].astype(object).map(lambda value: usual.get(value, value)))
