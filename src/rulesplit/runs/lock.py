"""Taking a folder for one run: a new one, or one that the same run left unfinished."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from rulesplit.errors import RuleSplitError
from rulesplit.files import PARTIAL, write_atomically
from rulesplit.runs.folder import (
    CONFIG,
    FORMAT,
    INPUTS,
    METRICS,
    PROGRESS,
    VERSIONS,
    is_run,
    read_config,
    read_yaml,
)
from rulesplit.runs.settings import differences
from rulesplit.runs.versions import versions

_LOCK = ".rulesplit.lock"


def is_finished(folder: Path, config: dict[str, Any]) -> bool:
    """Whether `folder` holds this run, finished. Another run, or other files, are refused."""
    if not is_run(folder):
        if any(path.name != _LOCK and not path.match(PARTIAL) for path in folder.glob("*")):
            raise RuleSplitError(f"{folder} holds other files; choose a new or empty folder")
        return False
    if (folder / CONFIG).exists():
        _require_same(folder, read_config(folder), config, "settings")
    return (folder / METRICS).exists()


@contextmanager
def locked(
    folder: Path, config: dict[str, Any], inputs: dict[str, str] | None = None
) -> Iterator[None]:
    """Hold `folder` while this run trains. `inputs` are checksums of the files that it reads."""
    folder.mkdir(parents=True, exist_ok=True)
    is_finished(folder, config)  # refuse before leaving a lock file there
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise RuleSplitError(f"another run is writing to {folder}") from None
    try:
        if is_finished(folder, config):
            raise RuleSplitError(f"another run has just finished in {folder}")
        require_same_inputs(folder, inputs or {})
        for left in folder.rglob(PARTIAL):  # by a kill in the middle of a write
            left.unlink()
        record = json.dumps({"format": FORMAT, **versions()}, indent=2)
        write_atomically(folder / VERSIONS, record + "\n")
        if not (folder / CONFIG).exists():  # it keeps the settings that the run began with
            write_atomically(folder / CONFIG, yaml.safe_dump(config, sort_keys=False))
        if inputs:
            write_atomically(folder / INPUTS, yaml.safe_dump(inputs))
        yield
        if (folder / METRICS).exists():
            shutil.rmtree(folder / PROGRESS, ignore_errors=True)
    finally:
        lock.release()


def require_same_inputs(folder: Path, inputs: dict[str, str]) -> None:
    """Refuse checksums other than those that the run in `folder` began with."""
    if (folder / INPUTS).exists():
        _require_same(folder, read_yaml(folder / INPUTS), inputs, "input files")


def _require_same(folder: Path, old: dict[str, Any], new: dict[str, Any], what: str) -> None:
    if changes := differences(old, new):
        raise RuleSplitError(
            f"{folder} holds a run with other {what} ({changes}); choose another folder"
        )
