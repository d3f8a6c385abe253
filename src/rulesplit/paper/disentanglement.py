"""How far a VAE's latents are disentangled."""

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import mutual_info_score

from rulesplit.arrays import Floats


def factor_information(latents: Floats, factors: NDArray[np.int64], bins: int = 20) -> Floats:
    """I(z; v) / H(v) for each factor v (N, K) and latent z (N, L), cut into equal bins: (K, L)."""
    binned = [np.digitize(z, np.histogram_bin_edges(z, bins)[1:-1]) for z in latents.T]
    return np.array(
        [[mutual_info_score(v, z) / mutual_info_score(v, v) for z in binned] for v in factors.T]
    )


def information_gap(information: Floats) -> float:
    """MIG (Chen et al. 2018): the best latent's lead over the second, as a mean over factors.

    >>> information_gap(np.array([[1.0, 0.0, 0.0], [0.25, 0.75, 0.0]]))
    0.75
    """
    ranked = np.sort(np.pad(information, [(0, 0), (1, 0)]))  # a lone latent leads a zero
    return float(np.mean(ranked[:, -1] - ranked[:, -2]))
