"""`rulesplit train`: one Hydra job, from its config to a finished run folder."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import hydra
from hydra.conf import HydraConf
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from rulesplit.errors import RuleSplitError

SYNTAX = """write settings as key=value, and odd characters in two sets of quotes: 'key="a (b)"'"""


def train(arguments: list[str]) -> None:
    """Hand the arguments to Hydra, and raise its complaints as our own errors."""
    # Hydra would read --experiment as short for --experimental-rerun, which loads a pickle.
    if any(word.startswith("--e") for word in arguments):
        raise RuleSplitError("write experiment=NAME, without dashes")
    # Its parser also rejects -m between overrides, so that goes first.
    sys.argv[1:] = sorted(arguments, key=lambda word: word not in ("-m", "--multirun"))
    os.environ["HYDRA_FULL_ERROR"] = "1"  # raise an error, where Hydra would print it and exit
    try:
        _job()
    except OverrideParseException as error:
        raise RuleSplitError(f"cannot read {error.override!r}; {SYNTAX}") from None
    except (HydraException, OmegaConfBaseException) as error:
        raise RuleSplitError(str(error).split("Config search path")[0].strip()) from None


@hydra.main(version_base="1.3", config_path="pkg://rulesplit.conf", config_name="config")
def _job(config: DictConfig) -> None:
    job = HydraConfig.get()
    try:
        _run(config, job)
    except Exception as error:
        with suppress(OSError):
            Path(job.runtime.output_dir).rmdir()  # it is empty if the settings were refused
        if job.mode == RunMode.MULTIRUN:
            # A sweep goes on, and at its end Hydra raises only the first failure.
            print(f"job {job.job.num} failed: {error}", file=sys.stderr)
        raise


def _run(config: DictConfig, job: HydraConf) -> None:
    if job.runtime.choices["experiment"] is None:
        raise RuleSplitError("give experiment=NAME; `rulesplit train --help` lists the names")
    if job.mode == RunMode.MULTIRUN and any("hydra.run.dir=" in o for o in job.overrides.hydra):
        raise RuleSplitError("a sweep takes hydra.sweep.dir, not hydra.run.dir")

    # These load torch, which --help and --cfg can do without.
    from rulesplit.cli.build import build_experiment, resolve
    from rulesplit.experiments import folder
    from rulesplit.report.figures import save_figures
    from rulesplit.report.page import write_report

    path, settings = Path(job.runtime.output_dir), resolve(config)
    experiment = build_experiment(settings)
    with folder.claim(path, settings):
        print(*job.overrides.task, flush=True)
        metrics = experiment.run(path)
        save_figures(folder.Run(path, settings, metrics))
        folder.finish(path, metrics)
    print(write_report(path), flush=True)
