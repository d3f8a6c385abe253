"""Handwritten digits as rows of pixels in [0, 1], for the paper's Figure 7."""

import hashlib
import struct
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from torchvision.datasets import MNIST

from rulesplit.arrays import Floats
from rulesplit.data.collections import download_lock
from rulesplit.data.rows import RowsDataModule
from rulesplit.errors import RuleSplitError, require_choice, require_count, require_text
from rulesplit.seeds import derive_seed

Digits = tuple[Floats, NDArray[np.int64]]  # images (N, side, side), and the digit in each
MNIST_ROWS = 20_000  # at most; as float64 all 60,000 would take most of a gigabyte to summarise


class DigitsDataModule(RowsDataModule):
    """Class 1 is the digits 5 to 9. A fifth of the images are held out for testing.

    The images are scikit-learn's 8 × 8 digits, or else MNIST's training set under the folder
    `mnist`, in torchvision's layout. `margin` frames each image with that many black pixels. By
    default it is 2 for the small digits, which are cropped tight, and 0 for MNIST, which has one.
    """

    def __init__(
        self,
        mnist: str | None = None,
        download: bool = False,
        margin: int | None = None,
        batch_size: int = 128,
        seed: int = 0,
    ) -> None:
        require_choice("download", download, (True, False))
        if margin is None:
            margin = 2 if mnist is None else 0
        if require_count("margin", margin, minimum=0) > 16:
            raise RuleSplitError(f"margin must be at most 16, got {margin}")
        if mnist is None:
            if download:
                raise RuleSplitError("download needs mnist=FOLDER, where the files will go")
            bundled = load_digits()
            images, digits = bundled.images / 16, bundled.target
        else:
            images, digits = _mnist(Path(require_text("mnist", mnist)).expanduser(), download)
        source = {
            "kind": "scikit-learn digits" if mnist is None else "MNIST",
            "images_sha256": hashlib.sha256(images.tobytes() + digits.tobytes()).hexdigest(),
        }
        images = np.pad(images, [(0, 0), (margin, margin), (margin, margin)])
        self.side = images.shape[1]

        order = np.random.default_rng(derive_seed(seed, "digits")).permutation(len(images))
        test, train = np.split(order, [len(order) // 5])
        x, y = images.reshape(len(images), -1), digits >= 5
        super().__init__(x[train], y[train], batch_size, seed, test_x=x[test], test_y=y[test])
        self.source = source


def _mnist(root: Path, download: bool) -> Digits:
    try:
        with download_lock(root) if download else nullcontext():
            data = MNIST(root, download=download)
    except (RuntimeError, AssertionError, ValueError, KeyError, TypeError, struct.error) as error:
        if "Dataset not found" in str(error):
            raise RuleSplitError(
                f"{root / 'MNIST/raw'} lacks MNIST's four unzipped files; "
                "download=true fetches them"
            ) from error
        if "Error downloading" in str(error):
            raise RuleSplitError(f"the download of MNIST failed: {error}") from error
        raise RuleSplitError(f"the MNIST files in {root} are truncated or damaged") from error
    count, height, width = data.data.shape
    if height != width or count != len(data.targets) or count < 10:
        raise RuleSplitError(
            f"expected 10 or more square images with a label each, but {root} "
            f"has {count} of {height} × {width} and {len(data.targets)} labels"
        )
    return data.data[:MNIST_ROWS].numpy() / 255, data.targets[:MNIST_ROWS].numpy()
