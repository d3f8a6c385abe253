"""The public images and sentences from which the benchmarks are made. No pickle is read."""

import csv
import gzip
import io
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock
from numpy.typing import NDArray
from PIL import Image

from rulesplit.errors import RuleSplitError, require_text
from rulesplit.tables.reading import open_table

CIFAR = "airplane automobile bird cat deer dog frog horse ship truck".split()  # noqa: SIM905
CIFAR_URL = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
CIFAR_MD5 = "c32a1d4ab5d03f1284b67883e8d87530"
Images = NDArray[np.uint8]  # (N, 32, 32, 3)


def download_lock(folder: Path) -> FileLock:
    """torchvision's downloads write in place, so the jobs of a sweep must take turns."""
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".download.lock")


def located(name: str, path: str | None, download_to: Path | None) -> Path:
    """The path that was given for a collection; or else a download, if allowed."""
    if path is not None:
        if not (given := Path(require_text(f"data.{name}", path)).expanduser()).exists():
            raise RuleSplitError(f"data.{name}: nothing is at {given}")
        return given
    if download_to is None or name == "sentences":
        advice = "" if name == "sentences" else ", or data.download=true to fetch it"
        raise RuleSplitError(f"give data.{name}=PATH{advice}")
    from torchvision import datasets

    kind: Any = {"mnist": datasets.MNIST, "fashion": datasets.FashionMNIST}.get(name)
    place = download_to / (kind.__name__ if kind else Path(CIFAR_URL).name)
    if not place.exists():
        print(f"Downloading {name} into {place}", file=sys.stderr, flush=True)
    try:
        with download_lock(download_to):
            if kind:
                kind(download_to, download=True)
            else:  # torchvision's CIFAR10 would fetch and load pickles
                datasets.utils.download_url(CIFAR_URL, download_to, md5=CIFAR_MD5)
    except (RuntimeError, OSError) as error:
        raise RuleSplitError(f"the download of {name} failed: {error}") from error
    return place


def cifar_images(path: Path, classes: Sequence[str]) -> list[Images]:
    """Each class's images, from folders with the classes' names or from the binary version."""
    found: dict[str, list[Any]] = {name: [] for name in classes}
    folders = "|".join(map(re.escape, classes))
    for name, content in _files(
        path, rf"_batch(_\d)?\.bin$|(^|/)({folders})/[^./][^/]*\.(jpe?g|png)$"
    ):
        if name.endswith(".bin"):
            records = np.frombuffer(content, np.uint8).reshape(-1, 1 + 3 * 32 * 32)
            images = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
            for kind in found.keys() & CIFAR:
                found[kind] += list(images[records[:, 0] == CIFAR.index(kind)])
        else:
            image = Image.open(io.BytesIO(content), formats=("JPEG", "PNG")).convert("RGB")
            found[name.split("/")[-2]].append(np.asarray(image.resize((32, 32))))
    return [_distinct(path, name, found[name]) for name in classes]


def idx_images(path: Path, classes: Sequence[int]) -> list[Images]:
    """Each class's images, from the files of MNIST or Fashion-MNIST, framed to 32 × 32."""
    arrays = {}
    for name, content in _files(path, r"(train|t10k)-(images-idx3|labels-idx1)-ubyte(\.gz)?$"):
        content = gzip.decompress(content) if name.endswith(".gz") else content
        shape = np.frombuffer(content, ">u4", content[3], 4)
        values = np.frombuffer(content, np.uint8, offset=4 + 4 * len(shape)).reshape(shape)
        arrays[tuple(Path(name).name.split("-")[:2])] = values
    parts = [
        (arrays[p, "images"], y) for (p, kind), y in sorted(arrays.items()) if kind == "labels"
    ]
    grey = [
        _distinct(path, label, [i for x, y in parts for i in x[y == label]]) for label in classes
    ]
    return [np.pad(each, [(0, 0), (2, 2), (2, 2)])[..., None].repeat(3, 3) for each in grey]


def review_sentences(path: Path) -> pd.DataFrame:
    """`text`, `sentiment` and `site`, with each sentence once."""
    if path.suffix == ".zip" or path.is_dir():  # as UCI gives them
        options = {"sep": "\t", "names": ["text", "sentiment"], "quoting": csv.QUOTE_NONE}
        parts = [
            pd.read_csv(io.BytesIO(content), **options).assign(site=Path(name).name)
            for name, content in _files(path, r"(^|/)(amazon_cells|yelp)_labelled\.txt$")
        ]
        table = pd.concat(parts or [pd.DataFrame(columns=["text", "sentiment", "site"])])
    else:
        file = open_table(path, ["text", "sentiment", "site"])
        table = pd.DataFrame({name: file.texts(name) for name in ("text", "sentiment", "site")})
    if table["sentiment"].nunique() != 2 or table["site"].nunique() != 2:
        raise RuleSplitError(f"{path} must have sentences of two sentiments from two sites")
    return table[~table["text"].str.casefold().str.replace(r"\W+", "", regex=True).duplicated()]


def _files(path: Path, pattern: str) -> Iterator[tuple[str, bytes]]:
    """The files whose names match, in a folder, a zip file or a tar file."""
    wanted = re.compile(pattern, re.IGNORECASE).search
    try:
        if path.is_dir():
            names = sorted(filter(wanted, (file.as_posix() for file in path.rglob("*"))))
            yield from ((name, Path(name).read_bytes()) for name in names)
        elif zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as packed:
                yield from ((n, packed.read(n)) for n in sorted(filter(wanted, packed.namelist())))
        else:
            with tarfile.open(path) as archive:
                files = {
                    m.name: f.read()
                    for m in archive
                    if wanted(m.name) and (f := archive.extractfile(m))
                }
            yield from sorted(files.items())
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError):
        raise RuleSplitError(f"{path} is damaged, or is no folder, zip file or tar file") from None


def _distinct(path: Path, label: object, images: list[Any]) -> Images:
    if not images:
        raise RuleSplitError(f"{path} holds no image of the class {label!r}")
    return np.stack(list({image.tobytes(): image for image in images}.values()))
