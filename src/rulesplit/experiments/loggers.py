"""Sending a run to the user's Lightning logger. docs/wandb.md lists the keys."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger, WandbLogger

from rulesplit.experiments.folder import FIGURES, Run
from rulesplit.experiments.scoring import Accuracy, match_members
from rulesplit.experiments.settings import flatten
from rulesplit.training.history import LoggedRow


class RunMirror:
    """Sends every stage of a run to one logger, with images and tables if it supports them."""

    def __init__(self, logger: Logger) -> None:
        self.logger = logger
        self._ends: dict[str, dict[int, int]] = {}  # each attempt's last step on the x axis

    @contextmanager
    def running(self, config: dict[str, Any]) -> Iterator[None]:
        status = "failed"
        self.logger.log_hyperparams(dict(flatten(config)))
        try:
            yield
            status = "success"
        finally:
            self.logger.finalize(status)
            if isinstance(self.logger, WandbLogger):  # or the next job would write into this run
                self.logger.experiment.finish()

    def row(self, stage: str, row: LoggedRow) -> None:
        values = {key: value for key, value in row.items() if key != "step"}
        accuracy: Accuracy = {}
        for key, value in values.items():
            if key.startswith("rule_accuracy/"):
                _, member, rule = key.split("/", 2)
                accuracy.setdefault(member, {})[rule] = value
        if accuracy and stage != "normal":
            # Which member learns which rule changes with the seed. These keys do not.
            matched = match_members(accuracy).items()
            values |= {f"recovery/{rule}": accuracy[m][rule] for rule, m in matched if m}
        prefix, step = self._place(stage, int(row["step"]))
        self.logger.log_metrics({prefix + key: value for key, value in values.items()}, step)
        self.logger.save()

    def image(self, stage: str, key: str, step: int, path: Path) -> None:
        prefix, step = self._place(stage, step)
        if hasattr(self.logger, "log_image"):
            self.logger.log_image(prefix + key, [str(path)], step)

    def results(self, run: Run) -> None:
        """Send the summary, the figures and the final table."""
        metrics = run.metrics
        table = metrics.get("measures") or metrics["accuracy"]
        final = {f"{model}/{k}": value for model, row in table.items() for k, value in row.items()}
        summary = "recovery", "worst_rule", "worst_group", "selection_score", "train_cpu_seconds"
        final |= flatten({key: metrics.get(key) for key in summary}, separator="/")
        self.logger.log_metrics({f"final/{k}": v for k, v in final.items() if v is not None})
        if hasattr(self.logger, "log_image"):
            for path in sorted((run.folder / FIGURES).glob("*.png")):
                self.logger.log_image(f"figures/{path.stem}", [str(path)])
        if hasattr(self.logger, "log_table"):
            rows = [[model, *row.values()] for model, row in table.items()]
            self.logger.log_table("results", ["model", *next(iter(table.values()))], rows)

    def _place(self, stage: str, step: int) -> tuple[str, int]:
        """The key prefix and step for a stage. A restart continues the first attempt's curves."""
        name, _, attempt = stage.partition("_attempt_")
        ends, number = self._ends.setdefault(name, {}), int(attempt or 1)
        ends[number] = ends.get(number - 1, 0) + step + 1
        return "" if name == "ensemble" else f"{name}/", ends[number]
