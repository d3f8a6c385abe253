"""From a column's cells to its values. Commands and estimators both read through `CellReader`."""

import dataclasses
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from rulesplit.arrays import Flags
from rulesplit.errors import RuleSplitError
from rulesplit.files import revived
from rulesplit.tables.dates import ANY_DATE, read_dates
from rulesplit.tables.kinds import kind_of_values
from rulesplit.tables.numbers import OTHER, look_like_numbers, read_numbers, shown_marks
from rulesplit.tables.schema import WANTED, Name, as_text
from rulesplit.tables.sizes import WHOLE_CLASSES
from rulesplit.tables.spelling import in_one_spelling, spelling_key

TEXT = pd.StringDtype("pyarrow")
MISSING = tuple(r"NA N/A n/a n.a. #N/A <NA> NaN nan NaT null NULL ? \N".split())  # noqa: SIM905
# These can be real categories, so they mean "missing" only among numbers, dates and booleans.
WORDS = ("none", "nil", "missing", "unknown")
NO_VALUE = {
    form
    for mark in (*MISSING, *WORDS, "", "-", "--", "–", "—", ".", "#div/0!", "#value!")
    for form in (mark, mark.lower(), mark.upper(), mark.title())
}
FLAGS = {"true": 1.0, "false": 0.0}
CODE = "(?:[A-Z]{2,5})"  # such as EU or APAC, among which NA is one more
WORD = (
    "[\u0e00-\u0eff\u3040-\u9fff]{1,2}|[^\\s\u0e00-\u0eff\u3040-\u9fff]+"  # with or without spaces
)
GLANCE = 2000  # cells, from which a column's kind is judged
MEASURED = 10  # more different numbers than this are measurements, not the codes of categories
MANY_TEXTS = 100


@dataclass(frozen=True)
class Field:
    """What a column holds, and how training spelled it. It has no value of any row.

    Attributes:
        kind: number, flag, date, duration, category, text or image.
        missing: what a missing cell may hold, or None for the usual marks of its kind.
        decimal, thousands: the marks that its numbers had for those, if any.
        order: "dmy" or "mdy", if its dates showed one.
        years: the first and last year of its dates.
        classes: a target's numbers or booleans, if written otherwise than Python does, as +1 is.
    """

    name: Name
    kind: str = "number"
    missing: tuple[str, ...] | None = None
    decimal: str | None = None
    thousands: str | None = None
    order: str | None = None
    years: tuple[int, int] | None = None
    classes: tuple[str, ...] | None = None

    def spellings(self) -> dict[str, str]:
        """Each of `classes`, under the way that Python writes it."""
        written = pd.Series(self.classes or (), dtype=TEXT)
        return dict(zip(map(as_text, CellReader().read(self, written)), written, strict=True))


@dataclass
class CellReader:
    """Reads the columns of one table, and adds to `notes` whatever a user might not expect.

    A cell is read by itself and its `Field`. If those leave two readings, the other cells may
    settle which is meant, but they never overturn training's. Otherwise it is an error.

    Attributes:
        decimal, order, missing: what the user says of this table, which overrides a `Field`.
        as_written: whether to keep apart categories that differ only in spelling.
        separator: the file's, or None if the table has typed columns.
        glances: some cells of each column, which may show the table's decimal mark.
        folder: what the names of image files are relative to.

    >>> field, values = CellReader().learn(pd.Series(["1.234,5", " -0,5 €", "n/a"]))
    >>> values.tolist(), CellReader().read(field, pd.Series(["1,234"])).tolist()
    ([1234.5, -0.5, nan], [1.234])
    """

    decimal: str | None = None
    order: str | None = None
    missing: Collection[str] | None = None
    as_written: bool = False
    separator: str | None = None
    glances: Sequence[pd.Series] = ()
    folder: Path = Path()
    notes: list[str] = dataclasses.field(default_factory=list)

    def read(self, field: Field, cells: pd.Series) -> pd.Series:
        """The values of cells in a column that is known."""
        if self.missing is not None:
            field = replace(field, missing=tuple(self.missing))
        if field.kind not in WANTED:
            return self._words(field, cells)
        _, values, strays = self._measures(field, cells, learning=False)
        if len(strays):
            raise _stray_error(field, strays)
        return values

    def learn(self, cells: pd.Series, kind: str | None = None) -> tuple[Field, pd.Series]:
        """Describe a new column, and read it. `kind` is a `Field`'s, "label", or None to judge."""
        marks = None if self.missing is None else tuple(self.missing)
        field = Field(cells.name, kind if kind not in (None, "label") else "", marks)
        if not field.kind:
            field = replace(field, kind=self._kind(cells, kind == "label"))
        if field.kind in WANTED:
            learned, values, strays = self._measures(field, cells, learning=True)
            if strays.empty:
                classes = _written_classes(cells, values) if kind == "label" else None
                return replace(learned, classes=classes), values
            distinct = values.nunique()
            if field.kind == "date" or distinct > max(MEASURED, 4 * strays.nunique()):
                raise _stray_error(field, strays, ", or name the column after --categories")
            if values.count() > len(strays):
                self.notes.append(f"{field.name} was read as categories, because {_first(strays)}.")
            field = replace(field, kind="category")
        if marks is None and (own := self._own_marks(cells)):
            field = replace(field, missing=tuple(mark for mark in MISSING if mark not in own))
        values = self._words(field, cells)
        if field.kind == "category" and not self.as_written and cells.dtype != "category":
            # In a column that is named as codes, 250.0 and 250.00 may be two.
            values = in_one_spelling(
                values, str.casefold if kind == "category" else spelling_key, self.notes
            )
        return field, values

    def _kind(self, cells: pd.Series, label: bool) -> str:
        if _are_paths(cells):
            return "image"
        if (kind := kind_of_values(cells)) != "category" or cells.dtype == "category":
            return kind
        text = _text(cells)
        if label and self.missing is None:  # "unknown" is then a class, even among numbers
            distinct = text.drop_duplicates()
            if len(distinct) <= WHOLE_CLASSES and distinct.str.lower().isin(WORDS).any():
                return "category"
        text = text[_present(text, self.missing)]
        glance = text.iloc[:: max(len(text) // GLANCE, 1)]
        if glance.empty:
            return "category"
        if glance.str.lower().isin(FLAGS).mean() > 0.5:
            return "flag"
        if not label and glance.str.fullmatch(ANY_DATE).mean() > 0.5:
            return "date"
        distinct = glance.drop_duplicates()
        varied = len(distinct) > min(MANY_TEXTS, max(len(glance) / 2, 2 * MEASURED))
        if not label and varied and _are_sentences(distinct.iloc[:MANY_TEXTS].tolist()):
            return "text"
        if look_like_numbers(glance).mean() <= 0.5:
            return "category"
        digits = distinct.str.fullmatch(r"\d+").all()
        if digits and self.separator is None and len(distinct) <= MEASURED:
            return "category"  # where columns have types, these were made text on purpose
        padded = distinct.str.fullmatch(r"0\d+").any() and not distinct.str.contains("[.,]").any()
        if padded and not (label and len(distinct) > WHOLE_CLASSES):
            self.notes.append(f"In {cells.name}, numbers with a leading zero were read as codes.")
            return "category"
        return "number"

    def _own_marks(self, cells: pd.Series) -> set[str]:
        """The usual marks for a missing cell that are real categories in this column."""
        if cells.dtype == "category":
            return set(MISSING) & set(cells.cat.categories)
        if not cells.isin(["NA"]).any():
            return set()
        others = _text(cells.iloc[:: max(len(cells) // GLANCE, 1)]).dropna()
        others = others[~others.isin(["", *MISSING])]
        if others.empty or others.str.fullmatch(CODE).mean() <= 0.5 or (others == "YES").any():
            return set()
        self.notes.append(
            f"In {cells.name}, 'NA' was read as a code like {others.iloc[0]!r}; "
            "--missing NA says otherwise."
        )
        return {"NA"}

    def _words(self, field: Field, cells: pd.Series) -> pd.Series:
        """Categories, texts or paths: in one Unicode form, and without a formula's apostrophe."""
        if _are_paths(cells):
            return cells
        positions, found = pd.factorize(cells)
        text = _text(pd.Series(found))
        marks = MISSING if field.missing is None else field.missing
        gaps = text.isin(["", *marks, *(f"{mark}.0" for mark in marks)])
        text = _text(pd.Series(found), strip=False) if field.kind == "text" else text
        values = pd.Series(list(map(revived, text.tolist())), dtype=TEXT).mask(gaps)
        if field.kind == "image":
            values = values.map(lambda name: self.folder / name.replace("\\", "/"), "ignore")
        else:
            values = values.str.normalize("NFC")
        return pd.Series(
            values.array.take(positions, allow_fill=True), cells.index, name=cells.name
        )

    def _measures(
        self, field: Field, cells: pd.Series, learning: bool
    ) -> tuple[Field, pd.Series, pd.Series]:
        """Numbers, flags or dates: the field as these cells spell it, the values, and strays."""
        values, strays = cells.infer_objects(), cells.iloc[:0]
        if kind_of_values(cells) == "category":
            text = _text(cells)
            present = _present(text, field.missing)
            parse = self._dates if field.kind == "date" else self._numbers
            field, parsed = parse(field, text[present], cells[present], learning)
            strays = text[present][parsed.isna().to_numpy()]
            places = np.where(present, present.cumsum() - 1, -1)
            values = pd.Series(parsed.array.take(places, allow_fill=True), cells.index)
        if field.missing and values.dtype.kind in "iuf":  # -999 is -999.0 too
            marks = read_numbers(
                pd.Series(field.missing, dtype=TEXT), lambda *_: field.decimal or "."
            )
            values = values.mask(values.isin(marks[0]))
        if field.kind == "flag" and values.dtype.kind == "f" and values.dropna().isin([0, 1]).all():
            values = values.astype("boolean")
        return _spelled(field, values) if learning else field, values.rename(cells.name), strays

    def _numbers(
        self, field: Field, text: pd.Series, cells: pd.Series, learning: bool
    ) -> tuple[Field, pd.Series]:
        if cells.dtype == object:  # a number that is held as one has no spelling
            typed = cells.map(lambda cell: isinstance(cell, float)).to_numpy(bool)
            text = text.mask(typed & text.str.fullmatch(r"-?\d+\.\d+"), text + "e0")
        values, decimal = read_numbers(text, partial(self._decimal_mark, field, learning))
        if (unread := values.isna().to_numpy()).any():
            values[unread] = text[unread].str.lower().map(FLAGS).to_numpy(float, na_value=np.nan)
        grouped = self.decimal or text.str.contains(f"[{OTHER[decimal]}][0-9]{{3}}\\b").any()
        decimal = self.decimal or decimal
        return replace(
            field, decimal=decimal, thousands=OTHER[decimal] if grouped else None
        ), values

    def _decimal_mark(
        self, field: Field, learning: bool, cell: str, mark: str, shown: set[str]
    ) -> str:
        fitted = {field.thousands: OTHER[mark], field.decimal: mark}.get(mark)
        if not fitted:
            shown = shown or self._shown_marks
            if learning:
                shown = shown or set(OTHER if self.separator == ";" else ".")
            elif self.separator in (",", None) and not (mark == "," and field.decimal):
                fitted = "," if field.thousands == "." else "."
        choices = "--decimal . or --decimal ,"
        return self.decimal or _settled(
            field, fitted, "can be read in two ways", choices, cell, shown
        )

    @cached_property
    def _shown_marks(self) -> set[str]:
        heads = (cells.iloc[:GLANCE].astype(object) for cells in self.glances)
        columns = (_text(cells[[isinstance(cell, str) for cell in cells]]) for cells in heads)
        return shown_marks(text[_present(text, None)] for text in columns)

    def _dates(
        self, field: Field, text: pd.Series, cells: pd.Series, learning: bool
    ) -> tuple[Field, pd.Series]:
        def order(cell: str, shown: set[str]) -> str:
            doubt, choices = "could have the day or the month first", "--dates dmy or --dates mdy"
            return self.order or _settled(field, field.order, doubt, choices, cell, shown)

        values, shown = read_dates(text.rename(field.name), field.years, order)
        return replace(field, order=self.order or shown), values


def _settled(
    field: Field, fitted: str | None, doubt: str, choices: str, cell: str, shown: set[str]
) -> str:
    """The one convention that training and the other cells leave for an ambiguous cell."""
    if len(conventions := shown | {*filter(None, [fitted])}) != 1:
        raise RuleSplitError(f"{cell!r} in column {field.name!r} {doubt}; give {choices}")
    return conventions.pop()


def _spelled(field: Field, values: pd.Series) -> Field:
    """Add what a training column's values say of its spelling."""
    if field.kind == "date" and values.notna().any():
        present = values.dropna()
        return replace(field, years=(present.min().year, present.max().year))
    numbers = values.to_numpy(float, na_value=0) if values.dtype.kind == "f" else np.zeros(0)
    fractions = (numbers != numbers.round()).any()
    return replace(field, decimal=(field.decimal or ".") if fractions else None)


def _written_classes(cells: pd.Series, values: pd.Series) -> tuple[str, ...] | None:
    if cells.dtype != TEXT or values.nunique() > WHOLE_CLASSES:
        return None
    written = cells.str.strip().groupby(values).first().items()
    return tuple(text for value, text in written if text != as_text(value)) or None


def _present(text: pd.Series, missing: Collection[str] | None) -> Flags:
    """Which cells of a column of numbers, flags or dates are not missing."""
    gaps = pa.array([None, "", *(NO_VALUE if missing is None else missing)], pa.large_string())
    return ~np.asarray(pc.is_in(pa.array(text), gaps))


def _text(cells: pd.Series, strip: bool = True) -> pd.Series:
    """The cells as text, by default without the spaces around them."""
    if infer_dtype(cells) != "string":
        cells = cells.astype(object).map(as_text, "ignore")
    return cells.astype(TEXT).str.strip() if strip else cells.astype(TEXT)


def _are_paths(cells: pd.Series) -> bool:
    present = cells.dropna() if cells.dtype == object else ()
    return len(present) > 0 and all(isinstance(cell, Path) for cell in present)


def _are_sentences(texts: list[str]) -> bool:
    """Whether cells have three words or more on average, and are mostly letters."""
    joined = " ".join(text[:200] for text in texts)
    letters = sum(map(str.isalpha, joined))
    return letters > len(joined) / 2 and len(re.findall(WORD, joined)) >= 3 * len(texts)


def _first(strays: pd.Series) -> str:
    return f"row {strays.index[0]} has {strays.iloc[0][:40]!r}"


def _stray_error(field: Field, strays: pd.Series, advice: str = "") -> RuleSplitError:
    return RuleSplitError(
        f"column {field.name!r} takes {WANTED[field.kind]}, but {_first(strays)}; "
        f"correct it, or name it after --missing{advice}"
    )
