"""Divide the columns into as many groups as possible that each predict the label alone."""

from collections.abc import Collection, Iterator

from rulesplit.discovery.scout import Group, Scout, Trial

BREADTH = (1000, 800, 300, 150, 100, 100)  # groups tried at each size; after that, greedily
TURNS = 4
NEAR = 0.06  # of accuracy, beyond the tolerance
COMFORT = 0.75  # of the tolerance
LARGEST = 24  # columns in a group
TRADES, OFFERS = 8, 6  # columns that may change hands in levelling, and those weighed each time
PATIENCE = 2  # sizes in a row that may bring nothing
SURE = 3.0  # standard errors by which a larger group must be better
WORTHWHILE = 0.01  # of accuracy, for a spare column to join a group


class Packer:
    """Takes the smallest group that is accurate enough, removes its columns, and repeats."""

    def __init__(self, scout: Scout, columns: list[int]) -> None:
        self.scout, self.columns = scout, columns
        searched, everything = self._smallest(columns, None), scout(Group(columns))
        self.best = max(searched, everything, key=self._accuracy)

    def pack(self, tolerance: float, most: int) -> list[Group]:
        """At most `most` groups that trail the best by no more than `tolerance`.

        Taking groups in turn can starve the last. So if it only just keeps up, or what is left
        nearly would, the search starts again and avoids the groups that it took before.
        """
        packings: list[list[Group]] = []
        for _ in range(TURNS):
            avoided = {group for groups in packings for group in groups if len(group) > 1}
            peeled, near_miss = self._peel(tolerance, avoided, most)
            packings.append(peeled)
            best = max(
                (self._levelled(groups, COMFORT * tolerance) for groups in packings),
                key=lambda groups: (len(groups), self._worst(groups)),
            )
            settled = not near_miss and len(peeled) == len(best)
            if settled and all(self._enough(self.scout(g), COMFORT * tolerance) for g in best):
                break
        groups = list(best)
        for i in range(len(groups)):
            groups[i] = self._completed(groups[i], self._free(groups))
        return groups

    def leftovers(self, groups: list[Group], most: int) -> list[Group]:
        """The best groups of the columns that `groups` leave, in turn."""
        more: list[Group] = []
        while len(more) < most and (free := self._free(groups + more)):
            more.append(self._smallest(free, None).group)
        return more

    def exactly(self, count: int, tolerance: float) -> list[Group]:
        """`count` groups, at as low a tolerance as allows it. There must be as many columns."""
        while len(groups := self.pack(tolerance, count)) < count:
            tolerance = 1.5 * tolerance + 0.005
        return groups

    def _peel(self, tolerance: float, avoided: set[Group], most: int) -> tuple[list[Group], bool]:
        """The groups, and whether one more was nearly good enough."""
        groups: list[Group] = []
        while len(groups) < most and (free := self._free(groups)):
            new = self._smallest(free, tolerance, avoided)
            more = self._levelled([*groups, new.group], tolerance)
            if not all(self._enough(self.scout(group), tolerance) for group in more):
                return groups, bool(groups) and self._enough(new, tolerance + NEAR)
            groups = more
        return groups, False

    def _worst(self, groups: list[Group]) -> float:
        return min((self._accuracy(self.scout(group)) for group in groups), default=0.0)

    def _free(self, groups: list[Group]) -> list[int]:
        return [i for i in self.columns if not any(i in group for group in groups)]

    def _levelled(self, groups: list[Group], tolerance: float) -> list[Group]:
        """Let the worst group take columns, while that leaves the worst one better off."""
        for _ in range(TRADES if groups else 0):
            worst = min(map(self.scout, groups), key=self._accuracy)
            if self._enough(worst, tolerance):
                break
            place, gains = groups.index(worst.group), []
            for taken in [i for i in self.columns if i not in worst.group]:
                trial = self.scout(worst.group | {taken})
                gain = self._accuracy(trial) - self._accuracy(worst)
                if gain >= WORTHWHILE / 3 and self._better(trial, worst, SURE - 1):
                    gains.append((trial, taken))
            offers = []
            for trial, taken in sorted(gains, key=lambda gain: -gain[0].merit)[:OFFERS]:
                offer = [group - {taken} for group in groups]
                offer[place] = trial.group
                if all(offer):
                    offer = [
                        self._mended(new, old, offer)
                        for new, old in zip(offer, groups, strict=True)
                    ]
                    offers.append((self._worst(offer), offer))
            if not offers or max(low for low, _ in offers) <= self._accuracy(worst):
                break
            groups = max(offers, key=lambda offer: offer[0])[1]
        return groups

    def _mended(self, new: Group, old: Group, groups: list[Group]) -> Group:
        """A group that gave a column up takes a free one in its place, if that helps."""
        if not new < old or not (free := self._free(groups)):
            return new
        trial = max((self.scout(new | {i}) for i in free), key=lambda trial: trial.merit)
        return trial.group if self._better(trial, self.scout(new)) else new

    def _smallest(
        self, free: list[int], tolerance: float | None, avoided: Collection[Group] = ()
    ) -> Trial:
        """The first group that is enough, or else the last that was clearly better."""
        champion, idle = None, 0
        within_reach = tolerance is not None and self._enough(self.scout(Group(free)), tolerance)
        for ranked in self._by_size(free, avoided):
            if tolerance is not None:
                for trial in ranked[:10]:
                    if self._enough(trial, tolerance):
                        return trial
            if champion is None or self._better(ranked[0], champion):
                champion, idle = ranked[0], 0
            else:
                idle += 1
            perfect = self._accuracy(champion) > 1 - WORTHWHILE / 2
            if perfect or (idle >= PATIENCE and not within_reach):
                break
        assert champion is not None
        return champion

    def _by_size(self, free: list[int], avoided: Collection[Group]) -> Iterator[list[Trial]]:
        """A beam search: the groups of one column, of two, and so on, best first."""
        beam = [Group()]
        for size in range(min(len(free), LARGEST)):
            breadth = BREADTH[size] if size < len(BREADTH) else 1
            groups: dict[Group, None] = {}
            for parent in beam:
                children = (parent | {i} for i in free if i not in parent)
                groups |= {new: None for new in children if not any(new >= old for old in avoided)}
                if len(groups) >= breadth / len(self.scout.signs):
                    break
            if not groups:
                return
            ranked = sorted(map(self.scout, groups), key=lambda trial: -trial.merit)
            beam = [trial.group for trial in ranked]
            yield ranked

    def _completed(self, group: Group, free: list[int]) -> Group:
        """Move into the group any free column that it clearly lacks."""
        while free:
            trials = {i: self.scout(group | {i}) for i in free}
            new = max(free, key=lambda i: trials[i].merit)
            gain = self._accuracy(trials[new]) - self._accuracy(self.scout(group))
            if gain < WORTHWHILE or not self._better(trials[new], self.scout(group)):
                break
            group = trials[new].group
            free.remove(new)
        return group

    def _enough(self, trial: Trial, tolerance: float) -> bool:
        gap, error = self.scout.scoring.gain(self.best.right, trial.right)
        return gap <= tolerance + error / 2

    def _accuracy(self, trial: Trial) -> float:
        return self.scout.scoring.mean(trial.right)

    def _better(self, new: Trial, old: Trial, errors: float = SURE) -> bool:
        gain, error = self.scout.scoring.gain(new.merits, old.merits)
        return gain > errors * error
