"""Which figures each kind of run gets."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from rulesplit.experiments.folder import FIGURES, MAPS, Run
from rulesplit.experiments.report import curves, explanations, images, planes
from rulesplit.pages.panels import Maps, save


def save_figures(run: Run) -> None:
    """Draw a run's figures into its folder."""
    with np.load(run.folder / MAPS, allow_pickle=False) as stored:
        maps = dict(stored)
    for name, figure in _figures(run, maps):
        save(figure, run.folder / FIGURES, name)


def _figures(run: Run, maps: Maps) -> Iterator[tuple[str, Figure]]:
    if "shown" in maps:
        yield "disagreements", images.disagreements(maps)
    if "traversals" in maps:
        yield "traversals", images.traversals(maps)
    if run.task == "synthetic":
        yield from planes.figures(run, maps)
    elif run.task == "dsprites":
        yield "accuracy", images.accuracy(run)
        yield "walks", images.walks(run, maps)
    elif run.task == "vae":
        yield "reconstructions", images.reconstructions(maps)
        yield "factors", images.factors(run)
        if history := curves.read_history(run, "vae"):
            yield "vae_curves", curves.vae(run, history)
    elif run.task == "colours":
        yield "reading", images.reading(run, maps)
    elif run.task == "slack_pixels":
        yield "slack", images.slack(run, maps)
    if "counterfactuals" in maps:
        yield from explanations.figures(run, maps)
    if run.has_members and (history := curves.read_history(run, run.metrics["chosen"])):
        yield "curves", curves.ensemble(run, history)
