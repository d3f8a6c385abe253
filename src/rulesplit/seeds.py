"""Independent random streams from one seed, so that no code needs global random state."""

import zlib

import numpy as np

from rulesplit.errors import require_count


def derive_seed(seed: int, purpose: str, index: int = 0) -> int:
    """A 32-bit seed, which is all that torch's CPU generator reads.

    >>> derive_seed(0, "test rows") == derive_seed(0, "test rows") != derive_seed(0, "weights")
    True
    """
    entropy = [zlib.crc32(purpose.encode()), index, require_count("seed", seed, minimum=0)]
    return int(np.random.SeedSequence(entropy).generate_state(1)[0])
