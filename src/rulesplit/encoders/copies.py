"""Finding images that are copies of one another, also after resizing or JPEG compression."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from rulesplit.arrays import Ints
from rulesplit.encoders.image_files import DamagedImageError, Tone, read_image

SIDE = 16  # of the grey thumbnails that are compared
CANDIDATES = 8  # for each image, the nearest by a coarser thumbnail
# How far a copy may differ, out of 255: on average, as a share of the contrast, and at one spot.
NOISE, NOISE_SHARE, SPOT, TINT = 0.5, 0.07, 20, 4


def copy_groups(paths: Sequence[Path], tone: Tone) -> Ints:
    """A number for each image, which it shares with its copies. A damaged file has none."""
    greys, tints = np.zeros((len(paths), SIDE, SIDE), np.float32), np.zeros((len(paths), 3))
    read = []
    for i, path in enumerate(paths):
        with suppress(DamagedImageError):
            image = read_image(path, (16 * SIDE,) * 2, tone)
            small = np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR), np.float32)
            greys[i], tints[i] = small @ [0.299, 0.587, 0.114], small.mean((0, 1))
            read.append(i)
    own, pairs = np.array(read, int), [np.zeros((2, 0), int)]
    coarse = greys[own].reshape(-1, 4, SIDE // 4, 4, SIDE // 4).mean((2, 4)).reshape(-1, 16)
    _, nearest = KDTree(coarse).query(coarse, CANDIDATES, distance_upper_bound=2 * SPOT)
    for column in nearest.T:
        a, b = own[column < len(own)], own[column[column < len(own)]]
        gap = np.abs(greys[a] - greys[b])
        same = np.sqrt((gap**2).mean((1, 2))) <= NOISE + NOISE_SHARE * greys[a].std((1, 2))
        same &= (gap.max((1, 2)) <= SPOT) & (np.abs(tints[a] - tints[b]).max(1) <= TINT)
        pairs.append(np.array([a[same], b[same]]))
    a, b = np.hstack(pairs)
    links = coo_array((np.ones(len(a)), (a, b)), (len(paths),) * 2)
    return np.asarray(connected_components(links, directed=False)[1])
