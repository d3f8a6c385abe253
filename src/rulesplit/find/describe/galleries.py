"""Example images or texts for each rule, with occlusion maps of what in them the rule uses."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rulesplit.arrays import Floats
from rulesplit.encoders.image_files import read_image
from rulesplit.encoders.plain import WORD
from rulesplit.encoders.pretrained import Pretrained
from rulesplit.find.describe.findings import Findings
from rulesplit.find.describe.next_rows import Examples
from rulesplit.find.search.targets import Classes

SHOWN, PROBED_TEXTS, MOST_CLASSES = 6, 16, 6  # items for each class, and classes for each rule
GRID, MOST_WORDS = 4, 40  # windows along a side of an image; words of a text
THUMBNAIL = 128, 128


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


def galleries(
    findings: Findings, member: int, examples: Examples, encoder: Pretrained | None
) -> list[Gallery]:
    """For each class, pick the items where this rule is most confident and the others disagree."""
    rule_set, unlabelled = findings.rule_set, np.flatnonzero(np.isnan(examples.y))
    assert isinstance(rule_set.target, Classes)
    rows = unlabelled if len(unlabelled) else np.arange(len(examples.y))
    members = [member, *(other for other in range(len(findings.rules)) if other != member)]
    p = rule_set.predict_table(examples.table.iloc[rows], members)
    answers, found = p.argmax(2), []
    for label, name in list(enumerate(rule_set.target.names))[:MOST_CLASSES]:
        own = answers[:, 0] == label
        alone = own & (answers[:, 1:] != label).all(1) & (len(members) > 1)
        sureness = p[:, 0, label] - p[:, 1:, label].max(1, initial=0)
        best = [i for i in np.argsort(-sureness) if (alone if alone.any() else own)[i]]
        texts = isinstance(examples.items[0], str)
        chosen = rows[best[: PROBED_TEXTS if texts and encoder else SHOWN]]
        items = [examples.items[row] for row in chosen]
        effects: list[Floats | None] = [None] * len(chosen)
        if encoder:

            def support(variants: Sequence[Any], label: int = label) -> Floats:
                raw = rule_set.predictors[member].function(encoder.compute(variants).astype(float))
                return np.asarray(
                    raw[:, label] if raw.shape[1] > 1 else raw[:, 0] * (2 * label - 1)
                )

            effects = [
                _word_effects(i, support) if texts else _window_effects(i, support, encoder)
                for i in items
            ]
        names = examples.table.index[chosen]
        shown = [Shown(*each) for each in zip(names, items, map(_scaled, effects), strict=True)]
        words = _strongest_words(items, effects) if texts and encoder else []
        found.append(Gallery(str(name), bool(alone.any()), shown[:SHOWN], words))
    return found


def agreed(findings: Findings, examples: Examples) -> list[Gallery]:
    """For each class, pick the labelled items on which all the rules are most confident."""
    rule_set, rows = findings.rule_set, np.flatnonzero(~np.isnan(examples.y))[:2000]
    assert isinstance(rule_set.target, Classes)
    p = rule_set.predict_table(examples.table.iloc[rows], range(len(findings.rules))).min(1)
    best = (rows[np.argsort(-sureness)[:SHOWN]] for sureness in p.T)
    return [
        Gallery(str(name), False, [Shown(examples.table.index[i], examples.items[i]) for i in each])
        for name, each in zip(rule_set.target.names[:MOST_CLASSES], best, strict=False)
    ]


def tokens(text: str) -> list[str]:
    """Split the start of a text into separators and words, with the words at the odd indices."""
    return re.split(f"({WORD.pattern})", text[:600])[: 2 * MOST_WORDS + 1]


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
    image = read_image(path, (width, height)).resize((width, height), Image.Resampling.BILINEAR)
    pixels, centres = np.asarray(image, float), (np.arange(GRID)[:, None] + 0.5) / GRID
    down, across = (np.exp(-((GRID * (np.linspace(0, 1, n) - centres)) ** 2)) for n in encoder.size)
    spots = (1.5 * np.einsum("ay,bx->abyx", down, across)).clip(max=1).reshape(-1, height, width, 1)
    faded = pixels + spots * (pixels.mean((0, 1)) - pixels)
    whole, *others = support([each.round().astype(np.uint8) for each in (pixels, *faded)])
    return np.reshape(whole - np.array(others), (GRID, GRID))


def _scaled(effects: Floats | None) -> Floats | None:
    return None if effects is None else effects.clip(0) / (effects.max(initial=0) or 1)


def _strongest_words(texts: list[str], effects: list[Any]) -> list[str]:
    totals: defaultdict[str, float] = defaultdict(float)
    for text, each in zip(texts, effects, strict=True):
        for word, effect in zip(tokens(text)[1::2], each, strict=True):
            totals[word.casefold()] += effect
    return [word for word in sorted(totals, key=lambda w: -totals[w])[:10] if totals[word] > 0]
