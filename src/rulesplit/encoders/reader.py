"""From images or texts to the table that a fitted model's rules read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from rulesplit.encoders.image_files import DamagedImageError, Tone
from rulesplit.encoders.plain import image_columns, text_columns
from rulesplit.encoders.pretrained import Pretrained
from rulesplit.errors import RuleSplitError
from rulesplit.tables.listings import Listing, lost_classes, plain_text

NAMED = 10  # the most damaged files that the notes name


@dataclass(frozen=True)
class ItemReader:
    """How a model turns its `kind` of item, images or texts, into a table. It stores no item.

    Attributes:
        column: the column of the user's table that lists the items, or None for a folder.
        words: the words that each have a `has_word_` column.
        encoder: the encoder's name, revision and size, if the rules read its features.
        tone: how deep and transparent images are read.
    """

    kind: str
    column: str | None
    words: tuple[str, ...] = ()
    encoder: dict[str, Any] | None = None
    tone: Tone = field(default_factory=Tone)

    def table(self, items: Sequence[Any], device: str = "cpu") -> pd.DataFrame:
        """Compute the rules' inputs, with a row for each path or text."""
        if (
            isinstance(items, str | Path)
            or not all(isinstance(i, str | Path) for i in items)
            or not len(items)
        ):
            raise RuleSplitError(f"this model reads {self.kind}: give a list of paths or strings")
        items = list(map(Path if self.kind == "images" else str, items))
        if self.encoder:
            return feature_table(
                Pretrained(**self.encoder, device=device, tone=self.tone).encode(items)
            )
        if self.kind == "texts":
            return text_columns(items, self.words)
        return pd.DataFrame([image_columns(path, self.tone)[0] for path in items])


def feature_table(features: Any) -> pd.DataFrame:
    names = [f"feature_{i + 1}" for i in range(features.shape[1])]
    return pd.DataFrame(features, columns=names, copy=False)


def readable(listing: Listing, tone: Tone) -> tuple[Listing, pd.DataFrame]:
    """Drop damaged images. Return the listing, with `content` hashes, and the plain columns."""
    rows, kept, contents, damaged = [], [], [], []
    for place, path in enumerate(listing.items):
        try:
            row, content = image_columns(path, tone)
        except DamagedImageError:
            damaged.append(plain_text(str(path)))
            continue
        rows.append(row)
        kept.append(place)
        contents.append(content)
    notes = [f"A damaged image was skipped: {name}" for name in damaged[:NAMED]]
    if len(damaged) > NAMED:
        notes.append(f"And {len(damaged) - NAMED:,} more.")
    if not kept:
        raise RuleSplitError(f"every image is damaged, such as {damaged[0]}")
    table = listing.rows.iloc[kept].assign(content=contents)
    return Listing(table, listing.notes + notes + lost_classes(listing.rows, table)), pd.DataFrame(
        rows
    )
