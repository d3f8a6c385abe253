"""Writing files so that a reader never sees half of one."""

import os
from contextlib import suppress
from pathlib import Path

PARTIAL = ".*.partial"  # matches what a kill in the middle of a write leaves behind


def write_atomically(path: Path, content: str | bytes | memoryview) -> None:
    """Replace `path` with `content` (text as UTF-8) in one step, or leave it as it was."""
    staged = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with staged.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        with suppress(OSError):
            staged.unlink()
