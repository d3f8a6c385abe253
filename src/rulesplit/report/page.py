"""`rulesplit report`: one self-contained HTML page, and summary.csv, from run folders."""

import base64
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from rulesplit.data.problems import PROBLEMS
from rulesplit.errors import RuleSplitError
from rulesplit.experiments.folder import FIGURES, Run, find_runs
from rulesplit.files import write_atomically
from rulesplit.report import figures, tables

CAPTIONS = {
    "data": "Training rows (red is class 1) lie where all rules agree. Lines are the true "
    "boundaries; where a plane has two, f1 is black and f2 green.",
    "log_odds": "Each network's log-odds over the whole domain, with its accuracy on each rule.",
    "projections": "Mean probability over each rule's two columns, with the other columns drawn "
    "uniformly. A member that learned one rule is flat on the other planes.",
    "information": "Local mutual information between members (Equation 1), as a mean over pairs. "
    "It is near zero where their gradients are orthogonal.",
    "curves": "Training of the ensemble. The accuracies on true rules are logged, never used.",
}
# Keyed by the figure and by whether the problem is two-dimensional.
PAPER_NUMBERS = {
    ("data", True): 2,
    ("log_odds", True): 3,
    ("data", False): 4,
    ("projections", False): 5,
}


def write_report(root: Path) -> str:
    """Write report.html and summary.csv into `root`. Return the tables and the path as text."""
    runs, unfinished = find_runs(root)
    if not runs:
        detail = f": {len(unfinished)} started but did not finish" if unfinished else ""
        raise RuleSplitError(f"no finished run in {root}{detail}")
    groups = tables.group_runs(runs)
    templates = Environment(
        loader=PackageLoader("rulesplit.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    skipped = [str(folder.relative_to(root)) for folder in unfinished]
    page = templates.get_template("report.html").render(
        groups=groups,
        unfinished=skipped,
        independence=_data_uri(figures.png(figures.independence())),
        label=tables.label,
        model_order=tables.model_order,
        formulas=_formulas,
        figures_of=_figures,
        heat=_heat,
    )
    write_atomically(root / "summary.csv", tables.summary_csv(groups))
    write_atomically(root / "report.html", page)

    blocks = [tables.run_text(runs[0])] if len(runs) == 1 else list(map(tables.group_text, groups))
    if skipped:
        blocks.append(f"Not finished, and left out: {', '.join(skipped)}")
    return "\n\n".join([*blocks, f"Report: {root / 'report.html'}"])


def _formulas(run: Run) -> list[str]:
    problem = PROBLEMS.get(run.config["data"].get("problem"))
    return [rule.formula for rule in problem.rules] if problem else []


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


def _data_uri(image: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(image).decode()}"


def _heat(accuracy: float) -> str:
    """A cell's style: white at chance, and deep blue at 1."""
    strength = max(0.0, 2 * accuracy - 1)
    ink = "#fff" if strength > 0.72 else "#111"
    return f"background: rgba(8, 69, 148, {strength**1.5:.3f}); color: {ink}"
