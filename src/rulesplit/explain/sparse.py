"""An evolutionary search for the cheapest counterfactual ("enemy"), batched over rows.

Spheres grow geometrically, along sparse directions and towards reference rows, until they hold
enemies. A few enemies that change different columns are then kept and mutated. A mutant that
would cost more than they do is discarded before the model is asked. Each round is one model call.
"""

from collections.abc import Callable

import numpy as np

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.explain.oracle import Oracle

PROPOSALS = 160  # for each row in a round
ELITE = 4
GROWING, REFINING = 40, 22  # the most rounds of each
Cost = Callable[[Ints, Floats], Floats]  # values (rows, proposals, D) -> (rows, proposals)


class SparseSearch:
    """The state of one search. `gamma` steers the mutations, and `cost` ranks them."""

    def __init__(self, oracle: Oracle, cost: Cost, gamma: float, rng: np.random.Generator) -> None:
        self.oracle, self.limits = oracle, oracle.limits
        self.cost, self.gamma, self.rng = cost, gamma, rng
        self.numeric = ~self.limits.space.levelled
        count, _, width = self.limits.x.shape
        self.proposals = int(np.clip(oracle.left.max() // 30, 8, PROPOSALS))
        self.moves, self.values = np.zeros((2, count, ELITE, width))
        self.costs = np.full((count, ELITE), np.inf)
        self.normal = np.zeros((count, 1, width))  # estimates the decision boundary's normal
        self._tags = rng.random(width)  # summed over the changed columns, they hash that set

    def run(self, rows: Ints) -> tuple[Floats, Flags]:
        """Search for `rows`. Return the best values (all rows, D), and which rows have any."""
        self._grow(rows)
        self._persist(rows)
        for _ in range(REFINING):
            rows = rows[np.isfinite(self.costs[rows, 0]) & (self.oracle.left[rows] > 0)]
            if len(rows):
                self._try(rows, self._mutants(rows))
        return self.values[:, 0], np.isfinite(self.costs[:, 0])

    def _grow(self, rows: Ints) -> None:
        reach = self.limits.reach()
        radius, hits = np.ones(len(reach)), np.zeros(len(reach))
        for _ in range(GROWING):
            if not len(rows := rows[(hits[rows] < 3) & (self.oracle.left[rows] > 0)]):
                return
            moves = self._scattered(rows, radius[rows, None, None])
            moves[:, 0] = 0  # the ranges alone may have moved the row far enough
            borrowed = slice(-self.proposals // 4, None)
            moves[:, borrowed] = self._borrowed(rows, moves[:, borrowed].shape)
            enemy = self._try(rows, moves, everything=True)

            # Among random directions, the enemies' mean points across the boundary.
            scattered = moves[:, : borrowed.start] * self.numeric / radius[rows, None, None]
            crossed = enemy[:, : borrowed.start, None]
            self.normal[rows] += (scattered * (crossed - crossed.mean(1, keepdims=True))).sum(
                1, keepdims=True
            )
            share = crossed.mean((1, 2))
            hits[rows] += (share > 0) + 0.5 * (share == 0) * np.isfinite(self.costs[rows, 0])
            radius[rows] = np.minimum(
                radius[rows] * np.where(share > 0.15, 1, 2.5), 4 * reach[rows] + 1
            )

    def _persist(self, rows: Ints) -> None:
        """For rows that have no answer yet, try moves of every size until the budget is spent.

        Where there are few possible answers, it is enough to have tried each many times over.
        """
        rng, usual, spread = self.rng, self.proposals, self.limits.space.spread
        box = [
            ((end - self.limits.start) / spread).clip(-50, 50)
            for end in (self.limits.low, self.limits.high)
        ]
        reach, tried = self.limits.reach(), 0
        enough = np.minimum(20 * self.limits.choices(), self.oracle.budget) * np.where(
            self.oracle.forbidden, 3, 1
        )
        while len(
            rows := rows[
                np.isinf(self.costs[rows, 0])
                & (self.oracle.left[rows] > 0)
                & (tried < enough[rows])
            ]
        ):
            self.proposals = max(usual, min(20 * PROPOSALS, 2_000_000 // (len(rows) * len(spread))))
            shape = len(rows), self.proposals, 1
            far = 2 * reach[rows, None, None] + 1
            moves = self._scattered(rows, far * (0.01 / far) ** rng.random(shape))
            anywhere = rng.uniform(box[0][rows], box[1][rows], moves.shape)
            moves = np.where(self.numeric & (rng.random(shape) < 0.5), anywhere, moves)
            # A cost may tie columns to each other, so some move by the same amount in their units.
            same = (
                (moves != 0)
                * np.abs(moves * spread).max(2, keepdims=True)
                * rng.choice([-1, 1], shape)
            )
            moves = np.where(self.numeric & (rng.random(shape) < 0.2), same / spread, moves)
            moves = np.where(rng.random(shape) < 0.25, self._borrowed(rows, moves.shape), moves)
            self._try(rows, moves)
            tried += self.proposals
        self.proposals = usual

    def _try(self, rows: Ints, moves: Floats, everything: bool = False) -> Flags:
        """Query moves that could join the elite, and keep the best for each set of columns."""
        moves, values = self.limits.settle(moves, rows)
        costs, known = self.cost(rows, values), self.costs[rows]
        tags, known_tags = (moves != 0) @ self._tags, (self.moves[rows] != 0) @ self._tags
        same = np.isclose(tags[..., None], known_tags[:, None], rtol=1e-12)
        bar = np.where(same, known[:, None], known[:, None, -1:]).min(2)
        enemy = self.oracle.enemies(rows, values, everything | (costs < bar))

        self.oracle.forbidden[rows] |= (enemy & np.isinf(costs)).any(1)
        costs = np.hstack([known, np.where(enemy, costs, np.inf)])
        tags, each = np.hstack([known_tags, tags]), np.arange(len(rows))
        moves = np.hstack([self.moves[rows], moves])
        values = np.hstack([self.values[rows], values])
        for place in range(ELITE):
            best = costs.argmin(1)
            self.costs[rows, place] = costs[each, best]
            self.moves[rows, place], self.values[rows, place] = (
                moves[each, best],
                values[each, best],
            )
            costs[np.isclose(tags, tags[each, best, None], rtol=1e-12)] = np.inf
        return enemy

    def _scattered(self, rows: Ints, radius: Floats) -> Floats:
        """Draw moves of length `radius` in random directions, on random subsets of free columns."""
        rng, free = self.rng, self.limits.free[rows]
        shape = len(rows), self.proposals, free.shape[2]
        most = free.sum(2, keepdims=True).clip(1, self.limits.max_changes)
        share = most ** rng.random((*shape[:2], 1)) / free.sum(2, keepdims=True).clip(1)
        draws = rng.random(shape) + ~free
        chosen = (draws < share) | (draws == draws.min(2, keepdims=True))
        moves = _resized(rng.standard_normal(shape) * (chosen & self.numeric), radius)
        return self.limits.with_levels(moves, chosen, rng)

    def _borrowed(self, rows: Ints, shape: tuple[int, ...]) -> Floats:
        """Draw moves that copy cells of reference rows, to reach where the model has seen data."""
        space = self.limits.space
        donors = space.reference[self.rng.integers(len(space.reference), size=shape[:2])]
        moves = np.where(
            self.numeric, (donors - self.limits.start[rows]) / space.spread, donors + 1
        )
        taken = self.rng.random(shape) < 2 * self.rng.random((*shape[:2], 1))
        return np.where(taken & np.isfinite(moves), moves, 0)

    def _mutants(self, rows: Ints) -> Floats:
        rng, numeric, free = self.rng, self.numeric, self.limits.free[rows]
        each, count = np.arange(len(rows))[:, None], self.proposals
        shape, column = (len(rows), count, 1), np.arange(len(numeric))

        def chance(share: float) -> Flags:
            return rng.random(shape) < share

        def between(low: float, high: float) -> Floats:
            return low * (high / low) ** rng.random(shape)

        def one_of(weights: Floats) -> Flags:
            total = np.broadcast_to(weights, moves.shape).cumsum(2)
            drawn = (total < rng.random(shape) * total[..., -1:]).sum(2, keepdims=True)
            return np.asarray(column == drawn)

        alive = np.isfinite(self.costs[rows]).sum(1, keepdims=True)
        mother, father = (rng.random((2, len(rows), count)) ** 1.5 * alive).astype(int)
        moves, other = self.moves[rows][each, mother], self.moves[rows][each, father]
        length = np.linalg.norm(moves * numeric, axis=2, keepdims=True)
        price = self._price(moves)

        # Blend two parents, or start again from the strongest columns of the normal.
        blend = np.where(numeric, moves + between(0.1, 1) * (other - moves), other)
        moves = np.where(chance(0.15), blend, moves)
        normal = self.normal[rows] * free
        rank = np.abs(normal).argsort(2)[..., ::-1].argsort(2)
        fresh = chance(0.1)
        moves = np.where(fresh, normal * (rank < between(1, len(numeric) + 1).astype(int)), moves)

        # Drop a column (a small one, more often), shorten one, add one, and shake them all.
        size = np.where(numeric, np.abs(moves), length / 2) + 1e-9
        moves *= ~(one_of((moves != 0) / np.sqrt(size)) & chance(0.4))
        shortened = one_of(1.0 * (moves != 0)) & numeric & (plain := chance(0.3))
        moves *= 1 - shortened * between(0.01, 1)
        promise = np.square(_resized(normal, 1.0)) + 1 / len(numeric)
        added = one_of(free * (moves == 0) * promise) & chance(0.35) & ~plain
        sign = np.where((normal != 0) & chance(0.75), np.sign(normal), 2 * chance(0.5) - 1)
        new = sign * between(0.1, 1) * np.maximum(length, price / 2)
        moves = np.where(added, self.limits.with_levels(new, added, rng), moves)
        shake = numeric * between(0.02, 0.7) * (chance(0.6) & ~plain)
        moves *= 1 + shake * rng.standard_normal(moves.shape)

        # The likeliest enemy of any shape is the longest that is still a little cheaper.
        room = price * (1 - between(0.003, 0.3)) - self.gamma * (moves != 0).sum(2, keepdims=True)
        longest = np.sqrt((np.square(room.clip(0)) - self._jumps(moves)).clip(0))
        return np.where(numeric & (fresh | ~plain), _resized(moves * numeric, longest), moves)

    def _jumps(self, moves: Floats) -> Floats:
        return np.asarray((moves != 0) @ (np.square(self.limits.space.jump) * ~self.numeric))[
            ..., None
        ]

    def _price(self, moves: Floats) -> Floats:
        squares = np.square(moves * self.numeric).sum(2, keepdims=True) + self._jumps(moves)
        return np.asarray(np.sqrt(squares) + self.gamma * (moves != 0).sum(2, keepdims=True))


def _resized(moves: Floats, length: Floats | float) -> Floats:
    return np.asarray(moves * (length / np.linalg.norm(moves, axis=2, keepdims=True).clip(1e-12)))
