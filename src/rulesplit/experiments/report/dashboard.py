"""The W&B dashboard of per-function accuracy. It needs the `dashboard` extra."""

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from rulesplit.data.problems import rule_names
from rulesplit.data.sprites import RULES
from rulesplit.experiments.wandb_logger import STEP


def dashboard(entity: str, project: str) -> workspaces.Workspace:
    """The saved view. Nothing is sent until its `save` is called."""

    def curves(*keys: str) -> list[panels.LinePlot]:
        return [panels.LinePlot(title=key, x=STEP, y=[key]) for key in keys]

    def bars(title: str, *keys: str) -> panels.BarPlot:
        return panels.BarPlot(title=title, metrics=[f"final/{key}" for key in keys])

    def rules(names: list[str] | tuple[str, ...]) -> list[panels.LinePlot | panels.BarPlot]:
        return [
            *curves(*(f"recovery/{rule}" for rule in names)),
            bars("Matched members", *(f"recovery/{rule}" for rule in names)),
            bars("Normal model", *(f"normal/{rule}" for rule in names)),
        ]

    figures = "log_odds", "projections", "walks", "traversals", "slack"
    sections = {
        "Overview": [bars("Worst rule", "worst_rule"), bars("CPU seconds", "train_cpu_seconds")],
        "Per-function accuracy: 2D and 8D": rules(rule_names(4)),
        "Per-function accuracy: dSprites": rules(RULES),
        "Per-function accuracy: any data": [
            panels.LinePlot(title="Each rule's member", x=STEP, metric_regex="^recovery/")
        ],
        "Training": curves("train/loss", "train/cross_entropy", "train/cos2", "train/lam"),
        "VAE": [
            *curves("vae/train/reconstruction", "vae/train/kl", "vae/train/capacity"),
            panels.MediaBrowser(media_keys=["vae/reconstructions"]),
        ],
        "Figures": [panels.MediaBrowser(media_keys=[f"figures/{name}"]) for name in figures],
    }
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name="rulesplit",
        sections=[
            workspaces.Section(name, shown, is_open=True) for name, shown in sections.items()
        ],
    )
