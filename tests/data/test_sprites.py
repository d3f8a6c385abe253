import hashlib
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rulesplit.data import render_sprites
from rulesplit.data.images import unpack
from rulesplit.data.sprites import COUNT, SIZES, classes_of, rule_labels
from rulesplit.errors import RuleSplitError

FRAMES = Path(__file__).parents[3] / "shared/data/dsprites_frames.npz"


@pytest.mark.skipif(not FRAMES.exists(), reason="the real frames are not beside this checkout")
def test_all_503_real_frames_are_reproduced_exactly():
    with np.load(FRAMES, allow_pickle=False) as real:
        images = render_sprites(real["latents_classes"])
        assert (images.shape, images.dtype) == ((503, 64, 64), np.uint8)
        assert np.array_equal(images, real["imgs"])


def test_the_whole_render_has_the_reference_checksum_and_white_pixels(sprites):
    digest = "3a228f4037ef3d42a42588e0e01f1078aa2df13cfa17584e88c95ed9fb5672da"
    assert hashlib.sha256(sprites.bits).hexdigest() == digest
    assert sprites.source == {"kind": "rendered", "images_sha256": digest}
    white = np.bitwise_count(sprites.bits.view(np.uint64)).reshape(3, -1).sum(1)
    assert white.tolist() == [53_612_886, 42_070_950, 32_645_028]


@given(st.lists(st.tuples(*(st.integers(0, size - 1) for size in SIZES)), min_size=1, max_size=6))
def test_any_rows_in_any_order_equal_the_cached_bits_unpacked_by_torch(sprites, classes):
    _, shape, scale, orientation, x, y = np.array(classes).T
    rows = (((6 * shape + scale) * 40 + orientation) * 32 + x) * 32 + y
    assert np.array_equal(classes_of(rows), classes)
    unpacked = unpack(torch.from_numpy(sprites.bits[rows]))
    assert np.array_equal(unpacked[:, 0], render_sprites(classes))


def test_an_upright_square_covers_the_pixels_whose_centres_it_holds():
    expected = np.zeros((64, 64))
    expected[43:53, 11:21] = 1  # within 4.8 pixels of x = 16, y = 48
    assert np.array_equal(render_sprites([[0, 0, 0, 0, 0, 31]])[0], expected)
    assert render_sprites(np.empty((0, 6), int)).shape == (0, 64, 64)


def test_the_three_rules_are_balanced_and_independent():
    octants = rule_labels(classes_of(np.arange(COUNT))) @ [1, 2, 4]
    assert np.bincount(octants).tolist() == [COUNT // 8] * 8


@pytest.mark.parametrize(
    ("classes", "cause"),
    [
        ([0, 0, 0, 0, 0, 0], r"\(n, 6\)"),
        ([["a"] * 6], r"\(n, 6\)"),
        ([[0, 3, 0, 0, 0, 0]], "shape must be an index from 0 to 2, got 3"),
        ([[0, 0, 0.5, 0, 0, 0]], "scale must be an index"),
        ([[0, 0, 0, 0, 0, -1]], "y must be an index"),
    ],
)
def test_bad_indices_are_refused(classes, cause):
    with pytest.raises(RuleSplitError, match=cause):
        render_sprites(classes)
