"""Taking a folder for one run: a new one, or one that the same run left unfinished."""

import json
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from rulesplit.errors import RuleSplitError
from rulesplit.experiments.folder import CONFIG, INPUTS, METRICS, PROGRESS, VERSIONS, is_run
from rulesplit.experiments.settings import differences
from rulesplit.files import PARTIAL, write_atomically

_LOCK = ".rulesplit.lock"
_PACKAGES = ("rulesplit", "torch", "pytorch-lightning", "hydra-core", "numpy", "scikit-learn")


def is_finished(folder: Path, config: dict[str, Any]) -> bool:
    """Whether `folder` holds this run, finished. Another run, or other files, are refused."""
    if not is_run(folder):
        if any(path.name != _LOCK and not path.match(PARTIAL) for path in folder.glob("*")):
            raise RuleSplitError(f"{folder} holds other files; choose a new or empty folder")
        return False
    _require_same(folder / CONFIG, config, "settings")
    return (folder / METRICS).exists()


@contextmanager
def claim(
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
        versions = {"python": platform.python_version(), **{p: version(p) for p in _PACKAGES}}
        write_atomically(folder / VERSIONS, json.dumps(versions, indent=2) + "\n")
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
    _require_same(folder / INPUTS, inputs, "input files")


def _require_same(path: Path, new: dict[str, Any], what: str) -> None:
    if not path.exists():
        return
    try:
        changes = differences(yaml.safe_load(path.read_bytes()), new)
    except (yaml.YAMLError, AttributeError) as error:
        raise RuleSplitError(f"{path} is damaged") from error
    if changes:
        raise RuleSplitError(
            f"{path.parent} holds a run with other {what} ({changes}); choose another folder"
        )
