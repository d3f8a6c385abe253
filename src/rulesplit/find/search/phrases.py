"""Key phrases: words that, like a header or a signature, all but mark the texts of one class."""

from typing import Any

import numpy as np

from rulesplit.arrays import Flags, Floats, Ints

SHARE = 0.1  # of a class, or of a numeric target's rows, that a phrase or a piece must hold
EXPECTED, FOR_EACH = 20, 10  # exceptions that must be expected, and more for each that is seen
COVERS = 0.9  # of the rows of one phrase or piece, which another must have to be its copy
EACH_CLASS, LONGEST = 3, 8  # phrases, and tokens in one


def surprising(seen: Floats | float, expected: Floats | float, least: float = EXPECTED) -> Flags:
    """Whether far fewer exceptions are `seen` than were `expected`."""
    return np.asarray(expected >= least + FOR_EACH * seen)


def key_phrases(
    tokens: list[str], counts: Any, words: Any, classes: Ints
) -> tuple[dict[str, str], tuple[str, ...]]:
    """Up to three keys for each class, with the whole phrase around each; and all their copies.

    `counts` says which of the `words` each text has.

    >>> from rulesplit.encoders.views import count_words
    >>> texts = [" it is sent from my phone ", " it is fine "] * 50
    >>> key_phrases(texts, *count_words(texts), np.tile([0, 1], 50))[0]
    {'from': 'it is sent from my phone', 'fine': 'it is fine'}
    """
    sizes, counts = np.bincount(classes), counts.tocsc()
    within = np.asarray(counts.T @ np.eye(len(sizes))[classes]).T
    chosen, hidden = {}, []
    for label, own in enumerate(within):
        total, left = within.sum(0), classes == label
        pure = surprising(total - own, total * (1 - sizes[label] / len(classes)))
        places = np.flatnonzero(pure & (own >= SHARE * sizes[label]))
        has = counts[:, places].toarray() > 0
        for _ in range(EACH_CLASS if len(places) else 0):
            gains = has[left].sum(0) - (total - own)[places]
            best = int((gains - np.array([" " in word for word in words[places]]) / 2).argmax())
            rows = has[:, best]
            if rows[left].sum() < SHARE * sizes[label]:
                break
            key = words[places[best]]
            chosen[key] = _longest(key, [tokens[i] for i in np.flatnonzero(rows)])
            hidden += [chosen[key], *words[places[has[rows].mean(0) >= COVERS]]]
            left = left & ~rows
    return chosen, tuple(dict.fromkeys(hidden))


def _longest(phrase: str, texts: list[str]) -> str:
    """Lengthen a phrase at either end for as long as all these texts have it."""
    while phrase.count(" ") < LONGEST - 1:
        before, _, after = texts[0].partition(f" {phrase} ")
        options = [f"{word} {phrase}" for word in before.split()[-1:]]
        options += [f"{phrase} {word}" for word in after.split()[:1]]
        longer = next(
            (each for each in options if all(f" {each} " in text for text in texts)), None
        )
        if not longer:
            break
        phrase = longer
    return phrase
