"""`rulesplit train` and `evaluate`: the Hydra app, which keeps account of each job that it runs."""

import gc
import multiprocessing
import os
import re
import shutil
import signal
import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, cast

import hydra
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.conf import HydraConf
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, OverrideParseException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from submitit.core.utils import FailedSubmissionError, UncompletedJobError

from rulesplit.errors import RuleSplitError
from rulesplit.experiments.machines import on_a_free_card, requeue_if_preempted
from rulesplit.experiments.own_code import allow_own_imports
from rulesplit.experiments.sweeps import plan
from rulesplit.files import printable

PAPER_MODELS = "local_independence", "beta_vae"
SYNTAX = """write settings as key=value, and odd characters in two sets of quotes: 'key="a (b)"'"""


def train(arguments: list[str]) -> None:
    """Run a job or a sweep."""
    # Hydra would read --experiment as short for --experimental-rerun, which loads a pickle.
    if any(word.startswith("--e") for word in arguments):
        raise RuleSplitError("write experiment=NAME, without dashes")
    # Its parser also rejects an option between overrides, so these go first.
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("--config-dir")
    options, others = parser.parse_known_args(arguments)
    folder = [f"--config-dir={options.config_dir}"] if options.config_dir else []
    # Hydra reads a sweep's mode from its config, and hides any error in that behind another.
    named_sweep = any(re.match(r"sweep=(?!null$)", word) for word in others)
    multirun = ["-m"] if options.multirun or named_sweep else []
    sys.argv[1:] = [*multirun, *folder, *_replacing(others)]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # raise an error, where Hydra would print it and exit
    OmegaConf.register_new_resolver("past_members", lambda n, more: (n or 2) + more, replace=True)
    with _short_errors(), exit_on_sigterm():
        _job()


def evaluate(place: Path, overrides: list[str]) -> None:
    """Score a finished run, and print the result."""
    with _importing():
        from rulesplit.experiments.rescoring import rescore
    with _short_errors():
        print(printable(rescore(place, _replacing(overrides))))


def _replacing(overrides: list[str]) -> list[str]:
    """Unknown settings are refused later, so +a.b= may as well replace a value that is there."""
    return [re.sub(r"^\+(?=\w+\.[\w.]+=)", "++", word) for word in overrides]


@contextmanager
def _short_errors() -> Iterator[None]:
    """Turn the errors of Hydra and of its launchers into `RuleSplitError`."""
    try:
        yield
    except OverrideParseException as error:
        raise RuleSplitError(f"cannot read {error.override!r}; {SYNTAX}") from None
    except (HydraException, OmegaConfBaseException) as error:
        message = str(error).split("Config search path")[0].strip()
        raise RuleSplitError(message.replace("\n\t", " ")) from None  # options on one line
    except FailedSubmissionError as error:
        raise RuleSplitError(f"the jobs could not be submitted: {error}") from None
    except (UncompletedJobError, BrokenExecutor):
        raise RuleSplitError(
            "a job was killed, perhaps for lack of memory or time; `rulesplit report` names it, "
            "and the same command with the same hydra.sweep.dir goes on"
        ) from None


@contextmanager
def _importing() -> Iterator[None]:
    """Pause garbage collection while torch is imported and freeze its objects, to save time."""
    first = "torch" not in sys.modules
    gc.disable()
    try:
        yield
    finally:
        if first:
            gc.freeze()
        gc.enable()


@hydra.main(version_base="1.3", config_path="pkg://rulesplit.conf", config_name="config")
def _job(config: DictConfig) -> float | None:
    """Run one job, and return the number that a sweeper optimises."""
    from rulesplit.experiments.folder import returned
    from rulesplit.experiments.sweeps import note_job

    job = HydraConfig.get()
    path = Path(job.runtime.output_dir)
    sweep = Path(job.sweep.dir).absolute() if job.mode == RunMode.MULTIRUN else None

    def note(error: str | None = None) -> None:
        if sweep:
            with suppress(OSError):  # a full disk must not hide the job's own error
                note_job(sweep, job.job.num, job.sweep.subdir, error)

    try:
        note()
        with exit_on_sigterm():
            _run(config, job, path, sweep)
        note()
        return returned(path, config.returns)
    except SystemExit:
        requeue_if_preempted()
        raise
    except Exception as error:
        with suppress(OSError):
            path.rmdir()  # it is empty if the settings were refused
        note(str(error) or repr(error))
        if sweep:
            # A sweep goes on, and at its end Hydra raises only the first failure.
            print(printable(f"job {job.job.num} failed: {error}"), file=sys.stderr)
        raise


def _run(config: DictConfig, job: HydraConf, path: Path, sweep: Path | None) -> None:
    from rulesplit.experiments.folder import INPUTS, require_known
    from rulesplit.experiments.lock import is_finished, settings_for
    from rulesplit.experiments.report.page import write_report
    from rulesplit.pages.templates import REPORT

    if job.runtime.choices["experiment"] is None:
        raise RuleSplitError("give experiment=NAME; `rulesplit train --help` lists the names")
    if (job.runtime.choices["model"] == "beta_vae") != (config.task == "vae"):
        raise RuleSplitError(
            f"experiment={config.name} cannot use model={job.runtime.choices['model']}"
        )
    if config.recipe_name == "paper" and job.runtime.choices["model"] not in PAPER_MODELS:
        raise RuleSplitError(f"model={job.runtime.choices['model']} has recipe=fast only")
    folders = {override.partition("=")[0] for override in job.overrides.hydra}
    if not sweep and "hydra.sweep.dir" in folders and "hydra.run.dir" not in folders:
        raise RuleSplitError("a single run takes hydra.run.dir; a sweep needs sweep=NAME or -m")
    resolved = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    settings = cast(dict[str, Any], resolved)
    require_known(settings["returns"])
    typed = {override.partition("=")[0].lstrip("+") for override in job.overrides.task}
    allow_own_imports()
    print(*job.overrides.task, flush=True)
    settings = settings_for(path, settings, typed)
    finished = is_finished(path, settings)
    if not finished or (path / INPUTS).exists():
        with _importing():
            from rulesplit.experiments import job as with_torch

        side_by_side = job.launcher._target_.endswith(".JoblibLauncher")
        on_gpus = side_by_side and settings["trainer"].get("accelerator") != "cpu"
        with on_a_free_card(sweep) if sweep and on_gpus else nullcontext():
            if finished:
                with_torch.check_inputs(settings, path, typed)
            else:
                with_torch.run_job(settings, path, sweep, typed)
    if finished and (path / REPORT).exists():
        print(f"Skipped, as it has finished. Report: {path / REPORT}", flush=True)
        return
    print(write_report(path), flush=True)


GRACE = 5  # seconds for joblib's workers to save, before joblib kills them


@contextmanager
def exit_on_sigterm() -> Iterator[None]:
    """Turn SIGTERM into SystemExit, so that a job can save, close its logger and end with 143.

    A handler that a launcher has set is kept.
    """
    before = signal.getsignal(signal.SIGTERM)
    if callable(before):
        yield
        return
    signal.signal(signal.SIGTERM, _exit)
    try:
        yield
    finally:
        # If an idle worker died, joblib would kill the busy ones before they had saved.
        idle_worker = multiprocessing.parent_process() is not None
        signal.signal(signal.SIGTERM, signal.SIG_IGN if idle_worker else before)


def _exit(number: int, frame: object) -> None:
    if workers := multiprocessing.active_children():
        for worker in workers:
            worker.terminate()
        time.sleep(GRACE)
    sys.exit(128 + number)


class RecordPlan(Callback):
    """The Hydra callback that records a sweep's jobs before any of them starts."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        # Hydra would turn an exception here into a warning, and run the sweep all the same.
        try:
            _record(config.hydra)
        except (RuleSplitError, OSError, HydraException, OmegaConfBaseException) as error:
            sys.exit(f"error: {str(error).splitlines()[0]}")


def _record(hydra: DictConfig) -> None:
    if any("hydra.run.dir=" in override for override in hydra.overrides.hydra):
        raise RuleSplitError("a sweep takes hydra.sweep.dir, not hydra.run.dir")
    if hydra.launcher._target_.endswith(".SlurmLauncher") and not shutil.which("srun"):
        raise RuleSplitError("srun was not found: submit from a login node of a SLURM cluster")
    if not hydra.sweeper._target_.endswith(".BasicSweeper"):
        return  # others choose their jobs as they go
    named = [f"{key}={values}" for key, values in (hydra.sweeper.params or {}).items()]
    overrides = OverridesParser.create().parse_overrides([*named, *hydra.overrides.task])
    [jobs] = BasicSweeper.split_arguments(overrides, max_batch_size=None)
    planned = [dict(override.split("=", 1) for override in job) for job in jobs]
    for job in planned:
        job.pop("launcher", None)  # a sweep may go on somewhere else
    plan(Path(hydra.sweep.dir), planned)
    print(f"{len(jobs)} jobs in {hydra.sweep.dir}", flush=True)
