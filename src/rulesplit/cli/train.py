"""`rulesplit train`: hand the arguments to Hydra, and keep account of each job that it runs."""

import operator
import os
import sys
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.conf import HydraConf
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from submitit.core.utils import FailedSubmissionError, UncompletedJobError

from rulesplit.cli.signals import exit_on_sigterm
from rulesplit.errors import RuleSplitError

SYNTAX = """write settings as key=value, and odd characters in two sets of quotes: 'key="a (b)"'"""


def train(arguments: list[str]) -> None:
    """Run a job or a sweep, and raise Hydra's and the launchers' complaints as our own errors."""
    # Hydra would read --experiment as short for --experimental-rerun, which loads a pickle.
    if any(word.startswith("--e") for word in arguments):
        raise RuleSplitError("write experiment=NAME, without dashes")
    # Its parser also rejects -m between overrides, so that goes first.
    sys.argv[1:] = sorted(arguments, key=lambda word: word not in ("-m", "--multirun"))
    os.environ["HYDRA_FULL_ERROR"] = "1"  # raise an error, where Hydra would print it and exit
    OmegaConf.register_new_resolver("add", operator.add, replace=True)
    OmegaConf.register_new_resolver("per_experiment", _per_experiment, replace=True)
    try:
        with exit_on_sigterm():
            _job()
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


def _per_experiment(default: Any, tuned: dict[str, Any], *, _root_: DictConfig) -> Any:
    """`${per_experiment:1,{toy8d:3}}` is 3 for that experiment, and 1 for any other."""
    value = tuned.get(_root_.name, default)
    return OmegaConf.create(value) if isinstance(value, list) else value


@hydra.main(version_base="1.3", config_path="pkg://rulesplit.conf", config_name="config")
def _job(config: DictConfig) -> None:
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
    except Exception as error:
        with suppress(OSError):
            path.rmdir()  # it is empty if the settings were refused
        note(str(error) or repr(error))
        if sweep:
            # A sweep goes on, and at its end Hydra raises only the first failure.
            print(f"job {job.job.num} failed: {error}", file=sys.stderr)
        raise


def _run(config: DictConfig, job: HydraConf, path: Path, sweep: Path | None) -> None:
    from rulesplit.experiments.claims import is_finished
    from rulesplit.experiments.folder import INPUTS
    from rulesplit.report.page import write_report
    from rulesplit.report.templates import REPORT

    if job.runtime.choices["experiment"] is None:
        raise RuleSplitError("give experiment=NAME; `rulesplit train --help` lists the names")
    if (job.runtime.choices["model"] == "beta_vae") != (config.task == "vae"):
        raise RuleSplitError(
            f"experiment={config.name} cannot use model={job.runtime.choices['model']}"
        )
    folders = {override.partition("=")[0] for override in job.overrides.hydra}
    if not sweep and "hydra.sweep.dir" in folders and "hydra.run.dir" not in folders:
        raise RuleSplitError("a single run takes hydra.run.dir; a sweep needs sweep=NAME or -m")
    resolved = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    settings = cast(dict[str, Any], resolved)
    print(*job.overrides.task, flush=True)
    finished = is_finished(path, settings)
    if not finished or (path / INPUTS).exists():
        from rulesplit.cli import job as with_torch

        if finished:
            with_torch.check_inputs(settings, path)
        else:
            with_torch.run_job(settings, path, sweep)
    if finished and (path / REPORT).exists():
        print(f"Skipped, as it has finished. Report: {path / REPORT}", flush=True)
        return
    print(write_report(path), flush=True)
