"""One job, from its settings to a finished run folder."""

from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path

from rulesplit.cli.build import Settings, build_logger, build_task
from rulesplit.report.figures import save_figures
from rulesplit.runs import folder
from rulesplit.runs.lock import locked, require_same_inputs
from rulesplit.runs.loggers import RunMirror


def run_job(settings: Settings, path: Path, sweep: Path | None, typed: Collection[str]) -> None:
    """Train in `path`, going on from any checkpoints that the same job left there."""
    logger = build_logger(settings, path, sweep)
    mirror = RunMirror(logger) if logger else None
    task = build_task(settings, path, mirror, typed)
    with locked(path, settings, task.inputs), ExitStack() as stack:
        if (path / folder.PROGRESS).exists():
            print(f"Resuming {path}", flush=True)
        if mirror:
            stack.enter_context(mirror.running(settings))
        with task.runtime.isolated(settings["seed"]):
            run = folder.Run(path, settings, task.run(path) | task.runtime.describe())
        save_figures(run)
        folder.finish(path, run.metrics)
        if mirror:
            mirror.results(run)


def check_inputs(settings: Settings, path: Path, typed: Collection[str]) -> None:
    """Refuse to pass off a finished run as this job's, if the files behind it have changed."""
    require_same_inputs(path, build_task(settings, typed=typed).inputs)
