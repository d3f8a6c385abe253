"""An on-disk cache of embeddings, keyed by a hash of each item's content."""

import hashlib
import io
import os
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from platformdirs import user_cache_path

from rulesplit.errors import RuleSplitError
from rulesplit.files import PARTIAL, write_atomically

SHARD = 1024  # items in a file, which is the most work lost if a job is killed
Embeddings = NDArray[np.float32]


def cache_folder(given: str | None = None) -> Path:
    """The folder that was given, or else $RULESPLIT_CACHE, or else the user's cache folder."""
    folder = given or os.environ.get("RULESPLIT_CACHE")
    return Path(folder).expanduser() if folder else user_cache_path("rulesplit")


def cached_features(
    folder: Path, keys: Sequence[str], encode: Callable[[list[int]], Embeddings]
) -> Embeddings:
    """Return an embedding for each key, calling `encode` on the positions that `folder` lacks.

    Files are written once, atomically. A lock keeps concurrent jobs from repeating work.
    """
    found: dict[str, Embeddings | None] = dict.fromkeys(keys)
    if _look_up(folder, found):  # without the lock, so that a full cache may be read-only
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(folder / ".lock")
            lock.acquire()
        except OSError as error:
            raise RuleSplitError(
                f"cannot write {folder} ({error.strerror}); set RULESPLIT_CACHE to another folder"
            ) from error
        try:
            for left in folder.glob(PARTIAL):  # by a killed job
                left.unlink()
            missing, places = _look_up(folder, found, mend=True), {k: i for i, k in enumerate(keys)}
            for first in range(0, len(missing), SHARD):
                names = missing[first : first + SHARD]
                features, content = encode([places[name] for name in names]), io.BytesIO()
                np.savez(content, keys=np.array(names, "S"), features=features)
                shard = hashlib.sha256("".join(names).encode()).hexdigest()[:16]
                write_atomically(folder / f"{shard}.npz", content.getvalue())
                found.update(zip(names, features, strict=True))
        finally:
            lock.release()
    return np.array([found[key] for key in keys], np.float32)


def _look_up(folder: Path, found: dict[str, Embeddings | None], mend: bool = False) -> list[str]:
    """Fill in what the files hold, and return the keys that are still missing."""
    for path in sorted(folder.glob("*.npz")):
        try:
            with np.load(path, allow_pickle=False) as shard:  # reading checks each array's CRC
                keys = shard["keys"].astype(str).tolist()
                if rows := [i for i, key in enumerate(keys) if found.get(key, ()) is None]:
                    found.update(zip((keys[i] for i in rows), shard["features"][rows], strict=True))
        except (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile, zlib.error):
            if mend:
                path.unlink(missing_ok=True)
    return [key for key, features in found.items() if features is None]
