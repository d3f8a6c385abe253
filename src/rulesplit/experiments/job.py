"""One job, from its settings to a finished run folder."""

from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path

from rulesplit.data.rows import RowsDataModule
from rulesplit.experiments import folder
from rulesplit.experiments.build import Config, build_logger, build_task
from rulesplit.experiments.lock import changed_code, locked, require_same_inputs
from rulesplit.experiments.loggers import RunMirror
from rulesplit.experiments.report.figures import save_figures
from rulesplit.training.checkpoint import read_checkpoint
from rulesplit.training.migration import migrate_checkpoint

EARLIER_RELEASE = (
    "An earlier release began this run. It goes on from its stored weights and step, "
    "under today's loss."
)
OTHER_DEVICE = "Each rounds and draws in its own way, so the result will not repeat exactly."


def run_job(settings: Config, path: Path, sweep: Path | None, typed: Collection[str]) -> None:
    """Train in `path`, going on from any checkpoints that the same job left there."""
    if folder.first_format(path) < folder.FORMAT:
        settings = _with_stored_members(settings, path)
    logger = build_logger(settings, path, sweep)
    mirror = RunMirror(logger) if logger else None
    task = build_task(settings, path, mirror, typed)
    if changes := changed_code(path, settings):
        print(f"Since this run began, {changes}. It goes on under the new code.", flush=True)
    with ExitStack() as stack:
        devices = stack.enter_context(locked(path, settings, task.inputs, task.runtime.device_name))
        if (path / folder.PROGRESS).exists():
            print(f"Resuming {path}", flush=True)
        if folder.first_format(path) < folder.FORMAT:
            print(EARLIER_RELEASE, flush=True)
        if len(devices) > 1:
            print(f"This run has been on {', then '.join(devices)}. {OTHER_DEVICE}", flush=True)
        if isinstance(task.data, RowsDataModule):
            stack.callback(task.data.close)
        if mirror:
            stack.enter_context(mirror.running(settings))
        with task.runtime.isolated(settings["seed"]):
            metrics = task.run(path) | task.runtime.describe() | {"devices": devices}
        run = folder.Run(path, settings, metrics)
        save_figures(run)
        folder.finish(path, run.metrics)
        if mirror:
            mirror.results(run)


def _with_stored_members(settings: Config, path: Path) -> Config:
    """Settle `wide=auto` as the run's checkpoint has it, since today's choice may be another."""
    stored = path / folder.PROGRESS / "ensemble.ckpt"
    if settings["model"].get("wide") != "auto" or not stored.exists():
        return settings
    wide = migrate_checkpoint(read_checkpoint(stored, "progress"))["hyper_parameters"]["wide"]
    return settings | {"model": settings["model"] | {"wide": wide}}


def check_inputs(settings: Config, path: Path, typed: Collection[str]) -> None:
    """Raise an error if the data behind a finished run has changed since it ran."""
    require_same_inputs(path, build_task(settings, typed=typed).inputs)
