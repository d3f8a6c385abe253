"""Reading model folders of formats 2 and 3, which stored no schema."""

from typing import Any

from rulesplit.encoders.image_files import Tone
from rulesplit.encoders.views import View
from rulesplit.find.describe.findings import Findings
from rulesplit.find.search.targets import Classes
from rulesplit.tables.cells import MISSING, Field
from rulesplit.tables.fields import Schema
from rulesplit.tables.listings import FILE


def migrate_parts(kind: str, parts: dict[str, Any]) -> dict[str, Any]:
    """Convert the stored attributes of one dataclass, named by `kind`, to today's."""
    parts = {key.replace("ordinary", "normal"): part for key, part in parts.items()}
    if kind == "Findings":
        parts.pop("missing", None)  # the schema has it
        parts.pop("plain", None)  # a second search, whose suspects these findings have too
        if items := parts.pop("items", None):
            view = _view(items, parts)
            parts |= {"views": (view,), "names": (view.source,)}
    return parts


def _view(items: dict[str, Any], findings: dict[str, Any]) -> View:
    """The one view that gives a released model of images or texts all of its columns."""
    source, tone = items["column"] or FILE, Tone() if items["kind"] == "images" else None
    if items["encoder"]:
        encoder = items["encoder"] | {"prefix": ""}
        return View(findings["names"], source, "embedding", tone, encoder=encoder)
    names = tuple(name for column in findings["rule_set"].columns for name in column.names)
    return View(names, source, "released", tone, vocabulary=items["words"])


def implied_schema(findings: Findings, missing: tuple[str, ...] | None) -> Schema:
    """The schema that the rules' columns, the target and the user's --missing marks imply."""

    def marks(levels: tuple[Any, ...]) -> tuple[str, ...] | None:
        own = {str(level).strip() for level in levels}  # Python's tables were read as they were
        if missing is None and own & set(MISSING):
            return tuple(mark for mark in MISSING if mark not in own)
        return missing

    rule_set, fields = findings.rule_set, []
    for column, summary in zip(rule_set.columns, rule_set.summaries, strict=True):
        kind, years = "number" if column.parts else column.kind, None
        if kind == "date" and summary.values:
            years = (
                1970 + int(summary.values[0] // 365.25),
                1970 + int(summary.values[-1] // 365.25),
            )
        fields += [Field(name, kind, marks(column.levels), years=years) for name in column.names]
    if findings.views:  # whose columns are computed, and not read
        [view] = findings.views
        fields = [Field(view.source, "image" if view.tone else "text", ())]
    labels = rule_set.target.labels if isinstance(rule_set.target, Classes) else (0.0,)
    kind = {str: "category", bool: "flag"}.get(type(labels[0]), "number")
    return Schema((*fields, Field(findings.target, kind, marks(labels))))
