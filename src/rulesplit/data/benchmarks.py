"""Three benchmarks on real images and texts, in each of which a shortcut predicts the label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulesplit.arrays import Ints
from rulesplit.data import collections
from rulesplit.data.collections import Images
from rulesplit.data.encoded import ItemsDataModule
from rulesplit.encoders.pretrained import Item, Pretrained
from rulesplit.errors import RuleSplitError, require_choice, require_count, require_share
from rulesplit.seeds import derive_seed

SPLITS = "test", "labelled", "unlabelled"


@dataclass(frozen=True)
class Split:
    """Items, and each one's class under the two rules (N, 2). The first rule gives the labels."""

    items: Sequence[Item]
    labels: Ints


@dataclass(frozen=True)
class Plan:
    """How many rows each split has, and on what share of them the two rules disagree."""

    mix: float
    shortcut: float
    labelled_rows: int
    unlabelled_rows: int
    test_rows: int
    seed: int

    def __post_init__(self) -> None:
        require_share("mix", self.mix), require_share("shortcut", self.shortcut)
        require_count("labelled_rows", self.labelled_rows, minimum=10)
        require_count("unlabelled_rows", self.unlabelled_rows, minimum=0)
        require_count("test_rows", self.test_rows, minimum=10)

    def classes(self, split: str, count: int) -> Ints:
        """Each row's two classes. The first is the same at any rate, so features can be reused."""
        share = {"test": 1 - 1 / count, "labelled": 1 - self.shortcut, "unlabelled": self.mix}[
            split
        ]
        rows = np.arange(getattr(self, f"{split}_rows"))
        first, turn = rows % count, 1 + rows // count % (count - 1)
        return np.stack([first, (first + turn * (rows < round(share * len(rows)))) % count], 1)


class Collages(Sequence[Item]):
    """Pairs of images, joined when they are asked for."""

    def __init__(self, pairs: list[tuple[Any, Any]], join: Callable[[Any, Any], Any]) -> None:
        self.pairs, self.join = pairs, join

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: Any) -> Any:
        return self.join(*self.pairs[index])


def collages(
    photos: list[Images], figures: list[Images], join: Callable[[Any, Any], Any], plan: Plan
) -> dict[str, Split]:
    """Pair photos with figures. A photo is used once, and a figure only within one split."""
    if not 2 <= len(photos) == len(figures):
        raise RuleSplitError("give as many classes of photos as of figures, and at least two")
    rng = np.random.default_rng(derive_seed(plan.seed, "collages"))
    labels = {split: plan.classes(split, len(photos)) for split in SPLITS}
    rows = np.concatenate(list(labels.values()))
    ends = np.cumsum([len(each) for each in labels.values()])
    if (needed := np.bincount(rows[:, 0]).max()) > (least := min(map(len, photos))):
        raise RuleSplitError(
            f"these splits need {needed:,} photos of a class, but one has {least:,}"
        )
    unused = [iter(rng.permutation(len(each))) for each in photos]
    cuts = (np.ceil(ends[:-1] / ends[-1] * len(each)).astype(int) for each in figures)
    shares = [np.split(rng.permutation(len(f)), cut) for f, cut in zip(figures, cuts, strict=True)]
    splits = {}
    for index, (split, classes) in enumerate(labels.items()):
        if len(classes) and not all(len(share[index]) for share in shares):
            raise RuleSplitError("there are too few figures of a class to give each split its own")
        pairs = [
            (photos[a][next(unused[a])], figures[b][shares[b][index][draw % len(shares[b][index])]])
            for (a, b), draw in zip(classes, np.arange(len(classes)) // len(photos), strict=True)
        ]
        splits[split] = Split(Collages(pairs, join), classes)
    return splits


def dominoes(
    plan: Plan,
    find: Callable[[str], Any],
    top: str = "digits",
    photos: Sequence[str] = ("automobile", "truck"),
    figures: Sequence[int] | None = None,
) -> dict[str, Split]:
    """A digit (0 or 1) or a garment (coat or dress) above a photo, which has the label."""
    require_choice("top", top, ("digits", "garments"))
    source, usual = ("mnist", (0, 1)) if top == "digits" else ("fashion", (4, 3))
    above = collections.idx_images(find(source), figures or usual)
    below = collections.cifar_images(find("cifar"), photos)
    return collages(below, above, lambda photo, figure: np.vstack([figure, photo]), plan)


def backgrounds(
    plan: Plan,
    find: Callable[[str], Any],
    photos: Sequence[str] = ("ship", "deer"),
    figures: Sequence[int] = (7, 8),
) -> dict[str, Split]:
    """An object (sneaker or bag), which has the label, pasted on a scene."""
    objects = collections.idx_images(find("fashion"), figures)
    scenes = collections.cifar_images(find("cifar"), photos)
    splits = collages(scenes, objects, lambda scene, o: np.where(o > 20, o, scene), plan)
    return {name: Split(each.items, each.labels[:, ::-1]) for name, each in splits.items()}


def reviews(plan: Plan, find: Callable[[str], Any]) -> dict[str, Split]:
    """A sentence's sentiment is the label, and the site that it comes from is the shortcut."""
    table = collections.review_sentences(find("sentences"))
    kinds = np.c_[tuple(np.unique(table[c], return_inverse=True)[1] for c in ("sentiment", "site"))]
    rng, texts = np.random.default_rng(derive_seed(plan.seed, "reviews")), table["text"].to_numpy()
    unused = {k: list(rng.permutation(texts[(kinds == k).all(1)])) for k in np.ndindex(2, 2)}
    splits = {}
    for split in SPLITS:
        labels = plan.classes(split, 2)
        try:
            splits[split] = Split([str(unused[a, b].pop()) for a, b in labels], labels)
        except IndexError:
            raise RuleSplitError(
                f"the {len(texts):,} sentences cannot supply {len(labels):,} {split} rows at "
                f"mix={plan.mix} and shortcut={plan.shortcut}; lower data.{split}_rows"
            ) from None
    return splits


BENCHMARKS: dict[str, tuple[Callable[..., dict[str, Split]], tuple[str, str]]] = {
    "dominoes": (dominoes, ("photo", "top")),
    "backgrounds": (backgrounds, ("object", "scene")),
    "reviews": (reviews, ("sentiment", "site")),
}


class BenchmarkDataModule(ItemsDataModule):
    """No source image or sentence is in two splits. docs/pretrained.md describes the settings."""

    def __init__(
        self,
        benchmark: str,
        encoder: Pretrained,
        mix: float = 0.5,
        shortcut: float = 1.0,
        labelled_rows: int = 2000,
        unlabelled_rows: int = 3400,
        test_rows: int = 1000,
        download: bool = False,
        batch_size: int = 128,
        seed: int = 0,
        val_share: float = 0.0,
        label_noise: float = 0.0,
        **settings: Any,
    ) -> None:
        require_choice("benchmark", benchmark, tuple(BENCHMARKS))
        require_choice("download", download, (True, False))
        plan = Plan(mix, shortcut, labelled_rows, unlabelled_rows, test_rows, seed)
        paths = {
            name: settings.pop(name, None) for name in ("cifar", "mnist", "fashion", "sentences")
        }
        folder = getattr(encoder, "cache", None) if download else None
        make, rules = BENCHMARKS[benchmark]
        splits = make(plan, lambda name: collections.located(name, paths[name], folder), **settings)
        test, labelled, unlabelled = splits.values()
        everything = [
            (each.items, row) for each in splits.values() for row in range(len(each.items))
        ]
        x = self.encode_items(encoder, Collages(everything, lambda items, row: items[row]))
        test_x, x, pool = np.split(x, np.cumsum([test_rows, labelled_rows]))
        groups = [f"{rules[0]}={a}, {rules[1]}={b}" for a, b in test.labels]
        super().__init__(
            *(x, labelled.labels[:, 0], batch_size, seed),
            unlabelled=pool,
            test_x=test_x,
            test_y=test.labels,
            test_groups=groups,
            rules=rules,
            val_share=val_share,
            label_noise=label_noise,
        )
        self.mix, self.unlabelled_labels = mix, unlabelled.labels
        self.labelled_items, self.test_items = labelled.items, test.items
        self.unlabelled_items = unlabelled.items
