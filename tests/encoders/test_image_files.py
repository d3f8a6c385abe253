import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from rulesplit.encoders.image_files import DamagedImageError, Tone, image_header, read_image
from rulesplit.errors import RuleSplitError
from rulesplit.tables.listings import open_folder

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


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [10_000, 60_000])
def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path, side):
    CLEAN.save(path := tmp_path / "huge.png")
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(RuleSplitError, match="which is the limit"):
        read_image(path)


@pytest.mark.parametrize(
    ("suffix", "saved"),
    [
        ("png", lambda grey: grey.astype(np.uint16) * 16),
        ("tif", lambda grey: grey.astype(np.float32) * 0.8 + 20),
        ("tif", lambda grey: grey.astype(np.float32) / 255),
        ("png", lambda grey: np.dstack([np.full_like(grey, 255)] * 3 + [grey])),
        ("pgm", lambda grey: grey),
    ],
)
def test_a_set_is_scaled_alike_so_that_a_dark_image_stays_dark(tmp_path, suffix, saved):
    bright = np.linspace(0, 255, 64).astype(np.uint8).reshape(8, 8)
    images = {tmp_path / f"a.{suffix}": bright, tmp_path / f"b.{suffix}": bright // 4}
    for path, grey in images.items():
        Image.fromarray(saved(grey)).save(path)
    tone = Tone.of(list(images))
    for path, grey in images.items():
        assert np.abs(np.asarray(read_image(path, tone=tone), int)[..., 0] - grey).max() <= 1


@pytest.mark.parametrize(
    ("files", "labels"),
    [
        ("test/1.png train/a/1.png train/b/1.pgm val/a/1.png", [None, "a", "b", "a"]),
        ("all/seg_test/b/1.png all/seg_train/a/1.png", ["b", "a"]),
        ("car/red/1.png train/red/1.png", ["car", "train"]),
        ("test/1.png train/1.png", ["test", "train"]),
    ],
)
def test_classes_are_found_below_the_splits(tmp_path, files, labels):
    for path in (tmp_path / name for name in files.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    found = open_folder(tmp_path).cells["label"].astype(object)
    assert found.where(found.notna(), None).tolist() == labels


def test_a_class_with_no_readable_image_is_named(tmp_path):
    for name in ("a/1.png", "b/1.dcm"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    assert open_folder(tmp_path).notes[0].startswith("“b” is left out")
