"""Example images or texts for each rule, with occlusion maps of what in them the rule uses."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rulesplit.arrays import Floats, Ints
from rulesplit.encoders.image_files import read_image
from rulesplit.encoders.measures import UNSPACED
from rulesplit.encoders.pretrained import Pretrained
from rulesplit.encoders.views import View
from rulesplit.find.describe.findings import Findings
from rulesplit.find.describe.next_rows import Examples
from rulesplit.find.search.dependence import effect
from rulesplit.find.search.targets import Classes
from rulesplit.tables.kinds import describe_columns
from rulesplit.tables.privacy import redacted

SHOWN, PROBED_TEXTS, MOST_CLASSES = 6, 16, 6  # items for each class, and classes for each rule
GRID, MOST_WORDS = 4, 40  # windows along a side of an image; words of a text
THUMBNAIL = 128, 128
WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+(?:['’]\w+)?")
FRAME = np.pad(np.zeros((6, 6)), 2, constant_values=1)  # where the border view looks


@dataclass(frozen=True)
class Shown:
    """An item to show. `effects` is the occlusion importance of each window or word, at most 1."""

    name: Any
    item: Any
    effects: Floats | None = None


@dataclass(frozen=True)
class Gallery:
    """Items to which a rule gives `label`. `alone` says that no other rule gives it to them."""

    label: str
    alone: bool
    shown: list[Shown]
    words: list[str] = field(default_factory=list)


def view_galleries(view: View, findings: Findings, examples: Examples) -> list[Gallery]:
    """For the classes that a view of images tells best, pick the images that it finds typical."""
    target, rows = findings.rule_set.target, np.flatnonzero(~np.isnan(examples.y))
    table, y = examples.table.iloc[rows], examples.y[rows]
    [column] = describe_columns(table[[*view.names]])
    values = column.read(table)
    if not isinstance(target, Classes):
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        best = {"low values": order[:SHOWN], "high values": order[::-1][:SHOWN]}
    else:
        likely = target.predict(effect(values, column.named, target.design(y), target))
        own = np.where(np.isnan(values), -1, likely[np.arange(len(y)), target.strata(y)])
        members = [np.flatnonzero((y == label) & (own >= 0)) for label in np.unique(y)]
        members = sorted(filter(len, members), key=lambda each: -own[each].mean())[:MOST_CLASSES]
        best = {
            target.show(y[m[0]]): m[np.argsort(-own[m], kind="stable")[:SHOWN]] for m in members
        }
    effects = FRAME if view.kind == "border" else None
    return [
        Gallery(
            label, False, [Shown(table.index[i], table[view.source].iloc[i], effects) for i in each]
        )
        for label, each in best.items()
    ]


def rule_galleries(
    findings: Findings, member: int, examples: Examples, view: View
) -> list[Gallery]:
    """For each class, pick the items where a rule on features is sure and the others disagree."""
    encoder = Pretrained(**view.encoder or {}, tone=view.tone)
    rule_set, unlabelled = findings.rule_set, np.flatnonzero(np.isnan(examples.y))
    assert isinstance(rule_set.target, Classes)
    rows = unlabelled if len(unlabelled) else np.arange(len(examples.y))
    rows, texts = _with_item(rows, examples, view), not view.tone
    members = [member, *(other for other in range(len(findings.rules)) if other != member)]
    p = rule_set.predict_table(examples.table.iloc[rows], members)
    answers, found = p.argmax(2), []
    for label, name in list(enumerate(rule_set.target.names))[:MOST_CLASSES]:
        own = answers[:, 0] == label
        alone = own & (answers[:, 1:] != label).all(1) & (len(members) > 1)
        sureness = p[:, 0, label] - p[:, 1:, label].max(1, initial=0)
        best = [i for i in np.argsort(-sureness) if (alone if alone.any() else own)[i]]
        chosen = rows[best[: PROBED_TEXTS if texts else SHOWN]]
        items = list(examples.table[view.source].iloc[chosen])

        def support(variants: Sequence[Any], label: int = label) -> Floats:
            raw = rule_set.predictors[member].function(encoder.compute(variants).astype(float))
            return np.asarray(raw[:, label] if raw.shape[1] > 1 else raw[:, 0] * (2 * label - 1))

        effects = [
            _word_effects(i, support) if texts else _window_effects(i, support, encoder)
            for i in items
        ]
        names = examples.table.index[chosen]
        shown = [Shown(*each) for each in zip(names, items, map(_scaled, effects), strict=True)]
        words = _strongest_words(items, effects) if texts else []
        found.append(Gallery(str(name), bool(alone.any()), shown[:SHOWN], words))
    return found


def agreed(findings: Findings, examples: Examples, view: View) -> list[Gallery]:
    """For each class, pick the labelled items on which all the rules are most confident."""
    rule_set, rows = findings.rule_set, np.flatnonzero(~np.isnan(examples.y))[:2000]
    rows, items = _with_item(rows, examples, view), examples.table[view.source]
    assert isinstance(rule_set.target, Classes)
    p = rule_set.predict_table(examples.table.iloc[rows], range(len(findings.rules))).min(1)
    best = (rows[np.argsort(-sureness)[:SHOWN]] for sureness in p.T)
    return [
        Gallery(str(name), False, [Shown(items.index[i], items.iloc[i]) for i in each])
        for name, each in zip(rule_set.target.names[:MOST_CLASSES], best, strict=False)
    ]


def _with_item(rows: Ints, examples: Examples, view: View) -> Ints:
    return np.asarray(
        rows[examples.table[[view.source, view.names[0]]].iloc[rows].notna().all(axis=1)]
    )


def tokens(text: str) -> list[str]:
    """Split the start of a text into separators and words, with the words at the odd indices."""
    return re.split(f"({WORD.pattern})", redacted(text[:600]))[: 2 * MOST_WORDS + 1]


def _word_effects(text: str, support: Callable[[Sequence[str]], Floats]) -> Floats:
    parts = tokens(text)
    without = ["".join(parts[:i] + parts[i + 1 :]) for i in range(1, len(parts), 2)]
    whole, *others = support(["".join(parts), *without])
    return np.asarray(whole - np.array(others))


def _window_effects(
    path: Path, support: Callable[[Sequence[Any]], Floats], encoder: Pretrained
) -> Floats:
    """Occlusion map: the drop in `support` as each of GRID × GRID spots fades to the mean colour.

    The spots are soft, because the encoder would respond to a patch's edges.
    """
    assert encoder.size
    height, width = encoder.size
    image = read_image(path, (width, height), encoder.tone).resize(
        (width, height), Image.Resampling.BILINEAR
    )
    pixels, centres = np.asarray(image, float), (np.arange(GRID)[:, None] + 0.5) / GRID
    down, across = (np.exp(-((GRID * (np.linspace(0, 1, n) - centres)) ** 2)) for n in encoder.size)
    spots = (1.5 * np.einsum("ay,bx->abyx", down, across)).clip(max=1).reshape(-1, height, width, 1)
    faded = pixels + spots * (pixels.mean((0, 1)) - pixels)
    whole, *others = support([each.round().astype(np.uint8) for each in (pixels, *faded)])
    return np.reshape(whole - np.array(others), (GRID, GRID))


def _scaled(effects: Floats) -> Floats:
    return np.asarray(effects.clip(0) / (effects.max(initial=0) or 1))


def _strongest_words(texts: list[str], effects: list[Any]) -> list[str]:
    totals: defaultdict[str, float] = defaultdict(float)
    for text, each in zip(texts, effects, strict=True):
        for word, share in zip(tokens(text)[1::2], each, strict=True):
            totals[word.casefold()] += share
    return [word for word in sorted(totals, key=lambda w: -totals[w])[:10] if totals[word] > 0]
