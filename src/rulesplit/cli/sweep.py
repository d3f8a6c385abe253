"""The Hydra callback that records a sweep's jobs before any of them starts."""

import shutil
import sys
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from rulesplit.errors import RuleSplitError
from rulesplit.runs.sweeps import plan


class RecordPlan(Callback):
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
