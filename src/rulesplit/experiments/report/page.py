"""`rulesplit report`: one self-contained HTML page and two summaries, from run folders."""

import base64
import re
from pathlib import Path

from rulesplit.data.problems import PROBLEMS
from rulesplit.errors import RuleSplitError
from rulesplit.experiments.folder import FIGURES, Run, find_runs
from rulesplit.experiments.report import planes, summaries
from rulesplit.experiments.report.explanations import simplicity
from rulesplit.experiments.report.groups import group_runs
from rulesplit.experiments.report.latex import summary_tex
from rulesplit.experiments.report.sweep_plots import sweep_figures
from rulesplit.experiments.sweeps import Missing, missing_jobs
from rulesplit.files import printable, write_atomically
from rulesplit.pages.panels import png, save
from rulesplit.pages.templates import REPORT, render

CAPTIONS = {
    "disagreements": "Images on which the members are surest of different classes.",
    "reading": "Test digits in both colours. Below each are a network's probability that it is 5 "
    "or more, and its gradient in the digit's own channel: more ink raises it on red pixels.",
    "data": "Training rows (red is class 1) lie where all rules agree. Lines are the true "
    "boundaries; where a plane has two, f1 is black and f2 green.",
    "log_odds": "Each network's log-odds over the whole domain, with its accuracy on each rule.",
    "projections": "Mean probability over each rule's two columns, with the other columns drawn "
    "uniformly. A member that learned one rule is flat on the other planes.",
    "information": "Local mutual information between members (Equation 1), as a mean over pairs. "
    "It is near zero where their gradients are orthogonal.",
    "traversals": "Each active latent, swept from its 1st to its 99th percentile with the others "
    "held, and decoded.",
    "slack": "Each pixel's share of the squared input gradient, as a mean over test images. Dots "
    "mark slack pixels, which never vary in training.",
    "accuracy": "Each network's accuracy on the confounded training rows, and on held-out images "
    "labelled by one factor.",
    "walks": "From one image, 80 steps of 0.05 along each network's normalised gradient over the "
    "active latents, decoded every ten. A member that learned one rule changes one factor.",
    "arrows": "Growing Spheres counterfactuals of a few test points, with class 1 in red.",
    "changes": "Growing Spheres counterfactuals of a few test rows. White columns are unchanged.",
    "decoded": "A few test images, and each network's counterfactual in the latent space, decoded. "
    "A black tile means that none was found.",
    "fidelity": "Accuracy of a linear surrogate against each network, in balls around test rows. "
    "Dotted lines are the best constant guess.",
    "reconstructions": "Sprites, and the decodings of their posterior means.",
    "factors": "Mutual information of each latent with each true factor, as a share of the "
    "factor's entropy. MIG is the mean gap between the two largest values of a row.",
    "vae_curves": "Training of the VAE.",
    "curves": "Training of the ensemble. The accuracies on true rules are logged, never used.",
}
NOTES = {
    "dsprites": ["Each rule asks whether one factor of a sprite is above its median."],
    "vae": [
        "reconstruction and kl are in nats an image.",
        "mig is the mutual information gap, from 0 (entangled) to 1.",
    ],
    "slack_pixels": [
        "slack_share is the share of the squared gradient on pixels that never vary.",
        "cos2 is over all pixels; cos2_by_spread weights each by its standard deviation.",
    ],
}
SOURCES = {
    "rendered": "dSprites, rendered from its geometry",
    "official": "the official dSprites file",
    "file": "a file in the layout of dSprites, without the official checksum",
}
# Keyed by the figure and by whether the run lacks the 8D projections.
PAPER_NUMBERS = {
    ("data", True): 2,
    ("log_odds", True): 3,
    ("data", False): 4,
    ("projections", False): 5,
    ("traversals", True): 6,
    ("slack", True): 7,
    ("accuracy", True): 8,
    ("walks", True): 9,
}


def write_report(root: Path) -> str:
    """Write report.html and the summaries into `root`. Return the tables and the path as text."""
    runs, unfinished = find_runs(root)
    missing = list(missing_jobs(root))
    in_sweeps = {job.folder for job in missing}
    missing += [
        Missing(str(folder.relative_to(root)), "not finished")
        for folder in unfinished
        if folder not in in_sweeps
    ]
    left_out = "\n  ".join(["Left out:", *(f"{job.name}: {job.reason}" for job in missing)])
    if not runs:
        raise RuleSplitError(f"no finished run in {root}" + (f". {left_out}" if missing else ""))
    groups = group_runs(runs)
    synthetic = any(run.task == "synthetic" for run in runs)
    overview = summaries.overview(groups)
    page = render(
        "experiments/report/report.html",
        groups=groups,
        missing=missing,
        overview=overview,
        sweeps=[
            (title, _data_uri(save(figure, root / FIGURES, _file_name(title))))
            for title, figure in sweep_figures(groups)
        ],
        table=summaries.group_table,
        independence=_data_uri(png(planes.independence())) if synthetic else None,
        published=summaries.published_text,
        remarks=summaries.remarks,
        warnings=summaries.warnings,
        marked=summaries.marked,
        group_label=summaries.group_label,
        label=summaries.label,
        model_order=summaries.model_order,
        notes=_notes,
        figures_of=_figures,
        heat=_heat,
        simplicity=simplicity,
    )
    write_atomically(root / "summary.csv", summaries.summary_csv(groups))
    write_atomically(root / "summary.tex", summary_tex(groups))
    write_atomically(root / REPORT, page)

    alone = len(runs) == 1 and runs[0].has_members
    blocks = [summaries.run_text(runs[0])] if alone else list(map(summaries.group_text, groups))
    if overview:
        blocks.append(summaries.aligned(overview))
    if missing:
        blocks.append(left_out)
    return printable("\n\n".join([*blocks, f"Report: {root / REPORT}"]))


def _notes(run: Run) -> list[str]:
    """What the columns of a run's table mean, and where its data came from."""
    if run.task == "synthetic":
        problem = PROBLEMS[run.config["data"]["problem"]]
        return [f"f{i} = {rule.formula}" for i, rule in enumerate(problem.rules, start=1)]
    notes = list(NOTES.get(run.task, []))
    if encoder := run.metrics.get("encoder"):
        notes.append(f"Encoder: {encoder['name']}.")
    if run.metrics.get("classes") == []:
        notes.append("The target is a number, so each score is R².")
    if source := run.metrics.get("source", {}).get("kind"):
        notes.append(f"Images: {SOURCES.get(source, source)}.")
    return notes


def _figures(run: Run) -> list[dict[str, str]]:
    """The images in a run's folder, with captions."""
    paths = {name: run.folder / FIGURES / f"{name}.png" for name in CAPTIONS}
    flat = not paths["projections"].exists()
    shown = []
    for name, path in paths.items():
        if path.exists():
            number = PAPER_NUMBERS.get((name, flat))
            lead = f"Figure {number}." if number else ""
            uri = _data_uri(path.read_bytes())
            shown.append({"name": name, "lead": lead, "caption": CAPTIONS[name], "uri": uri})
    return shown


def _file_name(title: str) -> str:
    return "sweep_" + re.sub(r"\W+", "_", title.replace("recipe=", ""))


def _data_uri(image: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(image).decode()}"


def _heat(accuracy: float) -> str:
    """A cell's style: white at chance, and deep blue at 1."""
    strength = max(0.0, 2 * accuracy - 1)
    ink = "#fff" if strength > 0.72 else "#111"
    return f"background: rgba(8, 69, 148, {strength**1.5:.3f}); color: {ink}"
