"""Gradient boosting with symmetric trees, vectorised over the folds of a cross-validation.

A search scores dozens of sets of columns. Growing every fold's tree in the same few array
operations, and stopping when the held-out loss does, costs a fraction of a library's five fits. The
trees are plain arrays, so a saved rule needs no pickle, and predicts with NumPy alone.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.find.search.targets import Target
from rulesplit.tables.privacy import CROWD

CUTS = 32  # quantiles of the rows, and as many of the distinct values, which resolve a long tail
RATE, FINAL_RATE = 0.4, 0.15  # quick while searching, and smoother for the rules that are kept
MOST_ROUNDS, PATIENCE = 80, 5
# Splits are chosen on a sample of so many cells, and rows. Leaves are set on all rows.
SPLIT_CELLS, SPLIT_ROWS = 30_000, (1000, 2500)
HALF_FLOAT = 2.0**27  # half of the digits of a float
PRIOR = 2.0  # added to the weight of a leaf, which shrinks small ones


@dataclass(frozen=True, eq=False)
class Trees:
    """Level l of tree t sends a row right if `right[t, l, bin]`, for its bin of `input[t, l]`."""

    cuts: Floats  # (inputs, most cuts), padded with infinity
    input: Ints  # (trees, levels)
    right: Flags  # (trees, levels, bins)
    leaves: Floats  # (trees, 2 ** levels, K)
    start: Floats  # (K,)

    def __call__(self, values: Floats) -> Floats:
        bins = {i: _bin(values[:, i], self.cuts[i]) for i in np.unique(self.input)}
        raw = np.tile(self.start, (len(values), 1))
        for inputs, sides, leaves in zip(self.input, self.right, self.leaves, strict=True):
            leaf = np.zeros(len(values), np.uint8)
            for i, right in zip(inputs, sides, strict=True):
                leaf += leaf + right[bins[i]]
            raw += leaves[leaf]
        return raw


@dataclass(frozen=True, eq=False)
class Binned:
    """One input: its cuts, each row's bin, and whether the bins have no order."""

    cuts: Floats
    bins: Ints
    named: bool

    @classmethod
    def of(cls, values: Floats, named: bool) -> "Binned":
        """Cuts are round numbers with a crowd of rows between them, so that they reveal no row."""
        present = values[~np.isnan(values)]
        distinct, counts = np.unique(present, return_counts=True)
        below = np.arange(max(len(distinct) - 1, 0))
        if not named and len(below) > 2 * CUTS:
            shares = np.arange(1, CUTS + 1) / (CUTS + 1)
            by_rows = np.searchsorted(distinct, np.quantile(present, shares), "right") - 1
            below = np.union1d(by_rows, (shares * len(below)).astype(int)).clip(0, len(below) - 1)
        if not named:
            below = below[_spaced(counts.cumsum()[below], len(present))]
        low, high = distinct[below] / 2, distinct[below + 1] / 2
        step = 10 ** np.floor(np.log10((high - low).clip(1e-300)))
        cuts = np.unique(np.round((low + high) / step) * step)
        return cls(cuts, _bin(values, cuts), named)


def _spaced(rows_below: Ints, rows: int) -> list[int]:
    """The positions of cuts that leave `CROWD` rows between each two, and beyond the outer ones.

    >>> _spaced(np.array([2, 5, 7, 11, 18]), 20)
    [1, 3]
    """
    kept, last = [], 0
    for place, count in enumerate(rows_below.tolist()):
        if last + CROWD <= count <= rows - CROWD:
            kept.append(place)
            last = count
    return kept


def _bin(values: Floats, cuts: Floats) -> Ints:
    """Assign each value to its bin. Bin 0 is for missing cells."""
    return np.where(np.isnan(values), 0, np.searchsorted(cuts, values) + 1)


def cross_validate(
    inputs: Sequence[Binned], design: Floats, target: Target, train: Flags, fold: Ints, seed: int
) -> tuple[Floats, Floats, int]:
    """Held-out raw outputs, each input's gain, and the number of rounds that did best."""
    own, gains, least = (fold, np.arange(len(fold))), np.zeros(len(inputs)), np.inf
    best = design, gains, 0
    for done, step in enumerate(_boost(inputs, design, target, train, RATE, seed)):
        raw = step.raw[own]
        gains = gains + np.bincount(step.input.ravel(), step.gain.ravel(), len(inputs))
        if (loss := target.loss(raw, design).mean()) < least:
            best = (raw, gains, done)
        if done == 0:
            worthwhile, last = loss / 1000, 0
        elif loss < least - worthwhile:
            last = done
        least = min(least, loss)
        if done in (MOST_ROUNDS, last + PATIENCE):
            break
    return best


def fit_trees(
    inputs: Sequence[Binned], design: Floats, target: Target, rounds: float, seed: int
) -> Trees:
    """Fit trees on all rows, with the equivalent of `rounds` rounds at the search's higher rate."""
    everything = np.ones((1, len(design)), bool)
    steps = _boost(inputs, design, target, everything, FINAL_RATE, seed)
    start, width = next(steps).raw[0, 0].copy(), max(len(each.cuts) for each in inputs)
    grown = list(islice(steps, max(1, round(rounds * RATE / FINAL_RATE))))
    first = np.cumsum([0, *(len(each.cuts) + 2 for each in inputs)])
    chosen = np.array([step.input[0] for step in grown])
    bins = np.minimum(first[chosen, None] + np.arange(width + 2), first[chosen + 1, None] - 1)
    right = np.take_along_axis(np.array([step.right[0] for step in grown]), bins, 2)
    # A cut that no tree uses gives way to the next one, so that it is not stored.
    cuts, turns = np.full((len(inputs), width), np.inf), right[..., 1:-1] != right[..., 2:]
    for i, each in enumerate(inputs):
        used = np.flatnonzero(turns[chosen == i].any(0))
        cuts[i, used] = each.cuts[used]
    cuts = np.minimum.accumulate(cuts[:, ::-1], axis=1)[:, ::-1]
    return Trees(cuts, chosen, right, np.array([s.leaves[0] for s in grown]), start)


@dataclass(frozen=True, eq=False)
class _Step:
    """One tree for each training set. `raw` is updated in place by the steps that follow."""

    raw: Floats  # (sets, rows, K)
    input: Ints  # (sets, levels)
    gain: Floats  # (sets, levels)
    right: Flags  # (sets, levels, the bins of all inputs)
    leaves: Floats  # (sets, 2 ** levels, K)


def _boost(
    inputs: Sequence[Binned], design: Floats, target: Target, train: Flags, rate: float, seed: int
) -> Iterator[_Step]:
    """The constant model, and then one Newton step after another."""
    rng, (sets, rows), outputs = np.random.default_rng(seed), train.shape, design.shape[1]
    sizes = np.array([len(each.cuts) + 2 for each in inputs])
    bins = np.array([each.bins for each in inputs]) + (sizes.cumsum() - sizes)[:, None]
    named = np.array([each.named for each in inputs])
    levels = min(len(inputs) + 1, int(np.clip(np.log2(rows / 150), 3, 5)))
    drawn, offset = np.clip(SPLIT_CELLS // len(inputs), *SPLIT_ROWS), np.arange(sets)[:, None]

    raw = np.repeat(target.start(train @ design / train.sum(1)[:, None])[:, None], rows, 1)
    yield _Step(raw, np.zeros(0, int), np.zeros(0), np.zeros(0, bool), np.zeros(0))
    while True:
        mean = target.mean(raw)
        slope, weight = (train[..., None] * v for v in (design - mean, target.curvature(mean)))
        # Rows are drawn by how wrong they still are. Many classes are projected on a few.
        wrong = np.abs(slope).sum((0, 2)) + 1e-12
        chance = np.minimum(1, drawn * wrong / wrong.sum()) if rows > drawn else np.ones(rows)
        some = np.flatnonzero(rng.random(rows) < chance)
        turn = np.linalg.qr(rng.normal(size=(outputs, outputs)))[0][:, :3]
        # Unlike indexing, `take` keeps each row of the result contiguous, which is far faster.
        slopes = np.tensordot(turn.T, slope.take(some, 1), (1, 2))
        sums = np.concatenate([weight.take(some, 1).mean(2)[None], slopes]) / chance[some]
        missing_last = rng.random() < 0.5
        chosen, gain, right = _split(bins.take(some, 1), sums, sizes, named, levels, missing_last)

        sides = np.zeros((sets, rows), np.uint8)
        for each, level in np.ndindex(sets, levels):
            sides[each] += sides[each] + right[each, level].take(bins[chosen[each, level]])
        leaf = (offset << levels) + sides
        totals = [
            _totals(leaf.ravel(), v.reshape(-1, outputs), sets << levels) for v in (slope, weight)
        ]
        leaves = rate * (totals[0] / (totals[1] + PRIOR)).T.clip(-4, 4)
        raw += leaves.take(leaf, 0)
        yield _Step(raw, chosen, gain, right, leaves.reshape(sets, -1, outputs))


def _split(
    bins: Ints, sums: Floats, sizes: Ints, named: Flags, levels: int, missing_last: bool
) -> tuple[Ints, Floats, Flags]:
    """For each set and level, the best input, its gain, and the bins that go right.

    `sums` (1 + projections, sets, rows) has each row's weight, and then its slopes.
    """
    sets, total, each = sums.shape[1], sizes.sum(), np.arange(sums.shape[1])
    owner = np.repeat(np.arange(len(sizes)), sizes)
    packed, unpack = _pack(sums, len(sizes))
    values = np.broadcast_to(packed[:, :, None], (len(packed), sets, *bins.shape))
    values = values.reshape(len(values), -1).T
    cell = bins + total * each[:, None, None]
    counts = _totals(cell.ravel(), values, sets * total)
    root = unpack(counts.reshape(-1, sets, total))

    # Categories are put in order of their slope. Even in noise that gains, so they pay for it.
    place = np.arange(total) - (sizes.cumsum() - sizes)[owner]
    key = np.where((place == 0) & missing_last, total, place)
    key = np.where(named[owner], root[1] / (root[0] + PRIOR), key)
    order = np.lexsort([key, np.broadcast_to(owner, key.shape)])
    noise = (sums[1] ** 2).sum(1) / (sums[0].sum(1) + PRIOR)
    price = noise[:, None] * np.where(named, 0.6 * (sizes - 3), 1)[owner]

    node, rank = np.repeat(each[:, None], bins.shape[1], 1), order.argsort(1)
    before, found = _worth(root[..., : sizes[0]].sum(2)), []
    for level in range(levels):
        if level:
            np.add(bins, total * node[:, None], out=cell)
            counts = _totals(cell.ravel(), values, (sets << level) * total)
        counts = counts.reshape(len(packed), sets, -1, total)
        left = np.stack([counts[:, i].take(order[i], 2) for i in each], 1).cumsum(3)
        whole = left[..., sizes[0] - 1, None].copy()
        left -= whole * owner  # the bins of every input add up to the whole node
        left = unpack(left)
        worth = (_worth(left) + _worth(unpack(whole) - left)).sum(1)
        best = (worth - price).argmax(1)
        right = rank > best[:, None]
        node += node + right.take(bins[owner[best]] + total * each[:, None])
        found.append((owner[best], (worth[each, best] - before - price[each, best]).clip(0), right))
        before = worth[each, best]
    chosen, gains, sides = (np.stack(part, 1) for part in zip(*found, strict=True))
    return chosen, gains, sides


def _pack(channels: Floats, repeats: int) -> tuple[Floats, Callable[[Floats], Floats]]:
    """Put each two `channels` in one float, which halves the cost of a histogram.

    Both are rounded to whole numbers, so small that `repeats` times their total is still exact.
    Return them as (pairs, sets, rows), and the function that undoes this for any sum over rows.

    >>> packed, unpack = _pack(np.array([[[1.0, 2.0]], [[-0.5, 0.25]]]), 1)
    >>> unpack(packed.sum(2)).round(5).tolist()
    [[3.0], [-0.25]]
    """
    unit = np.abs(channels).sum(2).max() * repeats / (HALF_FLOAT / 4) + 1e-300
    whole = np.rint(channels / unit)

    def unpack(totals: Floats) -> Floats:
        both = np.empty((2 * len(totals), *totals.shape[1:]))
        np.rint(totals / HALF_FLOAT, out=both[::2])
        np.subtract(totals, both[::2] * HALF_FLOAT, out=both[1::2])
        both *= unit
        return both

    return whole[::2] * HALF_FLOAT + whole[1::2], unpack


def _worth(sums: Floats) -> Floats:
    """The gain of a Newton step, from the sums of Hessians (first) and gradients (the rest)."""
    return np.asarray(np.einsum("c...,c...->...", sums[1:], sums[1:]) / (sums[0] + PRIOR))


def _totals(cells: Ints, values: Floats, count: int) -> Floats:
    """Sums of each column of `values` in each cell: (columns, count)."""
    return np.array([np.bincount(cells, column, count) for column in values.T])
