"""Where the 737,280 sprites come from: our cached render, or the official file."""

import hashlib
import http.client
import io
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.request import urlopen

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from rulesplit.data.sprites import BYTES, COUNT, FACTORS, SIDE, Bits, classes_of, render_bits
from rulesplit.errors import RuleSplitError, require_text
from rulesplit.files import write_atomically

RENDER_SHA256 = "3a228f4037ef3d42a42588e0e01f1078aa2df13cfa17584e88c95ed9fb5672da"
OFFICIAL_SHA256 = "857dc001287e8efa226e0025fac6b29e5745c621b380b0d3363e4e33f4e28fa2"
OFFICIAL_URL = (
    "https://github.com/google-deepmind/dsprites-dataset/raw/"
    "fa310c66517cfc1939d77fe17c725154efc97127/dsprites_ndarray_co1sh3sc6or40x32y32_64x64.npz"
)
DOWNLOAD_LIMIT = 200 << 20  # ten times the official file
TIMEOUT = 30  # seconds of silence from a server
_BLOCK = 4096  # images unpacked at a time


@dataclass(frozen=True)
class Sprites:
    """Every image in the official order, and a record of their origin for the run folder."""

    bits: Bits  # (COUNT, BYTES)
    source: dict[str, str]


def load_sprites(
    source: str = "rendered",
    cache: str | None = None,
    url: str | None = None,
    sha256: str | None = None,
) -> Sprites:
    """`source` is `rendered`, `download`, or the path of an `.npz` in the official layout.

    A download must have the official checksum, unless `sha256` gives another. A path is checked
    only against a `sha256` that is given. Only `download` uses the network.
    """
    require_text("source", source)
    for name, value in {"cache": cache, "url": url, "sha256": sha256}.items():
        if value is not None:
            require_text(name, value)
    if url and source != "download":
        raise RuleSplitError("url is used only with source=download")
    if sha256 and source == "rendered":
        raise RuleSplitError("sha256 is used only with source=download or a path")
    folder = Path(cache).expanduser() if cache else user_cache_path("rulesplit")

    if source == "rendered":
        content, found = _cached(folder / "dsprites.bits", RENDER_SHA256, _render)
        bits = np.frombuffer(content, np.uint8).reshape(COUNT, BYTES)
        return Sprites(bits, {"kind": "rendered", "images_sha256": found})

    if source == "download":
        expected = (sha256 or OFFICIAL_SHA256).lower()
        path = folder / "dsprites.npz"
        content, found = _cached(path, expected, lambda: _download(url or OFFICIAL_URL, expected))
        bits = _read_npz(io.BytesIO(content), path)
    else:
        path = Path(source).expanduser()
        if not path.is_file():
            raise RuleSplitError(f"no file at {path}; source is rendered, download, or a path")
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
            _require_checksum(str(path), found, (sha256 or found).lower())
            bits = _read_npz(file, path)
    kind = "official" if found == OFFICIAL_SHA256 else "file"
    return Sprites(bits, {"kind": kind, "file_sha256": found, "images_sha256": _sha256(bits.data)})


def _cached(path: Path, sha256: str, make: Callable[[], memoryview]) -> tuple[memoryview, str]:
    """The file and its checksum; it is made again unless that is `sha256`. Other jobs wait."""

    def whole() -> memoryview | None:
        content = np.fromfile(path, np.uint8).data if path.is_file() else None
        return content if content is not None and _sha256(content) == sha256 else None

    # The first look takes no lock, so a filled cache may be read-only.
    if (content := whole()) is not None:
        return content, sha256
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            if (content := whole()) is None:
                for left in path.parent.glob(f".{path.name}.*.partial"):  # by a killed job
                    left.unlink()
                content = make()
                write_atomically(path, content)
    except OSError as error:
        raise RuleSplitError(
            f"cannot write {path} ({error.strerror}); set RULESPLIT_CACHE to another folder"
        ) from error
    return content, _sha256(content)


def _render() -> memoryview:
    return render_bits(classes_of(np.arange(COUNT))).reshape(-1).data


def _download(url: str, sha256: str) -> memoryview:
    try:
        with urlopen(url, timeout=TIMEOUT) as response:
            content = memoryview(response.read(DOWNLOAD_LIMIT + 1))
            missing = getattr(response, "length", None)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise RuleSplitError(f"the download of {url} failed: {error}") from error
    if len(content) > DOWNLOAD_LIMIT:
        raise RuleSplitError(f"{url} is larger than {DOWNLOAD_LIMIT >> 20} MB")
    if missing:
        raise RuleSplitError(f"the download of {url} failed: it ended {missing} bytes early")
    _require_checksum(url, _sha256(content), sha256)
    return content


def _read_npz(file: IO[bytes], path: Path) -> Bits:
    """Pack the images as they are inflated. The pickled `metadata` entry is never opened."""
    bits = np.empty((COUNT, BYTES), np.uint8)
    try:
        with zipfile.ZipFile(file) as archive:
            stream, dtype = _open_array(archive, "imgs", (COUNT, SIDE, SIDE), path)
            if dtype not in (np.uint8, np.bool_):
                raise RuleSplitError(f"imgs in {path} must be uint8, but is {dtype}")
            for start in range(0, COUNT, _BLOCK):
                block = bits[start : start + _BLOCK]
                pixels = np.frombuffer(stream.read(block.size * 8), np.uint8, block.size * 8)
                if pixels.max() > 1:
                    raise RuleSplitError(f"imgs in {path} must hold only 0 and 1")
                block[:] = np.packbits(pixels).reshape(block.shape)

            stream, _ = _open_array(archive, "latents_classes", (COUNT, len(FACTORS)), path)
            stream.seek(0)
            classes = np.lib.format.read_array(stream, allow_pickle=False)
    except RuleSplitError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise RuleSplitError(f"{path} is truncated, damaged, or not an .npz file") from error
    if not np.array_equal(classes, classes_of(np.arange(COUNT))):
        raise RuleSplitError(f"latents_classes in {path} is not in the official order")
    return bits


def _open_array(
    archive: zipfile.ZipFile, key: str, shape: tuple[int, ...], path: Path
) -> tuple[IO[bytes], np.dtype]:
    """A stream that stands at the array's first value, once its header shows the right shape."""
    if f"{key}.npy" not in archive.namelist():
        raise RuleSplitError(f"{path} has no array named {key}")
    stream = archive.open(f"{key}.npy")
    np.lib.format.read_magic(stream)
    found, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    if found != shape:
        raise RuleSplitError(f"{key} in {path} has shape {found}, but dSprites has {shape}")
    if by_column and key == "imgs":
        raise RuleSplitError(f"imgs in {path} is in Fortran order; save it in C order")
    return stream, dtype


def _require_checksum(name: str, found: str, expected: str) -> None:
    if found != expected:
        raise RuleSplitError(f"wrong checksum: {name} has SHA-256 {found}, not {expected}")


def _sha256(content: memoryview) -> str:
    return hashlib.sha256(content).hexdigest()
