"""Reading image files as a viewer would show them, with orientation and transparency applied."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from rulesplit.errors import RuleSplitError

FORMATS = "JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF"  # some others would start outside programs
MOST_PIXELS = 80_000_000
_TURNED = 5, 6, 7, 8  # EXIF orientations that swap width and height


class DamagedImageError(RuleSplitError):
    """A file that cannot be decoded."""


def image_header(path: Path) -> tuple[int, int, str]:
    """The width and height as shown, and the format, without decoding the picture."""
    with _opened(path) as image:
        turned = "exif" in image.info or image.format == "TIFF"  # or a PNG would be decoded
        turned = turned and image.getexif().get(0x0112) in _TURNED
        width, height = image.size[::-1] if turned and image.format != "TIFF" else image.size
        return width, height, str(image.format).replace("MPO", "JPEG")


def read_image(path: Path, at_least: tuple[int, int] | None = None) -> Image.Image:
    """Upright 8-bit RGB, on white where it is transparent. A JPEG may shrink to `at_least`."""
    with _opened(path) as stored:
        try:
            if at_least:
                stored.draft(None, (max(at_least),) * 2)
            image = ImageOps.exif_transpose(stored)
        except Exception as error:  # Pillow's decoders raise many kinds
            raise DamagedImageError(f"{path} is damaged: {error}") from error
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        values = np.asarray(image) * (255 if image.mode == "F" else 1 / 257)
        image = Image.fromarray(np.nan_to_num(values).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def _opened(path: Path) -> Image.Image:
    too_large = RuleSplitError(f"{path} has over {MOST_PIXELS:,} pixels, which is the limit")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image = Image.open(path, formats=FORMATS)
    except Image.DecompressionBombError:
        raise too_large from None
    except (FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        raise DamagedImageError(f"{path} is damaged, or is no image of a known format") from error
    if image.width * image.height > MOST_PIXELS:
        image.close()
        raise too_large
    return image
