import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from rulesplit.encoders.image_files import DamagedImageError, image_header, read_image
from rulesplit.errors import RuleSplitError

GREY = np.add.outer(np.arange(0, 192, 8), np.arange(0, 64, 2)).astype(np.uint8)  # 24 × 32
CLEAN = Image.fromarray(GREY).convert("RGB")
EXIF = Image.Exif()
EXIF[0x0112] = 6
TURNED = CLEAN.transpose(Image.Transpose.ROTATE_90)
INK = Image.merge("LA", [Image.new("L", CLEAN.size), Image.fromarray(255 - GREY)])
FORMS = {
    "grey.png": (CLEAN.convert("L"), {}),
    "palette.gif": (CLEAN.convert("L").convert("P"), {}),
    "cmyk.JPG": (CLEAN.convert("CMYK"), {"quality": 100}),
    "cmyk.tiff": (CLEAN.convert("CMYK"), {}),
    "lossless.WebP": (CLEAN, {"lossless": True}),
    "transparent.png": (INK, {}),
    "16_bits.png": (Image.fromarray(GREY.astype(np.uint16) * 257), {}),
    "16_bits.tif": (Image.fromarray(GREY.astype(np.uint16) * 257), {}),
    **{f"turned.{kind}": (TURNED, {"exif": EXIF}) for kind in ("png", "tiff")},
    **{f"turned.{kind}": (TURNED, {"exif": EXIF, "quality": 100}) for kind in ("jpg", "webp")},
}


@pytest.mark.parametrize("name", FORMS)
def test_each_way_of_saving_an_image_gives_the_clean_one(tmp_path, name):
    image, options = FORMS[name]
    image.save(tmp_path / name, **options)
    assert image_header(tmp_path / name)[:2] == CLEAN.size
    assert np.abs(np.asarray(read_image(tmp_path / name), int) - CLEAN).max() <= 3


@pytest.mark.parametrize("kept", [0, 20, -60])
def test_a_damaged_image_is_named(tmp_path, kept):
    CLEAN.save(path := tmp_path / "cut.jpg")
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(DamagedImageError, match=r"cut\.jpg"):
        read_image(path)


@pytest.mark.parametrize("side", [10_000, 60_000])
def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path, side):
    CLEAN.save(path := tmp_path / "huge.png")
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(RuleSplitError, match="which is the limit"):
        read_image(path)
