"""Results as text: tables for a terminal, and summary.csv."""

import csv
import io
from typing import Any

from rulesplit.experiments.folder import Run
from rulesplit.experiments.report.groups import Group, OverSeeds
from rulesplit.files import inert

LABELS = {
    "diverse": "Matched members",
    "normal": "Normal model",
    "ensemble": "Ensemble mean",
    "svm": "SVM",
    "vae": "VAE",
}


def label(model: str) -> str:
    """A model's key as a heading."""
    return LABELS.get(model, model.replace("_", " ").capitalize())


def group_label(group: Group, model: str) -> str:
    """A model's heading in a group's table, where `diverse` stands for the group's result."""
    return label("ensemble" if model == "diverse" and group.runs[0].has_one_label else model)


def model_order(run: Run) -> list[str]:
    """The normal model, then members in the order of their rules, then everything else."""
    return _in_order(run.metrics)


def _in_order(scores: dict[str, Any]) -> list[str]:
    matched = [member for member in scores["matched"].values() if member]
    return list(dict.fromkeys(["normal", *matched, *scores["accuracy"]]))


def published_text(value: float) -> str:
    """A published figure, with the two or three decimals that it was given."""
    return f"{value:.3f}".removesuffix("0")


def network_order(run: Run) -> dict[str, int]:
    """The networks in display order, each with its index in the maps."""
    stored = [name for name in run.metrics["accuracy"] if name.startswith(("normal", "member_"))]
    return {name: stored.index(name) for name in model_order(run) if name in stored}


def group_table(group: Group) -> dict[str, dict[str, OverSeeds | None]]:
    """Model -> column -> score: each rule and its worst group, or training accuracy if no rule."""
    worst = group.worst_groups()
    return {
        model: row | {f"{rule} (worst group)": s for rule, s in worst.get(model, {}).items()}
        or {"train": group.weakest(model)}
        for model, row in group.scores().items()
    }


def summary_csv(groups: list[Group]) -> str:
    """One line for each group, model and rule."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(
        "experiment recipe variant model rule runs mean std min max published cpu_seconds".split()  # noqa: SIM905
    )
    for group in groups:
        config = group.runs[0].config
        names = [inert(str(t)) for t in (config["name"], config["recipe_name"], group.variant)]
        for model, row in group_table(group).items():
            for rule, score in row.items():
                if score is None:
                    continue
                values = score.values
                seconds = group.cpu_seconds if model in ("diverse", "vae") else None
                numbers = score.mean, score.std, min(values), max(values), score.published, seconds
                rounded = [None if number is None else round(number, 5) for number in numbers]
                writer.writerow([*names, model, inert(rule), len(values), *rounded])
    return out.getvalue()


def run_text(run: Run) -> str:
    """One run's table, remarks and warnings, for a terminal."""
    return "\n".join([scores_text(run.metrics), *remarks(run.metrics), *warnings(run)])


def scores_text(scores: dict[str, Any]) -> str:
    """A model × rule table, in which a star marks each rule's member, and the worst groups."""
    fits = {name: scores[key] for name in ("train", "val") if (key := f"{name}_accuracy") in scores}
    widths = {rule: max(7, len(rule)) for rule in scores["recovery"]}
    heads = [f"{name:>{width}} " for name, width in dict.fromkeys(fits, 7).items()]
    heads += [f"{rule:>{width}} " for rule, width in widths.items()]
    lines = [" " * 20 + "".join(heads)]
    for model in _in_order(scores):
        cells = [f"{each[model]:7.3f} " if model in each else " " * 8 for each in fits.values()]
        cells += [
            f"{value:{widths[rule]}.3f}{'*' if scores['matched'][rule] == model else ' '}"
            for rule, value in scores["accuracy"][model].items()
        ]
        lines.append(f"{label(model):20}{''.join(cells)}")
    if scores["matched"]:
        lines.append(f"* {marked(scores)}")
    for rule, value in scores.get("worst_group", {}).items():
        normal = scores["worst_group_accuracy"]["normal"][rule]
        lines.append(f"Worst group on {rule}: {value or 0:.3f}; the normal model has {normal:.3f}")
    return "\n".join(line.rstrip() for line in lines)


def marked(scores: dict[str, Any]) -> str:
    """What the marked cells of a table are."""
    if "ensemble" in scores["accuracy"]:
        return "the members' mean, which is the result where there is one column of labels"
    return "the member matched to that rule"


def remarks(metrics: dict[str, Any]) -> list[str]:
    """Sentences on a run's AUC, its members, what parted them, and how far they disagree."""
    lines = []
    if (auc := metrics.get("auc", {})).get("ensemble") is not None:
        lines.append(f"AUC is {auc['ensemble']:.3f}; the normal model has {auc['normal']:.3f}.")
    if "members" in metrics:
        lines.append(f"The members are {metrics['members']}.")
    if metrics.get("stopped_at"):
        lines.append(f"A callback stopped their training early, at step {metrics['stopped_at']:,}.")
    if frozen := metrics.get("frozen", {}).get("recovery"):
        listed = ", ".join(f"{value or 0:.3f} on {rule}" for rule, value in frozen.items())
        lines.append(f"On frozen features, their heads had {listed}.")
    if metrics.get("box_weight") == 0:
        lines.append("They were parted on the unlabelled rows alone, with cos² off.")
    if (unmixing := round(metrics.get("unmixing", 1), 2)) < 1:
        lines.append(f"They were only {unmixing:.0%} unmixed, which suits rows without conflict.")
    if "mix_rate" in metrics:
        probes = "unlabelled rows" if metrics["unlabelled_rows"] else "inputs' box"
        lines.append(f"Members disagree on {metrics['mix_rate']:.1%} of the {probes}.")
    return lines


def warnings(run: Run) -> list[str]:
    """A sentence if members do not fit their labels."""
    if not (unfit := run.metrics.get("unfit_members")):
        return []
    scores = run.metrics["train_accuracy"]
    listed = ", ".join(f"{label(name).lower()} scores {scores[name]:.3f}" for name in unfit)
    return [
        f"Warning: members do not fit their labels. On the training rows {listed}, "
        f"the normal model {scores['normal']:.3f} and a constant guess "
        f"{run.metrics['guessing']:.3f}. A rule may be weak, the labels may be noisy, or training "
        "may have failed."
    ]


def group_text(group: Group) -> str:
    """A group's means and standard deviations, beside the published figures, for a terminal."""
    lines = [f"{group.title} (seeds {' '.join(str(run.config['seed']) for run in group.runs)})"]
    scores = group_table(group)
    table = {"": list(next(iter(scores.values())))}
    table |= {model: list(map(_cell, row.values())) for model, row in scores.items()}
    widths = [max(map(len, column)) for column in zip(*table.values(), strict=True)]
    for model, cells in table.items():
        ours = "  ".join(map(str.rjust, cells, widths))
        row = scores.get(model, {}).values()
        theirs = [published_text(s.published) for s in row if s and s.published is not None]
        lines.append(
            f"  {group_label(group, model):20} {ours}"
            + ("   paper: " if theirs else "")
            + " ".join(theirs)
        )
    for run in group.runs:
        lines += [f"  Seed {run.config['seed']}. {warning}" for warning in warnings(run)]
    return "\n".join(lines)


def overview(groups: list[Group]) -> list[list[str]]:
    """A table with a header and one row for each group of a sweep, or nothing without a sweep."""
    swept = [group for group in groups if group.settings and group.runs[0].metrics.get("recovery")]
    if not swept:
        return []
    others = "Where rules agree", "Mix rate"
    table = [["", "Worst rule", "In each run", *others, "CPU s"]]
    for group in swept:
        scores = group.overview()
        worst = scores["Worst rule"]
        each = " ".join(f"{value:.3f}" for value in worst.values)
        means = [f"{scores[name].mean:.3f}" if name in scores else "-" for name in others]
        table.append([group.title, f"{worst.mean:.3f}", each, *means, f"{group.cpu_seconds:.1f}"])
    return table


def aligned(table: list[list[str]]) -> str:
    """Rows of cells as lines of a terminal, with the first column set to the left."""
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table
    )


def _cell(score: OverSeeds | None) -> str:
    if score is None:
        return "-"
    return f"{score.mean:.3f}" + ("" if score.std is None else f" ±{score.std:.3f}")
