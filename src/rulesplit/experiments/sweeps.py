"""A sweep's own record: the jobs that it planned, and what became of each."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rulesplit.errors import RuleSplitError
from rulesplit.experiments.folder import METRICS, VERSIONS, is_run
from rulesplit.experiments.settings import changed_settings
from rulesplit.files import write_atomically

FORMAT = 1
PLAN, JOBS = "sweep.json", "jobs"
Overrides = dict[str, str]


@dataclass(frozen=True)
class Missing:
    """A job or a run that gave no result."""

    name: str
    reason: str
    folder: Path | None = None


def plan(folder: Path, jobs: list[Overrides]) -> None:
    """Record the jobs. A folder takes the same sweep again, perhaps with more jobs at its end."""
    path = folder / PLAN
    if path.exists() and not any(is_run(file.parent) for file in folder.rglob(VERSIONS)):
        _read(path)  # it is ours, and nothing was trained: a mistyped sweep may be put right
        for stale in (*folder.glob(f"{JOBS}/*.json"), path):
            stale.unlink()
    earlier = _read(path)["jobs"] if path.exists() else []
    for number, (old, new) in enumerate(zip(earlier, jobs, strict=False)):
        if changes := changed_settings(old, new):
            raise RuleSplitError(
                f"{folder} holds another sweep (in job {number}, {changes}); choose another folder"
            )
    if len(jobs) > len(earlier):
        (folder / JOBS).mkdir(parents=True, exist_ok=True)
        write_atomically(path, json.dumps({"format": FORMAT, "jobs": jobs}, indent=2) + "\n")


def note_job(folder: Path, number: int, subfolder: str, error: str | None = None) -> None:
    """Record that a job has started, or how it failed. Each has its own file."""
    note = {"format": FORMAT, "folder": subfolder, "error": error}
    write_atomically(folder / JOBS / f"{number}.json", json.dumps(note) + "\n")


def missing_jobs(root: Path) -> Iterator[Missing]:
    """The jobs without a result, in every sweep at or below `root`."""
    for path in sorted(root.rglob(PLAN)):
        sweep = path.parent
        if not (sweep / JOBS).is_dir():
            continue  # some other program's file
        for number, overrides in enumerate(_read(path)["jobs"]):
            where = "" if sweep == root else f" of {sweep.relative_to(root)}"
            name = f"job {number}{where} ({' '.join(f'{k}={v}' for k, v in overrides.items())})"
            if not (file := sweep / JOBS / f"{number}.json").exists():
                yield Missing(name, "not started")
                continue
            note = _read(file)
            if not (sweep / note["folder"] / METRICS).exists():
                reason = f"failed: {note['error']}" if note["error"] else "not finished"
                yield Missing(name, reason, sweep / note["folder"])


def _read(path: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        found = record["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise RuleSplitError(f"{path} is damaged") from error
    if found != FORMAT:
        raise RuleSplitError(f"{path} has format {found}; this version reads format {FORMAT}")
    return record
