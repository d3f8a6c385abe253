"""`find` on images or texts: search simple statistics for shortcuts, then an encoder's features."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from rulesplit.arrays import Ints
from rulesplit.encoders.image_files import Tone
from rulesplit.encoders.plain import telling_words, text_columns
from rulesplit.encoders.pretrained import Pretrained
from rulesplit.encoders.reader import ItemReader, feature_table, readable
from rulesplit.encoders.tables import NothingToLearnError
from rulesplit.find.base import RandomState
from rulesplit.find.describe.next_rows import Examples
from rulesplit.find.estimators import RuleSplitClassifier
from rulesplit.find.search.sample import FEWEST_UNLABELLED
from rulesplit.tables.fields import Schema
from rulesplit.tables.labels import known_labels
from rulesplit.tables.listings import Listing
from rulesplit.tables.summary import CROWD
from rulesplit.training.devices import device_or_cpu

GIVEN_AWAY = 0.9


def search_items(
    model: RuleSplitClassifier,
    listing: Listing,
    reader: ItemReader,
    schema: Schema,
    encoder_name: str | None,
    progress: Callable[[str], None],
) -> list[str]:
    """Fit `model`, and return notes. `schema` is the target's.

    The encoder is used if it is named, or items lack a label.
    """
    plain, target = None, str(schema.fields[0].name)
    if reader.kind == "images":
        progress("Reading the images")
        reader = replace(reader, tone=Tone.of(listing.items))
        listing, plain = readable(listing, reader.tone)
    else:
        content = [" ".join(text.casefold().split()) for text in listing.items]
        listing = Listing(listing.rows.assign(content=content), listing.notes)
    kept, notes = _distinct(listing.rows, model.random_state)
    rows = listing.rows.iloc[kept]
    items, labelled = list(rows["item"]), rows["label"].notna().to_numpy()
    labels = known_labels(rows["label"].rename(target), numeric=False)[0].to_numpy()
    groups = rows.get("group")
    if plain is None:
        texts = list(rows.loc[labelled, "item"])
        reader = replace(reader, words=telling_words(texts, pd.factorize(labels)[0]))
    table = text_columns(items, reader.words) if plain is None else plain.iloc[kept]
    table = table.set_axis(rows.index)
    counts = ", ".join(
        f"“{label}” ({n:,})" for label, n in sorted(Counter(labels).items()) if n >= CROWD
    )
    notes.insert(0, f"The classes are {counts}.")
    if plain is not None:  # a network cannot see names, and they may be people's
        notes += _name_notes(table.pop("name")[labelled], labels)

    encoder, by_plain = None, None
    if encoder_name or (~labelled).sum() >= FEWEST_UNLABELLED:
        encoder = Pretrained(encoder_name, device=device_or_cpu(model.device), tone=reader.tone)
        reader = replace(
            reader, encoder=encoder.settle(items)
        )  # a wrong name fails before the work
    try:
        searcher = clone(model).set_params(n_rules="auto") if encoder else model
        own = None if groups is None else groups[labelled]
        by_plain = searcher.search(
            table[labelled],
            schema,
            labelled[labelled],
            labels,
            target,
            own,
            progress,
        ).findings_
    except NothingToLearnError:
        if not encoder:
            raise
    suspects = tuple(
        replace(each, detail=_usual_values(table[each.column][labelled], labels))
        for each in (by_plain.suspects if by_plain else ())
    )
    if encoder:
        progress(f"Encoding {len(items):,} {reader.kind} with {encoder.name}")
        table = feature_table(encoder.encode(items)).set_axis(rows.index)
        model.set_params(keep=()).search(
            table, schema, labelled, labels, target, groups, progress, features=True
        )
    findings = replace(
        model.findings_,
        target=target,
        items=reader,
        plain=by_plain if encoder else None,
        suspects=suspects,
    )
    model.adopt(findings, schema, Examples(table, np.where(labelled, 0.0, np.nan), items, encoder))
    return listing.notes + notes


def _name_notes(patterns: pd.Series, labels: NDArray[Any]) -> list[str]:
    """Say if the files' names, without their digits, tell the classes apart."""
    counts = pd.crosstab(patterns.to_numpy(), labels)
    told = counts[counts.sum(axis=1) >= CROWD].max(axis=1).sum() / len(labels)
    if told < (GIVEN_AWAY + counts.sum().max() / len(labels) * (1 - GIVEN_AWAY)):
        return []
    return [f"The files' names give the class of {told:.0%}, so the classes may differ in source."]


def _usual_values(cells: pd.Series, labels: NDArray[Any]) -> str:
    """Describe a column's typical values in each class.

    >>> _usual_values(pd.Series([1024] * 5 + [*range(300, 305)]), np.repeat(["ill", "well"], 5))
    'always 1,024 for “ill”; mostly 300 to 304 for “well”'
    """
    parts = []
    for label, own in [each for each in cells.groupby(labels) if len(each[1]) >= CROWD][:6]:
        counts = own.value_counts()
        value, share = counts.index[0], counts.iloc[0] / len(own)
        if own.dtype.kind in "iuf" and share < 0.8:
            usual = "mostly {:,g} to {:,g}".format(*own.quantile([0.1, 0.9], "nearest"))
        elif counts.iloc[0] < CROWD:  # which could single out an item
            usual = "of many kinds"
        else:
            shown = f"{value:,g}" if own.dtype.kind in "iuf" else value
            usual = f"always {shown}" if share == 1 else f"{shown} in {share:.0%}"
        parts.append(f"{usual} for “{label}”")
    return "; ".join(parts)


def _distinct(rows: pd.DataFrame, seed: RandomState) -> tuple[Ints, list[str]]:
    """Deduplicate the items, so that none is on both sides of a split.

    Return the positions to keep, shuffled, and notes on what was left out.
    """
    labels = rows["label"].groupby(rows["content"].to_numpy()).transform("nunique").to_numpy()
    order = np.argsort(rows["label"].isna().to_numpy(), kind="stable")  # a labelled copy first
    first = order[~rows["content"].iloc[order].duplicated().to_numpy()]
    kept = first[labels[first] < 2]
    counts = {
        "Copies of another item, left out": len(rows) - len(first),
        "Items whose copies have different labels, left out": len(first) - len(kept),
    }
    notes = [f"{what}: {count:,}." for what, count in counts.items() if count]
    # A folder lists its files class by class, which would look like a leak through the order.
    return np.random.default_rng(seed).permutation(kept), notes
