"""Showing images and texts in a page: thumbnails, marked words, and the items to label."""

import base64
import io
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from rulesplit.encoders.image_files import DamagedImageError, Tone, read_image
from rulesplit.find.describe.findings import Findings
from rulesplit.find.describe.galleries import THUMBNAIL, Shown, tokens
from rulesplit.find.report.sheets import SHEET, sheet_file
from rulesplit.pages.templates import render
from rulesplit.tables.listings import plain_text
from rulesplit.tables.privacy import redacted


def labelling_files(findings: Findings, sheet: pd.DataFrame) -> dict[str, bytes]:
    """The rows to label as a CSV file, and as a page if the rules read their texts or images.

    Neither has a rule's answer, which might sway a reader.
    """
    tones = {str(view.source): view.tone for view in findings.views if str(view.source) in sheet}
    files = sheet_file(sheet.assign(**{name: sheet[name].map(plain_text) for name in tones}))
    if files and tones:
        values = {"rows": sheet.to_dict("records"), "tones": tones, "heading": sheet.columns[0]}
        page = render("find/report/label_next.html", findings=findings, **values, **HELPERS)
        files[f"{SHEET}.html"] = page.encode()
    return files


def thumbnail(path: Path | str, tone: Tone | None, effects: Any = None) -> str:
    """Return a thumbnail as a data URL. With `effects`, what is not looked at is dimmed."""
    image = Image.new("RGB", THUMBNAIL, "lightgrey")
    if path:
        with suppress(DamagedImageError):
            image = read_image(Path(path), THUMBNAIL, tone)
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
    cut = [(" …", 0.0)] if "".join(parts) != redacted(shown.item) else []
    return [*zip(parts, effects.round(2).tolist(), strict=True), *cut]


HELPERS = {"thumbnail": thumbnail, "marked": marked, "redacted": redacted}
