"""`rulesplit train`: hand the arguments to Hydra, and keep account of each job that it runs."""

import gc
import operator
import os
import re
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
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

PAPER_MODELS = "local_independence", "beta_vae"
SYNTAX = """write settings as key=value, and odd characters in two sets of quotes: 'key="a (b)"'"""


def train(arguments: list[str]) -> None:
    """Run a job or a sweep, and raise Hydra's and the launchers' complaints as our own errors."""
    # Hydra would read --experiment as short for --experimental-rerun, which loads a pickle.
    if any(word.startswith("--e") for word in arguments):
        raise RuleSplitError("write experiment=NAME, without dashes")
    # Its parser also rejects -m between overrides, so that goes first.
    sys.argv[1:] = sorted(arguments, key=lambda word: word not in ("-m", "--multirun"))
    # Unknown settings are refused later, so +a.b= may as well replace a value that is there.
    sys.argv[1:] = [re.sub(r"^\+(?=\w+\.[\w.]+=)", "++", word) for word in sys.argv[1:]]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # raise an error, where Hydra would print it and exit
    OmegaConf.register_new_resolver("add", operator.add, replace=True)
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


@contextmanager
def _importing() -> Iterator[None]:
    """Spare the garbage collector torch's million objects, which saves seconds."""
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
    from rulesplit.runs.returns import returned
    from rulesplit.runs.sweeps import note_job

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
    except Exception as error:
        with suppress(OSError):
            path.rmdir()  # it is empty if the settings were refused
        note(str(error) or repr(error))
        if sweep:
            # A sweep goes on, and at its end Hydra raises only the first failure.
            print(f"job {job.job.num} failed: {error}", file=sys.stderr)
        raise


def _run(config: DictConfig, job: HydraConf, path: Path, sweep: Path | None) -> None:
    from rulesplit.report.page import write_report
    from rulesplit.report.templates import REPORT
    from rulesplit.runs.folder import CONFIG, INPUTS, is_run, read_yaml
    from rulesplit.runs.format1 import as_begun
    from rulesplit.runs.lock import is_finished
    from rulesplit.runs.returns import require_known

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
    if str(Path.cwd()) not in sys.path:  # for a _target_ in the user's own files
        sys.path.append(str(Path.cwd()))
    print(*job.overrides.task, flush=True)
    first = min(sweep.glob(f"*/{CONFIG}"), default=path / CONFIG) if sweep else path / CONFIG
    if is_run(first.parent) and first.exists():
        settings = as_begun(settings, read_yaml(first), typed)
    finished = is_finished(path, settings)
    if not finished or (path / INPUTS).exists():
        with _importing():
            from rulesplit.cli import job as with_torch

        if finished:
            with_torch.check_inputs(settings, path, typed)
        else:
            with_torch.run_job(settings, path, sweep, typed)
    if finished and (path / REPORT).exists():
        print(f"Skipped, as it has finished. Report: {path / REPORT}", flush=True)
        return
    print(write_report(path), flush=True)
