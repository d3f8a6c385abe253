"""One job, from its settings to a finished run folder."""

from contextlib import ExitStack
from pathlib import Path

from rulesplit.cli.build import Settings, build_experiment, build_tracker
from rulesplit.experiments import folder
from rulesplit.experiments.claims import claim, require_same_inputs
from rulesplit.report.figures import save_figures


def run_job(settings: Settings, path: Path, sweep: Path | None) -> None:
    """Train in `path`, going on from any checkpoints that the same job left there."""
    tracker = build_tracker(settings)
    experiment = build_experiment(settings, path, tracker)
    with claim(path, settings, experiment.inputs), ExitStack() as stack:
        if (path / folder.PROGRESS).exists():
            print(f"Resuming {path}", flush=True)
        if tracker:
            stack.enter_context(tracker.running(path, settings, sweep))
        run = folder.Run(path, settings, experiment.run(path))
        save_figures(run)
        if tracker:
            tracker.results(run)
        folder.finish(path, run.metrics)


def check_inputs(settings: Settings, path: Path) -> None:
    """Refuse to pass off a finished run as this job's, if the files behind it have changed."""
    require_same_inputs(path, build_experiment(settings).inputs)
