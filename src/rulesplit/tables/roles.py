"""The part that each column of a table plays, as the user names it to `find` or to `train`."""

from collections.abc import Sequence
from dataclasses import dataclass

from rulesplit.tables.reading import TableFile
from rulesplit.tables.spelling import tidy

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Roles:
    """Columns by their names in the file. Any other column is an input, unless it is an index.

    Attributes:
        target: what is predicted.
        rules: each true rule's label, for scoring.
        groups: columns that say which rows belong together.
        time: the column, if any, that says when each row was. It stays an input.
        split: the column, if any, that says train, test or unlabelled.
        ignore: columns that are not read.
        keep: inputs that the user vouches for.
        categories: columns whose numbers are only codes.
    """

    target: str
    rules: Sequence[str] = ()
    groups: Sequence[str] = ()
    time: Sequence[str] = ()
    split: Sequence[str] = ()
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    categories: Sequence[str] = ()

    @classmethod
    def of(cls, file: TableFile, target: str, **named: Names) -> "Roles":
        """Look up each name in the file. A name that it lacks is an error."""

        def resolved(names: Names) -> list[str]:
            listed = names if isinstance(names, list | tuple) else [names]
            return [file.resolve(tidy(str(name))) for name in listed if name not in (None, "")]

        found = file.resolve(tidy(str(target)))
        return cls(found, **{role: resolved(names) for role, names in named.items()})

    @property
    def annotations(self) -> dict[str, str | None]:
        """The columns that describe a row and are no inputs, with their kinds for `learn`."""
        kinds: dict[str, str | None] = dict.fromkeys([*self.groups, *self.split], "category")
        for name in (self.target, *self.rules):
            kinds[name] = "category" if name in self.categories else "label"
        return kinds

    def unused_index(self, file: TableFile) -> list[str]:
        """The file's index columns that have been given no role."""
        named = {*self.annotations, *self.ignore, *self.keep, *self.categories}
        return [name for name in file.index if name not in named]

    def inputs(self, file: TableFile) -> dict[str, str | None]:
        """The input columns with their kinds for `learn`. None lets the cells decide."""
        others = {*self.annotations, *self.ignore, *self.unused_index(file)}
        return {
            name: "category" if name in self.categories else None
            for name in file.cells
            if name not in others
        }
