"""Reading image files as a viewer would show them, with orientation and transparency applied."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from rulesplit.errors import RuleSplitError
from rulesplit.tables.listings import image_formats

MOST_PIXELS = 80_000_000
SAMPLED = 300  # deep or transparent images, from which a set's tone is learned
GROUNDS = 255, 0, 128  # white, black and grey, in order of preference
FAINT = 32  # of 255: with less contrast, an image has vanished into its ground
_TURNED = 5, 6, 7, 8  # EXIF orientations that swap width and height


class DamagedImageError(RuleSplitError):
    """A file that cannot be decoded."""


@dataclass(frozen=True)
class Tone:
    """How all the images of a set become 8-bit and opaque, so that they stay comparable.

    Attributes:
        integers, floats: the values that become black and white, in images of over 8 bits.
        ground: the grey level behind transparent parts.
    """

    integers: tuple[float, float] = (0, 65_535)
    floats: tuple[float, float] = (0, 1)
    ground: int = 255

    @classmethod
    def of(cls, paths: Sequence[Path]) -> "Tone":
        """Span the set's values, and choose the ground on which the fewest images vanish."""
        ends: dict[str, list[float]] = {"I": [], "F": []}
        vanished, unusual = np.zeros(len(GROUNDS)), list(filter(_is_unusual, paths))
        for path in unusual[:: 1 + len(unusual) // SAMPLED]:
            with suppress(DamagedImageError):
                image = _decoded(path, None)
                if image.mode[0] not in ends:
                    greys = (_on(ground, image).convert("L") for ground in GROUNDS)
                    vanished += [np.ptp(np.asarray(grey)) < FAINT for grey in greys]
                elif len(values := np.ma.masked_invalid(np.asarray(image)).compressed()):
                    ends[image.mode[0]] += float(values.min()), float(values.max())
        integers, floats = cls.integers, cls.floats
        if ends["I"]:  # all the bits that are in use
            integers = min(0, *ends["I"]), 2 ** max(int(max(ends["I"])).bit_length(), 1) - 1
        if ends["F"] and not (min(ends["F"]) >= 0 and 0.5 < max(ends["F"]) <= 1):
            floats = min(ends["F"]), max(ends["F"])
        return cls(integers, floats, GROUNDS[vanished.argmin()])


def image_header(path: Path) -> tuple[int, int, str]:
    """The width and height as shown, and the format, without decoding the picture."""
    with _opened(path) as image:
        turned = "exif" in image.info or image.format == "TIFF"  # or a PNG would be decoded
        turned = turned and image.getexif().get(0x0112) in _TURNED
        width, height = image.size[::-1] if turned and image.format != "TIFF" else image.size
        return width, height, str(image.format).replace("MPO", "JPEG")


def read_image(
    path: Path, at_least: tuple[int, int] | None = None, tone: Tone | None = None
) -> Image.Image:
    """Upright 8-bit RGB, in its set's `tone` or else its own. A JPEG may shrink to `at_least`."""
    image = _decoded(path, at_least)
    if image.mode[0] in "IF":  # Pillow would clip these at 255
        tone = tone or Tone.of([path])
        low, high = tone.floats if image.mode == "F" else tone.integers
        values = (np.asarray(image, float) - low) * 255 / (high - low or 1)
        image = Image.fromarray(np.nan_to_num(values).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = _on((tone or Tone.of([path])).ground, image)
    return image.convert("RGB")


def _on(ground: int, image: Image.Image) -> Image.Image:
    behind = Image.new("RGBA", image.size, (ground, ground, ground, 255))
    return Image.alpha_composite(behind, image.convert("RGBA"))


def _is_unusual(path: Path) -> bool:
    with suppress(DamagedImageError), _opened(path) as image:
        return image.mode[0] in "IF" or image.has_transparency_data
    return False


def _decoded(path: Path, at_least: tuple[int, int] | None) -> Image.Image:
    with _opened(path) as stored:
        try:
            if at_least:
                stored.draft(None, (max(at_least),) * 2)
            return ImageOps.exif_transpose(stored)
        except Exception as error:  # Pillow's decoders raise many kinds
            raise DamagedImageError(f"{path} is damaged: {error}") from error


def _opened(path: Path) -> Image.Image:
    too_large = RuleSplitError(f"{path} has over {MOST_PIXELS:,} pixels, which is the limit")
    try:
        image = Image.open(path, formats=[*dict.fromkeys(image_formats().values())])
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise too_large from None
    except (FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        raise DamagedImageError(f"{path} is damaged, or is no image of a known format") from error
    if image.width * image.height > MOST_PIXELS:
        image.close()
        raise too_large
    return image
