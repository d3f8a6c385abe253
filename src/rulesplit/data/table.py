"""`experiment=table`: a user's table file, with a column of labels."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags, Floats
from rulesplit.data.arrays import file_source
from rulesplit.data.rows import RowsDataModule, Trained
from rulesplit.encoders.tables import TableFeatures
from rulesplit.errors import RuleSplitError, require_number, require_text
from rulesplit.seeds import derive_seed
from rulesplit.tables.labels import is_numeric, plain_labels
from rulesplit.tables.reading import Hints, TableFile, open_table
from rulesplit.tables.roles import Names, Roles
from rulesplit.tables.schema import as_text

SPLITS = {
    "train": ("train", "training", "0"),
    "val": ("val", "valid", "validation", "1"),
    "unlabelled": ("unlabelled", "unlabeled"),
    "test": ("test", "2"),
}


class TableDataModule(RowsDataModule):
    """Every other column is an input. Rows without a label are the unlabelled rows.

    Args:
        split: a column that says train, val, test or unlabelled. Without one, `test_share` of the
            labelled rows are held out. Validation rows also serve as unlabelled ones.
        rules: columns with each true rule's label, for scoring. By default, the target.
        groups: columns whose values make the groups of worst-group accuracy.
        hints: what `find` takes for an ambiguous file, such as `{"encoding": "cp1250"}`.
        numeric: whether the target is a number. By default it is decided as `find` decides it.
        trained: a run to score. A new table is then read as the run's was, and all of its labelled
            rows are test rows, unless its `split` has some.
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
        trained: Trained | None = None,
        **settings: Any,
    ) -> None:
        location = Path(require_text("path", path)).expanduser()
        file = self.open(location, [] if target is None else [str(target)], Hints(**hints or {}))
        named = self.usual_roles(
            file, {"target": target, "split": split, "rules": rules, "groups": groups}
        )
        named["rules"] = named["rules"] or named["target"]
        source = file_source(location) if location.exists() else {}
        new = trained if trained and not (source and trained.source == source) else None
        if new:
            ignore, named["split"] = None, named["split"] if named["split"] in file.cells else None
        self.reading: dict[str, Any] = dict(new.reading) if new else {}
        self._new = bool(new)
        roles = Roles.of(file, ignore=ignore, **named)
        table = replace(file, cells=dict(file.cells)).learn(roles.annotations)[1]
        inputs, y = self.read_inputs(file, roles.inputs(file)), table[roles.target]

        self.splits = self._split(table, roles, inputs, test_share, seed)
        train, val, pool, test = self.splits.values()
        if not train.any():
            raise RuleSplitError(f"{location} has no training row with a value for {y.name!r}")
        x = self.encode(inputs, train)
        if test.any():
            settings |= {"test_x": x[test]} | self._scoring(table, roles, train, test)
        if val.any():
            settings |= {"val_x": x[val], "val_y": plain_labels(y[val])}
        if numeric is None:
            numeric = is_numeric(plain_labels(y.dropna()))
        settings |= {
            "unlabelled": x[pool],
            "numeric": numeric,
            "classes": trained and trained.classes,
        }
        super().__init__(x[train], plain_labels(y[train]), seed=seed, **settings)
        self.source, self.test_names = source, table.index[test].tolist()

    def _split(
        self, table: pd.DataFrame, roles: Roles, inputs: pd.DataFrame, share: float, seed: int
    ) -> dict[str, Flags]:
        """Which rows are for training, for validation, unlabelled, and for testing."""
        labelled = table[roles.target].notna().to_numpy()
        val = test = np.zeros(len(table), bool)
        if roles.split:
            train, val, test = (
                _in_split(table[roles.split[0]], s) for s in ("train", "val", "test")
            )
        elif require_number("test_share", share) >= 1:
            raise RuleSplitError(f"test_share must be below 1, got {share}")
        elif not self._new:  # copies of a row stay on one side
            same = pd.factorize(pd.util.hash_pandas_object(inputs, index=False))[0]
            draws = np.random.default_rng(derive_seed(seed, "split")).random(len(table))
            test = labelled & (draws[same] < share)
            train = ~test
        if self._new:  # nothing is trained, but the base class needs some labelled rows
            train = test = test if test.any() else labelled
        train = train & labelled
        return {"train": train, "val": val & labelled, "unlabelled": ~train & ~test, "test": test}

    def _scoring(
        self, table: pd.DataFrame, roles: Roles, train: Flags, test: Flags
    ) -> dict[str, Any]:
        """Each rule's test labels, and the test rows' groups."""
        y, truth, groups = table[roles.target], [], list(roles.groups)
        for name in roles.rules:
            if table.loc[test, name].isna().any():
                raise RuleSplitError(
                    f"test row {table.loc[test, name].isna().idxmax()} has no {name!r}"
                )
            if not self._new:
                self.reading.setdefault("rules", {})[name] = _classes_of(
                    table[name], y, train, test
                )
            usual = self.reading.get("rules", {}).get(name, {})
            values = table.loc[test, name]
            if usual:
                values = pd.Series([usual.get(as_text(value), value) for value in values])
            truth.append(plain_labels(values))
        scoring = {"test_y": np.stack(truth, 1), "rules": list(roles.rules)}
        if groups:
            names = table.loc[test, groups].map(as_text).astype(str).to_numpy()
            scoring["test_groups"] = [", ".join(map("{}={}".format, groups, r)) for r in names]
        return scoring

    def open(self, path: Path, expected: list[str], hints: Hints) -> TableFile:
        return open_table(path, expected, hints)

    def usual_roles(self, file: TableFile, roles: dict[str, Any]) -> dict[str, Any]:
        """The columns for `target`, `split`, `rules` and `groups`."""
        require_text("data.target", roles["target"] and str(roles["target"]))
        return roles

    def read_inputs(self, file: TableFile, kinds: dict[str, str | None]) -> pd.DataFrame:
        if self._new and "columns" not in self.reading:
            raise RuleSplitError("this run did not store how it read its table; train it again")
        if self._new:
            return file.read(TableFeatures.from_json(self.reading["columns"]).schema)
        if not kinds:
            raise RuleSplitError("the table has no column left to predict from")
        self._schema, inputs = file.learn(kinds)
        return inputs

    def encode(self, inputs: pd.DataFrame, train: Flags) -> Floats:
        if not self._new:
            self.reading["columns"] = TableFeatures.learn(self._schema, inputs, train).to_json()
        features = TableFeatures.from_json(self.reading["columns"])
        self.features = features.names
        return features.encode(inputs)


def _in_split(cells: pd.Series, split: str) -> Flags:
    words = cells.astype(object).map(lambda cell: as_text(cell).lower())
    if len(odd := words[~words.isin(sum(SPLITS.values(), ()))]):
        raise RuleSplitError(
            f"column {cells.name!r} takes train, val, test or unlabelled, "
            f"but row {odd.index[0]} has {odd.iloc[0][:40]!r}"
        )
    return np.asarray(words.isin(SPLITS[split]))


def _classes_of(rule: pd.Series, target: pd.Series, train: Flags, test: Flags) -> dict[str, Any]:
    """The commonest training class of each of a rule's values, unless those are classes."""
    numbers = rule.dtype.kind in "iuf" and target.dtype.kind in "iuf"
    if numbers or rule.name == target.name or rule[test].isin(target[train]).all():
        return {}
    usual = pd.crosstab(rule[train], target[train]).idxmax(axis=1)
    return dict(zip(map(as_text, usual.index), plain_labels(usual).tolist(), strict=True))
