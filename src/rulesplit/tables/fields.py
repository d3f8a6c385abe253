"""The schema of a table: what fitting learned about each column, by which later rows are read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rulesplit.tables.cells import CellReader, Field
from rulesplit.tables.kinds import kind_of_values
from rulesplit.tables.schema import Name


@dataclass(frozen=True)
class Schema:
    """A `Field` for each column. `TableFile.learn` and `TableFile.read` do the same for files.

    >>> schema, _ = Schema.learn(pd.DataFrame({"dose": ["0,5", "2,25"]}))
    >>> stored = Schema.from_json(schema.to_json())
    >>> stored.read(pd.DataFrame({"dose": ["1,234"]}))["dose"].tolist()
    [1.234]
    """

    fields: tuple[Field, ...] = ()

    @classmethod
    def learn(
        cls, table: pd.DataFrame, kinds: Mapping[Name, str] | None = None
    ) -> tuple["Schema", pd.DataFrame]:
        """Describe each column, as its kind in `kinds` or as it seems. Return its values too."""
        reader = _reader(table)
        learned = [reader.learn(table[name], (kinds or {}).get(name)) for name in table]
        values = {field.name: cells.array for field, cells in learned}
        return cls(tuple(f for f, _ in learned)), pd.DataFrame(values, table.index, copy=False)

    def read(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table, with values in place of the cells of each column that the schema knows."""
        reader, dtypes, table = _reader(table), dict(table.dtypes), table.copy(deep=False)
        for field in (field for field in self.fields if field.name in dtypes):
            ready = field.kind == "number" and dtypes[field.name].kind in "iuf"
            if field.missing or not ready:
                table[field.name] = reader.read(field, table[field.name]).array
        return table

    def with_target(self, labels: pd.Series) -> "Schema":
        """Add a field for labels that are values already, so that any text is a class."""
        classes = labels.astype("category") if kind_of_values(labels) == "category" else labels
        return Schema((*self.fields, CellReader().learn(classes.infer_objects())[0]))

    def only(self, names: Collection[Name]) -> "Schema":
        """The fields of these columns, and nothing of the others."""
        wanted = set(names)
        return Schema(tuple(field for field in self.fields if field.name in wanted))

    @property
    def kinds(self) -> dict[Name, str]:
        return {field.name: field.kind for field in self.fields}

    def to_json(self) -> list[dict[str, Any]]:
        """Plain data for `json.dumps`, without the attributes that are unset."""
        return [{k: v for k, v in vars(f).items() if v is not None} for f in self.fields]

    @classmethod
    def from_json(cls, stored: list[dict[str, Any]]) -> "Schema":
        def field(parts: dict[str, Any]) -> Field:
            frozen: dict[str, Any] = {k: tuple(v) for k, v in parts.items() if isinstance(v, list)}
            return Field(**parts | frozen)

        return cls(tuple(map(field, stored)))


def _reader(table: pd.DataFrame) -> CellReader:
    written = [name for name, dtype in table.dtypes.items() if dtype.kind == "O"]
    return CellReader(glances=[table[name] for name in written])
