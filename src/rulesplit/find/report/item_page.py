"""What `find` shows for images, texts and features: the pages, and a few lines for a terminal."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rulesplit.encoders.image_files import read_image
from rulesplit.find.describe.galleries import THUMBNAIL, Gallery, Shown, tokens
from rulesplit.find.report.table_page import Digest
from rulesplit.find.search.scores import short
from rulesplit.pages.templates import render
from rulesplit.tables.schema import listing

DETAILED = 6  # suspects that get a sentence of their own
LABEL_PAGE = "label_next.html"
NO_ENCODER = (
    "Only plain columns were searched. To look for hidden shortcuts, give --unlabelled with items "
    "from where the model will be used."
)


@dataclass(frozen=True)
class ItemsDigest(Digest):
    """The findings on items or on features, in words."""

    @property
    def noun(self) -> str:
        return self.findings.items.kind if self.findings.items else "rows"

    @property
    def plain(self) -> Digest | None:
        """The digest of the search on plain columns (simple statistics), if there was one."""
        found = self.findings.plain if self.findings.on_features else self.findings
        return Digest(found, (), False) if found else None

    @property
    def headline(self) -> str:
        headline = super().headline.replace("The table does", "The data does")
        return (
            headline
            if self.findings.on_features
            else f"From plain columns: {headline[0].lower()}{headline[1:]}"
        )

    @property
    def shortcuts(self) -> list[str]:
        # Corners go last: a tint shows in them too, but a whole-image measure describes it best.
        suspects = sorted(self.findings.suspects, key=lambda each: "_corner_" in str(each.column))
        lines = [f"`{s.column}` alone gives {short(s.alone.value)}: {s.detail}." for s in suspects]
        if rest := [str(each.column) for each in suspects[DETAILED:]]:
            lines[DETAILED:] = [f"So do {listing(rest, 30)}."]
        if lines:
            lines.append(f"A model may learn this in place of what the {self.noun} are about.")
        return lines

    @property
    def remarks(self) -> list[str]:
        reader = self.findings.items
        lines = [
            line.replace(" rows.", f" {self.noun}.")
            for line in Digest(self.findings, (), self.forced).remarks
        ]
        lines = [line for line in lines if not line.startswith("Columns that no rule")]
        if reader and reader.encoder:
            lines.append("The encoder is {name}, at revision {revision}.".format(**reader.encoder))
        if not self.findings.on_features:
            lines.append(NO_ENCODER)
        return [*lines, *self.notes]

    def text(self) -> str:
        findings, lines = self.findings, [self.headline, *self.findings.structure]
        if findings.suspects:
            lines += ["", "Plain shortcuts, by AUC:", *(f"  {line}" for line in self.shortcuts)]
        lines.append("")
        for member, rule in enumerate(findings.rules):
            lines.append(
                f"{findings.titles[member]}: {self.score(rule)}, from {findings.reads(member)}"
            )
        return "\n".join([*lines, "", *self.remarks])


def items_page(
    digest: ItemsDigest,
    source: str,
    cards: list[list[Gallery]],
    usual: list[Gallery],
    to_label: int,
) -> str:
    values = {"digest": digest, "findings": digest.findings, "source": source, "cards": cards}
    return render(
        "find/report/items.html",
        **values,
        usual=usual,
        to_label=to_label,
        thumbnail=thumbnail,
        marked=marked,
    )


def label_page(digest: ItemsDigest, shown: Sequence[Shown]) -> str:
    """Render the page of items to label, without predictions that might bias a reader."""
    return render("find/report/label_next.html", digest=digest, shown=shown, thumbnail=thumbnail)


def thumbnail(path: Path, effects: Any = None) -> str:
    """Return a thumbnail as a data URL. With `effects`, what the rule does not use is dimmed."""
    image = read_image(path, THUMBNAIL)
    scale = min(THUMBNAIL[0] / image.width, THUMBNAIL[1] / image.height)
    image = image.resize([max(1, round(scale * side)) for side in image.size])
    if effects is not None:
        mask = Image.fromarray((40 + 215 * effects).astype(np.uint8))
        shade = Image.new("RGB", image.size, "#10233f")
        image = Image.composite(image, shade, mask.resize(image.size, Image.Resampling.BICUBIC))
    image.save(content := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"


def marked(shown: Shown) -> list[tuple[str, float]]:
    """Split a text into parts, each with its occlusion importance, for highlighting."""
    parts = tokens(shown.item)
    effects = np.zeros(len(parts))
    effects[1::2] = 0 if shown.effects is None else shown.effects
    cut = [(" …", 0.0)] if "".join(parts) != shown.item else []
    return [*zip(parts, effects.round(2).tolist(), strict=True), *cut]
