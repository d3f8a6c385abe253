"""Views: the named columns as which a text or an image enters the search."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags, Floats
from rulesplit.encoders import released
from rulesplit.encoders.image_files import DamagedImageError, Tone
from rulesplit.encoders.measures import measure_image, measure_text
from rulesplit.encoders.pretrained import Pretrained
from rulesplit.errors import RuleSplitError
from rulesplit.tables.schema import Name

# The views of each kind of item. "features" is added where an encoder is in use.
VIEWS = {
    "text": ("phrase", "words", "length", "style"),
    "image": ("size", "shape", "format", "colour", "border", "sharpness", "thumbnail"),
}
CONTENT = "words", "thumbnail", "features"  # what an item is about, and not just how it came
NO_PHRASE = "none of the key phrases"


def is_view_name(name: Name) -> bool:
    """Whether a view could be called so, like "border" or "note: length"."""
    return str(name).rpartition(": ")[2] in (*VIEWS["text"], *VIEWS["image"], "features")


@dataclass(frozen=True, eq=False)
class Head:
    """A linear model that turns a view's many numbers into one column.

    With one output, that is its score. With many classes it is a category, one of `levels`: the
    likeliest class, graded by whether its lead over the next passes each of the `leads`.
    """

    weights: Floats  # (numbers, outputs)
    bias: Floats
    levels: tuple[str, ...] = ()
    leads: tuple[float, ...] = ()

    def __call__(self, numbers: Any) -> Any:
        return self.column(np.asarray(numbers @ self.weights + self.bias))

    def column(self, scores: Floats) -> Any:
        if not self.levels:
            return scores[:, 0].round(4)
        grade = np.searchsorted(self.leads, lead(scores))
        codes = scores.argmax(1) * (len(self.leads) + 1) + grade
        return np.where(np.isnan(scores[:, 0]), None, np.array(self.levels, object)[codes])


def lead(scores: Floats) -> Floats:
    """By how much each row's highest score leads the next."""
    return np.diff(np.partition(scores, -2)[:, -2:])[:, 0]


@dataclass(frozen=True, eq=False)
class View:
    """How to compute the columns `names` from the texts or images in the column `source`.

    Attributes:
        kind: one of `VIEWS`; "features"; "embedding", which has a column for each of an encoder's
            features; or "released", for the columns that a model of format 3 reads.
        phrases: the key phrases that a "phrase" view looks for, and that a "words" view leaves out.
        vocabulary, idf: the words and word pairs of a "words" view, and their weights. For a
            "phrase" view, the whole phrase around each of its keys.
        encoder: the encoder's name, revision and settings.
        tone: how deep and transparent images are read. Texts have none.
    """

    names: tuple[str, ...]
    source: Name
    kind: str
    tone: Tone | None = None
    head: Head | None = None
    phrases: tuple[str, ...] = ()
    vocabulary: tuple[str, ...] = ()
    idf: Floats | None = None
    encoder: dict[str, Any] | None = None


@dataclass
class ItemReader:
    """Computes views, and remembers what it has measured, so that an image is decoded once.

    Attributes:
        device: where an encoder runs.
        encoders: for a search, the encoder of each column that has one.
        tones: for a search, the tone of each column of images.
    """

    device: str = "cpu"
    encoders: dict[Name, Pretrained] = field(default_factory=dict)
    tones: dict[Name, Tone] = field(default_factory=dict)
    _measured: dict[Any, dict[str, Any] | None] = field(default_factory=dict)

    def with_views(self, table: pd.DataFrame, views: Iterable[View]) -> pd.DataFrame:
        """The table, with the columns of these views added."""
        parts = []
        for view in views:
            if view.source not in table:
                raise RuleSplitError(f"the table lacks the column {view.source!r}")
            parts.append(self._columns(view, table[view.source]).set_axis(table.index))
        added = [name for part in parts for name in part]
        return (
            pd.concat([table.drop(columns=added, errors="ignore"), *parts], axis=1)
            if parts
            else table
        )

    def tone(self, cells: pd.Series) -> Tone:
        """The tone of a column of images, which is learned when it is first seen."""
        if cells.name not in self.tones:
            self.tones[cells.name] = Tone.of(existing_files(cells))
        return self.tones[cells.name]

    def measured(self, cells: pd.Series, tone: Tone | None) -> list[dict[str, Any] | None]:
        """Each item's measures. A missing text is empty. A missing or damaged image has none."""
        if tone:
            existing_files(cells)
        return [self._measure(None if pd.isna(item) else item, tone) for item in cells]

    def damaged(self, cells: pd.Series, tone: Tone) -> Flags:
        unread = np.array([each is None for each in self.measured(cells, tone)])
        return np.asarray(unread & cells.notna().to_numpy())

    def numbers(self, view: View, cells: pd.Series) -> Any:
        """The numbers that a view's head reads, with NaN for no item. Those of words are sparse."""
        if view.kind == "words":
            from sklearn.preprocessing import normalize  # scikit-learn is slow to import

            counts = count_words(self.tokens(cells, view.phrases), view.vocabulary)[0]
            return normalize(counts.multiply(view.idf).tocsr())
        measured = self.measured(cells, view.tone)
        if not (rows := [row for row, each in enumerate(measured) if each]):
            raise RuleSplitError(f"the column {view.source!r} has no image that can be read")
        if view.encoder:
            encoder = Pretrained(**view.encoder, device=self.device, tone=view.tone)
            known = encoder.encode(items_of(cells.iloc[rows]))
        else:
            known = np.array([each[view.kind] for each in measured if each])
        numbers = np.full((len(cells), known.shape[1]), np.nan, np.float32)
        numbers[rows] = known
        return numbers

    def tokens(self, cells: pd.Series, without: Sequence[str] = ()) -> list[str]:
        """Each text's tokens, with spaces around them, and `without` these phrases."""
        texts = [each["tokens"] for each in self.measured(cells, None) if each]
        listed = "|".join(map(re.escape, sorted(without, key=len, reverse=True)))
        return [re.sub(f" (?:{listed})(?= )", "", text) for text in texts] if without else texts

    def _columns(self, view: View, cells: pd.Series) -> pd.DataFrame:
        if view.kind == "released":
            return released.columns(items_of(cells), view.vocabulary, view.tone)[list(view.names)]
        if view.kind == "phrase":
            named = list(zip(view.phrases, view.vocabulary, strict=True))
            values: Any = [
                next((name for each, name in named if f" {each} " in text), NO_PHRASE)
                for text in self.tokens(cells)
            ]
        elif view.head or view.encoder:
            numbers = self.numbers(view, cells)
            values = view.head(numbers) if view.head else numbers
        else:
            values = [each and each[view.kind] for each in self.measured(cells, view.tone)]
        return pd.DataFrame(values, columns=view.names)

    def _measure(self, item: Any, tone: Tone | None) -> dict[str, Any] | None:
        if (item, tone) not in self._measured:
            try:
                found = (item and measure_image(item, tone)) if tone else measure_text(item or "")
            except DamagedImageError:
                found = None
            self._measured[item, tone] = found
        return self._measured[item, tone]


def items_of(cells: pd.Series) -> list[Any]:
    return ["" if pd.isna(item) else item for item in cells]


def count_words(tokens: list[str], vocabulary: Sequence[str] | None = None) -> tuple[Any, Any]:
    """Which words and pairs of words each text has, as a sparse matrix; and those words."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(
        lowercase=False,
        token_pattern=r"\S+",
        ngram_range=(1, 2),
        binary=True,
        vocabulary=vocabulary,
    )
    return counter.fit_transform(tokens), counter.get_feature_names_out()


def existing_files(cells: pd.Series) -> list[Path]:
    """The paths in a column of images. One that leads to no file is an error."""
    paths = cells.dropna()
    if absent := [(row, path) for row, path in paths.items() if not path.is_file()]:
        (row, path), more = absent[0], f", and {len(absent) - 1:,} more" if absent[1:] else ""
        raise RuleSplitError(
            f"row {row} of {cells.name!r} names a missing file: {str(path)!r}{more}"
        )
    return list(paths)
