"""What a data set holds twice: duplicate image files, and what a test set shares with training."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.feature_extraction import FeatureHasher
from sklearn.neighbors import NearestNeighbors

from rulesplit.arrays import Floats, Ints
from rulesplit.encoders.copies import copy_groups
from rulesplit.encoders.image_files import Tone
from rulesplit.encoders.tables import MANY, identifies
from rulesplit.tables.fields import Schema
from rulesplit.tables.kinds import describe_columns
from rulesplit.tables.privacy import NAMES_PEOPLE
from rulesplit.tables.schema import Column, Name, as_text

NEIGHBOURS = 10
NEAR = 0.6  # in standard deviations of a number. Two unrelated texts are about 1.4 apart
OTHER_CATEGORY = 0.5  # the distance between two categories
NEARER, CHANCE = 0.45, 1e-4  # than the farthest neighbour; and how rarely chance would do that
TEXT_WIDTH, MOST_PAIRS = 128, 1_000_000_000


def duplicate_files(paths: pd.Series, labels: pd.Series, tone: Tone) -> pd.DataFrame:
    """The images that have a copy, in numbered sets. Sets that span classes come first.

    `paths` is indexed by the names that the user knows the files by.
    """
    files = pd.DataFrame({"set": copy_groups(list(paths), tone), "file": paths.index})
    files["class"] = labels.astype(object).map(as_text, na_action="ignore").to_numpy()
    files = files[files["set"].duplicated(keep=False)]
    files = files.assign(across_classes=files.groupby("set")["class"].transform("nunique") > 1)
    files = files.sort_values(["across_classes", "set"], ascending=[False, True], kind="stable")
    return files.assign(set=pd.factorize(files["set"])[0] + 1)


@dataclass(frozen=True)
class Overlap:
    """What a test set shares with training.

    Attributes:
        matches: a `test_row`, a `training_row`, and their `match`: copy, near copy, image or group.
            The last two also have the `column` that they share.
        n_rows: the rows of the test set.
        n_searched: how many of those were searched for near copies.
        repeated: the share of training rows that have a copy in training.
    """

    matches: pd.DataFrame
    n_rows: int
    n_searched: int
    repeated: float


def find_overlap(
    train: pd.DataFrame, test: pd.DataFrame, schema: Schema, groups: Name | None
) -> Overlap:
    """Compare two tables of values. Identifiers are left out, as a copy is often renumbered."""
    both, count = pd.concat([train, test[train.columns]], ignore_index=True), len(train)
    found, compared = [], {}

    def add(match: str, name: Name, rows: Ints, partners: Ints) -> None:
        pairs = {"test_row": test.index[rows], "training_row": train.index[partners]}
        found.append(pd.DataFrame(pairs).assign(match=match, column=name))

    for column in describe_columns(both):
        name, kind = column.name, schema.kinds[column.name]
        codes = _codes(both[name], column, kind)
        own = codes[:count][~np.isnan(codes[:count])]
        many = len(np.unique(own)) > MANY
        people = many and bool(NAMES_PEOPLE.fullmatch(str(name)))
        identifier = people or identifies(column, codes[:count], np.arange(count), count)
        if kind == "image":
            add("image", name, *_shared(codes, count))
        elif name == groups or (identifier and many and len(np.unique(own)) < 0.8 * len(own)):
            add("group", name, *_shared(codes, count))
        elif not identifier:
            compared[name] = codes

    rest, repeated = np.zeros(0, int), 0.0
    if compared:
        whole = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(compared), index=False))[0]
        copies, originals = _shared(whole.astype(float), count)
        repeated = float(pd.Series(whole[:count]).duplicated(keep=False).mean())
        add("copy", "", copies, originals)
        distinct = np.unique(whole[:count], return_index=True)[1]
        rest = np.setdiff1d(np.arange(len(test)), copies)
        searched = rest[: MOST_PAIRS // len(distinct)]
        rows = np.concatenate([distinct, count + searched])
        parts = (_points(both[n].iloc[rows], c[rows], schema.kinds[n]) for n, c in compared.items())
        # Rows of a few categories and levels lie close by chance, so those do not count.
        varied = [schema.kinds[n] for n, c in compared.items() if len(np.unique(c)) > MANY]
        room = TEXT_WIDTH if "text" in varied else len(varied) - varied.count("category")
        near, partners = _near_copies(parts, len(distinct), room)
        add("near copy", "", searched[near], distinct[partners])
        rest = rest[len(searched) :]
    found.sort(key=lambda part: part["match"].isin(["group"]).any())
    columns = ["test_row", "training_row", "match", "column"]
    matches = pd.concat(found, ignore_index=True) if found else pd.DataFrame(columns=columns)
    return Overlap(matches, len(test), len(test) - len(rest), repeated)


def _codes(cells: pd.Series, column: Column, kind: str) -> Floats:
    """Numbers that are equal where cells are: texts up to case and spacing, images up to saving."""
    if kind == "image":
        paths, codes = list(cells.dropna()), np.full(len(cells), np.nan)
        codes[cells.notna()] = copy_groups(paths, Tone.of(paths))
        return codes
    if kind in ("text", "category"):
        codes = pd.factorize(_folded(cells))[0]
        return np.where(codes < 0, np.nan, codes)
    return column.encode(cells) + 0.0  # never -0


def _folded(cells: pd.Series) -> pd.Series:
    return cells.astype(object).map(
        lambda cell: " ".join(as_text(cell).casefold().split()), "ignore"
    )


def _shared(codes: Floats, count: int) -> tuple[Ints, Ints]:
    """The test rows whose code is among the first `count`, and the first of those for each."""
    values, first = np.unique(codes[:count], return_index=True)
    places = pd.Index(values).get_indexer(codes[count:])
    rows = np.flatnonzero((places >= 0) & ~np.isnan(codes[count:]))
    return rows, first[places[rows]]


def _points(cells: pd.Series, codes: Floats, kind: str) -> Floats:
    """One column as coordinates, (rows, width), in which `NEAR` is a small change."""
    if kind == "text":
        texts = (text[:2000] for text in _folded(cells).fillna(""))
        shingles = ({text[i : i + 5] for i in range(max(len(text) - 4, 1))} for text in texts)
        hasher = FeatureHasher(TEXT_WIDTH, input_type="string", dtype=np.float32)
        points = hasher.transform(shingles).toarray()
        return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True).clip(1))
    if kind in ("category", "flag"):  # random directions are about equally far apart
        places = pd.factorize(codes)[0]
        signs = np.random.default_rng(0).choice([-1, 1], (places.max() + 2, 16))
        return np.asarray(signs[places] * OTHER_CATEGORY / np.sqrt(32), np.float32)
    if (gaps := np.isnan(codes)).all():
        return np.zeros((len(codes), 1))
    scores = (codes - np.nanmean(codes)) / (np.nanstd(codes) or 1)
    return np.column_stack([np.nan_to_num(scores), gaps * OTHER_CATEGORY])


def _near_copies(parts: Iterator[Floats], count: int, room: int) -> tuple[Ints, Ints]:
    """The later points that lie far nearer to one of the first `count` than chance allows.

    Among points that fill d dimensions, the nearest of k neighbours is r times as far as the
    farthest with a chance of about k rᵈ. The estimate of d is that of Levina and Bickel (2004),
    and at most `room`.
    """
    points = np.hstack([part[:, np.ptp(part, axis=0) > 0] for part in parts], dtype=np.float32)
    if count < NEIGHBOURS or len(points) == count or not room:
        return np.zeros(0, int), np.zeros(0, int)
    search = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(points[:count])
    distances, neighbours = search.kneighbors(points[count:])
    ratios = (distances + 1e-6) / (distances[:, -1:] + 1e-6)
    dimensions = 1 / max(-np.log(ratios[:, 1:-1]).mean(), 1 / room)
    unlikely = ratios[:, 0] < min(NEARER, (CHANCE / NEIGHBOURS) ** (1 / dimensions))
    near = np.flatnonzero(unlikely & (distances[:, 0] < NEAR))
    return near, neighbours[near, 0]
