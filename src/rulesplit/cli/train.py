"""`rulesplit train`: one Hydra job, from its config to a finished run folder."""

import sys
from contextlib import suppress
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import CompactHydraException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from rulesplit.errors import RuleSplitError


@hydra.main(version_base="1.3", config_path="pkg://rulesplit.conf", config_name="config")
def train(config: DictConfig) -> None:
    job = HydraConfig.get()
    path = Path(job.runtime.output_dir)
    try:
        if job.runtime.choices["experiment"] is None:
            raise RuleSplitError("give experiment=NAME; `rulesplit train --help` lists the names")
        _run(config, path)
    except (RuleSplitError, OmegaConfBaseException, OSError) as error:
        with suppress(OSError):
            path.rmdir()  # Hydra made it; it is empty if the settings were refused
        if job.mode == RunMode.MULTIRUN:
            # A sweep goes on, and at its end Hydra names only the first failure.
            print(f"job {job.job.num} failed: {error}", file=sys.stderr)
        raise CompactHydraException(f"error: {error}") from None


def _run(config: DictConfig, path: Path) -> None:
    # These load torch, which --help and --cfg can do without.
    from rulesplit.cli.build import build_experiment, resolve
    from rulesplit.experiments import folder
    from rulesplit.report.figures import save_figures
    from rulesplit.report.page import write_report

    settings = resolve(config)
    experiment = build_experiment(settings)
    print(f"{settings['name']}, recipe={settings['recipe_name']}, seed={settings['seed']}")
    with folder.claim(path, settings):
        metrics = experiment.run(path)
        save_figures(folder.Run(path, settings, metrics))
        folder.finish(path, metrics)
    print(write_report(path), flush=True)
