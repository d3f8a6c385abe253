import struct

import numpy as np
import pytest

from rulesplit.data.digits import DigitsDataModule
from rulesplit.errors import RuleSplitError


def write_mnist(root, count=50, labels=50, width=28):
    """Files in MNIST's format, in which image i is the digit i % 10, as that pixel's value."""
    raw = root / "MNIST/raw"
    raw.mkdir(parents=True)
    images = np.zeros((count, 28, width), np.uint8)
    images[:, 14, 14] = np.arange(count) % 10
    for part in ("train", "t10k"):
        header = struct.pack(">4i", 2051, count, 28, width)
        (raw / f"{part}-images-idx3-ubyte").write_bytes(header + images.tobytes())
        digits = bytes(i % 10 for i in range(labels))
        (raw / f"{part}-labels-idx1-ubyte").write_bytes(struct.pack(">2i", 2049, labels) + digits)
    return raw


def test_the_bundled_digits_get_a_black_frame_and_a_held_out_fifth():
    data = DigitsDataModule()
    assert (data.x.shape, data.test_x.shape) == ((1438, 144), (359, 144))
    inner = data.x.reshape(-1, 12, 12)[:, 2:-2, 2:-2]
    assert (inner.sum(), inner.max()) == (data.x.sum(), 1)
    assert not set(map(bytes, data.x)) & set(map(bytes, data.test_x))


def test_mnist_files_are_read_with_their_labels(tmp_path):
    write_mnist(tmp_path)
    data = DigitsDataModule(str(tmp_path))
    assert (data.side, len(data.x), data.source["kind"]) == (28, 40, "MNIST")
    for x, y in ((data.x, data.y), (data.test_x, data.test_labels[:, 0])):
        assert np.array_equal(np.rint(255 * x[:, 14 * 28 + 14]) >= 5, y)


def test_the_experiment_runs_on_mnist_files(cli, metrics, tmp_path):
    write_mnist(tmp_path / "m")
    command = "train", "experiment=slack_pixels", "data.mnist=m", "model.steps=2", "hydra.run.dir=r"
    assert cli(*command)[0] == 0
    assert (metrics("r")["slack_pixels"], metrics("r")["source"]["kind"]) == (783, "MNIST")


@pytest.mark.parametrize("kept", [0, 6, 1000])
def test_truncated_mnist_is_refused(tmp_path, kept):
    path = write_mnist(tmp_path) / "train-images-idx3-ubyte"
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(RuleSplitError, match="truncated"):
        DigitsDataModule(str(tmp_path))


@pytest.mark.parametrize("changes", [{"labels": 49}, {"width": 20}])
def test_wrongly_shaped_mnist_is_refused(tmp_path, changes):
    write_mnist(tmp_path, **changes)
    with pytest.raises(RuleSplitError, match="square images with a label each"):
        DigitsDataModule(str(tmp_path))


def test_missing_mnist_is_not_downloaded_unasked(tmp_path):
    with pytest.raises(RuleSplitError, match="download=true fetches them"):
        DigitsDataModule(str(tmp_path))
    assert not list(tmp_path.iterdir())
