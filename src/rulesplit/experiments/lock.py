"""Claiming a folder for one run, new or resumed, and recording there what runs in it."""

import json
import platform
import shutil
import subprocess
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.metadata import distribution, version
from itertools import groupby
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from rulesplit.errors import RuleSplitError
from rulesplit.experiments.folder import (
    CONFIG,
    FORMAT,
    INPUTS,
    METRICS,
    PROGRESS,
    VERSIONS,
    first_format,
    is_run,
    read_config,
    read_yaml,
)
from rulesplit.experiments.migration import continued
from rulesplit.experiments.own_code import code_checksums
from rulesplit.experiments.settings import changed_settings
from rulesplit.files import PARTIAL, write_atomically

_LOCK = ".rulesplit.lock"


def settings_for(folder: Path, config: dict[str, Any], typed: Collection[str]) -> dict[str, Any]:
    """The job's settings, adapted to any run that an earlier release began in `folder`.

    `typed` are the keys that the command line names.
    """
    if first_format(folder) == FORMAT:
        return config
    config, changes = continued(read_config(folder), config, typed)
    _refuse(folder, changes, "settings")
    return config


def is_finished(folder: Path, config: dict[str, Any]) -> bool:
    """Whether `folder` holds this run, finished. Another run, or other files, are refused."""
    if not is_run(folder):
        if any(path.name != _LOCK and not path.match(PARTIAL) for path in folder.glob("*")):
            raise RuleSplitError(f"{folder} holds other files; choose a new or empty folder")
        return False
    if _holds_work(folder) and first_format(folder) == FORMAT:  # or see `settings_for`
        _refuse(folder, changed_settings(read_config(folder), config), "settings")
    if not (folder / METRICS).exists():
        return False
    _refuse(folder, changed_code(folder, config), "code")
    return True


def _holds_work(folder: Path) -> bool:
    """Whether it has weights or results. A run that failed before any leaves nothing to protect."""
    return (folder / METRICS).exists() or any(folder.rglob("*.ckpt"))


def changed_code(folder: Path, config: dict[str, Any]) -> str:
    """Which of the user's modules differ from those that last ran in `folder`, in words."""
    stored = json.loads((folder / VERSIONS).read_bytes()).get("code") if is_run(folder) else None
    if not stored:
        return ""
    now = code_checksums(config)
    changed = sorted(name for name in stored | now if stored.get(name) != now.get(name))
    return f"{', '.join(changed)} changed" if changed else ""


@contextmanager
def locked(
    folder: Path, config: dict[str, Any], inputs: dict[str, str] | None = None, device: str = "cpu"
) -> Iterator[list[str]]:
    """Hold `folder` while this run trains, and yield the devices that it has been on, in order.

    `inputs` are checksums of the files that it reads.
    """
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
        earlier = json.loads((folder / VERSIONS).read_bytes()) if is_run(folder) else {}
        devices = [name for name, _ in groupby([*earlier.get("devices", ()), device])]
        record = {"format": FORMAT, "first_format": first_format(folder), "devices": devices}
        record |= _versions() | {"code": code_checksums(config)}
        write_atomically(folder / VERSIONS, json.dumps(record, indent=2) + "\n")
        write_atomically(folder / CONFIG, yaml.safe_dump(config, sort_keys=False))
        if inputs:
            write_atomically(folder / INPUTS, yaml.safe_dump(inputs))
        else:
            (folder / INPUTS).unlink(missing_ok=True)
        yield devices
        if (folder / METRICS).exists():
            shutil.rmtree(folder / PROGRESS, ignore_errors=True)
    finally:
        lock.release()


def require_same_inputs(folder: Path, inputs: dict[str, str]) -> None:
    """Refuse checksums other than those that the run in `folder` began with."""
    if (folder / INPUTS).exists() and _holds_work(folder):
        stored = read_yaml(folder / INPUTS)
        if stored.keys() & inputs.keys():  # format 2 summed a user's loaders in another way
            _refuse(folder, changed_settings(stored, inputs), "input files")


def _refuse(folder: Path, changes: str, what: str) -> None:
    if changes:
        raise RuleSplitError(
            f"{folder} holds a run with other {what} ({changes}); choose another folder"
        )


_PACKAGES = "rulesplit", "torch", "pytorch-lightning", "hydra-core", "numpy", "scikit-learn"


def _versions() -> dict[str, Any]:
    """The versions of Python and the main packages, and the commits of the user's code and ours."""
    source = Path(__file__).parent
    if _git(source, "ls-files", "--error-unmatch", "__init__.py"):
        own = _commit(source)
    else:  # pip records the commit when it installs from a git URL
        origin = json.loads(distribution("rulesplit").read_text("direct_url.json") or "{}")
        own = origin.get("vcs_info", {}).get("commit_id")
    return {
        "python": platform.python_version(),
        **{name: version(name) for name in _PACKAGES},
        "git": {"working_folder": _commit(Path.cwd()), "rulesplit": own},
    }


def _commit(folder: Path) -> str | None:
    """The commit that is checked out, followed by -dirty if tracked files have changed."""
    return _git(folder, "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*")


def _git(folder: Path, *arguments: str) -> str | None:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode().strip() or None
