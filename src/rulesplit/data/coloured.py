"""`experiment=coloured_digits`: a digit's shape gives the label, and its colour is a shortcut."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from rulesplit.arrays import Floats, Ints
from rulesplit.data import collections
from rulesplit.data.rows import RowsDataModule
from rulesplit.encoders.cache import cache_folder
from rulesplit.errors import RuleSplitError, require_choice, require_count, require_share
from rulesplit.seeds import derive_seed


class ColouredDigits(RowsDataModule):
    """Images (2, 14, 14) with a red and a green channel. Class 1 is the digits 5 to 9.

    Two fifths of the `images` are labelled, and green if they are of class 1. As many are
    unlabelled, with the other colour on a share `mix`. In the test fifth, colour says nothing.
    The digits are MNIST's at half size, from a path or a download, or else scikit-learn's.
    """

    def __init__(
        self,
        mnist: str | None = None,
        download: bool = False,
        images: int = 4000,
        mix: float = 0.5,
        batch_size: int = 128,
        val_share: float = 0.0,
        label_noise: float = 0.0,
        seed: int = 0,
    ) -> None:
        require_choice("download", download, (True, False))
        if mnist is None and not download:
            kind, (grey, digits) = "scikit-learn digits", _bundled()
        else:
            path = collections.located("mnist", mnist, cache_folder())
            kind, (grey, digits) = "MNIST", _mnist(path)
        rng = np.random.default_rng(derive_seed(seed, "coloured digits"))
        chosen = rng.permutation(len(grey))[: require_count("images", images, minimum=50)]
        high, fifth = (digits[chosen] >= 5).astype(int), len(chosen) // 5
        split = np.arange(len(chosen)) // (2 * fifth)
        colour = high ^ (
            rng.random(len(high)) < np.array([0, require_share("mix", mix), 0.5])[split]
        )
        x, labels = grey[chosen, None] * np.eye(2)[colour, :, None, None], np.c_[high, colour]
        labelled, pool, test = (split == each for each in range(3))
        super().__init__(
            *(x[labelled], high[labelled], batch_size, seed),
            unlabelled=x[pool],
            test_x=x[test],
            test_y=labels[test],
            test_groups=[f"shape={a}, colour={b}" for a, b in labels[test]],
            rules=["shape", "colour"],
            val_share=val_share,
            label_noise=label_noise,
        )
        self.mix, self.unlabelled_labels, self.source = mix, labels[pool], {"kind": kind}


def _bundled() -> tuple[Floats, Ints]:
    digits = load_digits()
    return np.pad(digits.images / 16, [(0, 0), (3, 3), (3, 3)]), digits.target


def _mnist(path: Path) -> tuple[Floats, Ints]:
    by_digit = collections.idx_images(path, range(10))
    grey = np.concatenate(by_digit)[:, 2:-2, 2:-2, 0]
    if grey.shape[1:] != (28, 28):
        raise RuleSplitError(f"the images in {path} are not 28 × 28")
    small = grey.reshape(-1, 14, 2, 14, 2).mean((2, 4)) / 255
    return small, np.repeat(np.arange(10), list(map(len, by_digit)))
