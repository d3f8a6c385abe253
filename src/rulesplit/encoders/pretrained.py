"""A frozen pretrained model that embeds images or texts, with a cache."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tqdm import tqdm

from rulesplit.encoders.cache import Embeddings, cache_folder, cached_features
from rulesplit.encoders.hub import ModelFiles, find_model
from rulesplit.encoders.image_files import Tone, image_header, read_image
from rulesplit.errors import RuleSplitError, require_count, require_text

if TYPE_CHECKING:
    from rulesplit.encoders.networks import ImageTrunk

DEFAULTS = {"images": "timm/resnet18.a1_in1k", "texts": "sentence-transformers/all-MiniLM-L6-v2"}
SMALLEST_SIDE = 96  # to which small images are enlarged
VERSION = 2  # of the feature computation; part of the cache key

Item = Path | NDArray[np.uint8] | str  # an image file, RGB pixels, or a text


def digest(item: Item) -> str:
    """Hash an item's content, as its key in the cache."""
    if isinstance(item, Path):
        with item.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    content = item.encode(errors="replace") if isinstance(item, str) else item.tobytes()
    return hashlib.sha256(repr(np.shape(item)).encode() + content).hexdigest()[:32]


def picture(
    item: Any, at_least: tuple[int, int] | None = None, tone: Tone | None = None
) -> Image.Image:
    return read_image(item, at_least, tone) if isinstance(item, Path) else Image.fromarray(item)


def pixels(item: Any, size: Sequence[int], tone: Tone | None = None) -> NDArray[np.uint8]:
    """An image as bytes (height, width, 3). It is not cropped, so that its corners are seen."""
    across = size[1], size[0]
    return np.array(picture(item, across, tone).resize(across, Image.Resampling.BILINEAR))


class Pretrained:
    """Any timm or Hugging Face model. It is loaded only for items that the cache lacks.

    Args:
        name: a name on the hub, one of timm's, or a folder. By default, one for the kind of item.
        revision: a commit on the hub. By default, the one that is here already, or the newest.
        size: the [height, width] that images are resized to. By default it has the images' usual
            shape, and from 96 pixels a side up to the model's own size.
        prefix: text to put before each text. By default, what the model was trained with.
        tone: how deep and transparent images are read. By default it is learned from the items.
        cache: a folder for features. By default, $RULESPLIT_CACHE or the user's cache folder.
        threads: for torch on the CPU. By default, as many as it has.
    """

    def __init__(
        self,
        name: str | None = None,
        revision: str | None = None,
        size: Sequence[int] | None = None,
        batch_size: int = 32,
        cache: str | None = None,
        device: str = "cpu",
        threads: int | None = None,
        prefix: str | None = None,
        tone: Tone | None = None,
    ) -> None:
        for key, value in {"name": name, "revision": revision, "cache": cache}.items():
            if value is not None:
                require_text(f"encoder.{key}", value)
        if size is not None and np.shape(size) != (2,):
            raise RuleSplitError(f"encoder.size must be [height, width], got {size!r}")
        self.size = None if size is None else [require_count("encoder.size", n, 8) for n in size]
        self.name, self.revision, self.device, self.threads = name, revision, device, threads
        self.batch_size = require_count("encoder.batch_size", batch_size)
        self.cache = cache_folder(cache)
        self.kind, self.prefix, self.tone = "", prefix, tone

    def settle(self, items: Sequence[Item]) -> dict[str, Any]:
        """Choose defaults that suit these items. Return the settings that fix the features."""
        if not self.kind:
            self.kind = "texts" if isinstance(items[0], str) else "images"
            files = self._files
            self.name, self.revision = files.name, files.revision
            if self.kind == "images" and self.size is None:
                self.size = self._usual_size(items)
            if self.prefix is None:
                self.prefix = files.prefix
            self.tone = self.tone or Tone.of([item for item in items if isinstance(item, Path)])
        settled = {"name": self.name, "revision": self.revision, "size": self.size}
        return settled | {"prefix": self.prefix}

    def trunk(self) -> "ImageTrunk":
        """A new copy of the image model, to fine-tune."""
        from rulesplit.encoders.networks import ImageTrunk

        return ImageTrunk(find_model(self.name or DEFAULTS["images"], self.revision))

    def encode(self, items: Sequence[Item], keys: Sequence[str] | None = None) -> Embeddings:
        """The features (N, D), through the cache. `keys` are the items' digests, if known."""
        self.settle(items)
        # A GPU rounds differently, and a seed should give one result whatever ran before.
        identity = json.dumps(
            [
                VERSION,
                self.revision,
                self.size,
                self.prefix,
                self.device,
                astuple(self.tone or Tone()),
            ]
        ).encode()
        folder = self.cache / "features" / hashlib.sha256(identity).hexdigest()[:16]
        keys = keys or list(map(digest, items))
        bars: list[tqdm[Any]] = []

        def missing(places: list[int]) -> Embeddings:
            bars[:] = bars or [tqdm(desc="encoding", unit=" items", disable=None)]
            return self.compute([items[i] for i in places], bars[0].update)

        features = cached_features(folder, keys, missing)
        for bar in bars:
            bar.close()
        return features

    def compute(self, items: Sequence[Item], done: Callable[[int], object] = bool) -> Embeddings:
        """The features, without the cache. Only two batches of images are in memory."""
        import torch

        self.settle(items)
        lengths = [len(item) if isinstance(item, str) else 0 for item in items]
        order, parts = np.argsort(lengths, kind="stable"), []  # so that texts need little padding
        before = torch.get_num_threads()
        torch.set_num_threads(self.threads or before)
        try:
            for batch in self._batches(items, order.tolist()):
                with torch.no_grad():
                    parts.append(self._network(batch).float().numpy(force=True))
                done(len(batch))
        finally:
            torch.set_num_threads(before)
        features: Embeddings = np.concatenate(parts)[np.argsort(order)]
        return features

    def _batches(self, items: Sequence[Item], order: list[int]) -> Iterator[list[Any]]:
        """The network's inputs. Threads decode the next batch while it works on this one."""

        def prepare(place: int) -> Any:
            item = items[place]
            return (
                f"{self.prefix}{item}"
                if self.kind == "texts"
                else pixels(item, self.size or (), self.tone)
            )

        size = self.batch_size
        with ThreadPoolExecutor(min(size, os.cpu_count() or 1)) as threads:
            ahead = threads.map(prepare, order[:size])
            for first in range(size, len(order) + size, size):
                batch, ahead = list(ahead), threads.map(prepare, order[first : first + size])
                yield batch

    @cached_property
    def _files(self) -> ModelFiles:
        return find_model(self.name or DEFAULTS[self.kind], self.revision, self.kind)

    @cached_property
    def _network(self) -> Callable[[Any], Any]:
        from rulesplit.encoders.networks import image_network, text_network

        return (text_network if self.kind == "texts" else image_network)(self._files, self.device)

    def _usual_size(self, items: Sequence[Item]) -> list[int]:
        native, fixed = self._files.native_size()
        if fixed:
            return list(native)
        some = (items[i] for i in range(0, len(items), 1 + len(items) // 200))
        shapes = [image_header(i)[1::-1] if isinstance(i, Path) else np.shape(i)[:2] for i in some]
        height, width = np.median(shapes, axis=0)
        side = np.clip(np.sqrt(height * width), SMALLEST_SIDE, np.sqrt(np.prod(native)))
        stretch = np.sqrt(np.clip(height / width, 1 / 4, 4))
        return [32 * round(length / 32) for length in (side * stretch, side / stretch)]
