import numpy as np
import pytest
import torch

from rulesplit.data.latents import LatentsDataModule
from rulesplit.data.sprites import COUNT, classes_of
from rulesplit.errors import RuleSplitError


def encode(bits):
    """Two latents: the number of white pixels, known to within 0.5, and one that is slack."""
    white = np.bitwise_count(bits).sum(1).astype(float)
    return np.stack([white, white % 2], axis=1), np.tile([0.25, 0.71], (len(bits), 1))


@pytest.fixture(scope="module")
def data(sprites):
    return LatentsDataModule(sprites.bits, encode, sampled=True, seed=100)


def test_labelled_images_are_a_balanced_eighth_on_which_the_three_rules_agree(data, sprites):
    rows = data.rows["labelled"]
    _, _, scale, _, x, y = classes_of(rows).T
    assert (len(set(rows)), data.y.mean()) == (COUNT // 8, 0.5)
    for above in (scale >= 3, x >= 16, y >= 16):
        assert np.array_equal(above, data.y)
    assert np.array_equal(data.x, encode(sprites.bits[rows])[0])


def test_test_images_are_uniform_and_labelled_by_each_factor(data):
    _, _, scale, _, x, y = classes_of(data.rows["test"]).T
    assert np.array_equal(data.test_labels.T, [scale >= 3, x >= 16, y >= 16])
    assert np.bincount(data.test_labels @ [1, 2, 4]) == pytest.approx([1250] * 8, abs=120)


@pytest.mark.parametrize("name", ["labelled", "unlabelled"])
def test_no_copy_of_a_test_image_is_trained_on(data, sprites, name):
    def pictures(rows):
        return set(map(bytes, sprites.bits[rows]))

    test = pictures(data.rows["test"])
    assert not test & pictures(data.rows[name])
    # A split by row number alone would have failed.
    assert test & pictures(np.setdiff1d(np.arange(0, COUNT, 7), data.rows["test"]))


def test_wide_posteriors_are_slack_and_sampling_uses_their_spread(data):
    assert data.slack.tolist() == [False, True]
    batches = data.train_dataloader()
    means = type(batches)(batches.x, batches.y, batches.size, batches.seed)
    noise = torch.cat([a[0] - b[0] for a, b, _ in zip(batches, means, range(50), strict=False)])
    assert noise.std(0).tolist() == pytest.approx([0.5, 0.71**0.5], rel=0.04)
    assert not torch.equal(noise[:128], noise[128:256])


def test_more_rows_than_exist_are_refused(sprites):
    with pytest.raises(RuleSplitError, match="rows_per_class is 92160, but the test set leaves"):
        LatentsDataModule(sprites.bits, encode, rows_per_class=COUNT // 8)
