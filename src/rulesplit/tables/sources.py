"""The bytes of a table: from a file, a pipe or an archive, and never more than the limit."""

import bz2
import difflib
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pyarrow as pa

from rulesplit.errors import RuleSplitError
from rulesplit.tables.sizes import require_bytes

STANDARD_INPUT = Path("-")
ZIP = b"PK\x03\x04"
UNPACKERS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda packed: pa.input_stream(packed, "zstd"),
}


def read_bytes(path: Path) -> bytes:
    """The content, unpacked. A workbook is an archive too, and is left as it is."""
    if path != STANDARD_INPUT and not path.exists():
        near = difflib.get_close_matches(path.name, [p.name for p in path.parent.glob("*")], 1)
        hint = f"; did you mean {path.with_name(near[0])}?" if near else ""
        raise RuleSplitError(f"there is no file {path}{hint}")
    if path.is_file():
        require_bytes(path.stat().st_size)
    with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as file:
        content = _bounded(file)
    try:
        if content.startswith(ZIP):
            return _from_archive(content)
        for start, unpack in UNPACKERS.items():
            if content.startswith(start):
                return _bounded(unpack(io.BytesIO(content)))
    except (
        OSError,
        EOFError,
        RuntimeError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
    ) as error:
        raise RuleSplitError(f"{path} is damaged or of another format: {error}") from None
    return content


def _from_archive(content: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        require_bytes(sum(each.file_size for each in archive.infolist()))
        names = [name for name in archive.namelist() if not name.endswith("/")]
        if {"[Content_Types].xml", "mimetype"}.intersection(names):
            return content
        names = [name for name in names if not Path(name).name.startswith(".")]  # macOS adds these
        if len(names) != 1:
            raise RuleSplitError(
                f"the archive has {len(names)} files; unpack the one that you mean"
            )
        return archive.read(names[0])


def _bounded(file: Any) -> bytes:
    content = io.BytesIO()
    while block := file.read(1 << 24):
        content.write(block)
        require_bytes(content.tell())
    return content.getvalue()
