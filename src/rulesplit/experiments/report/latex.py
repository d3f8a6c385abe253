"""summary.tex: a table for each experiment and recipe, to `\\input` into a paper."""

from itertools import groupby

from rulesplit.experiments.report.groups import Group, OverSeeds
from rulesplit.experiments.report.summaries import group_label, label

_ESCAPES = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line's end, these two would be read as its options
    "*": "{*}",
}
TableColumn = dict[str, OverSeeds | None]


def summary_tex(groups: list[Group]) -> str:
    """Rows are rules, and columns are the settings that were swept. It needs booktabs."""
    blocks = [r"% Means over seeds, with standard deviations. Needs \usepackage{booktabs}."]
    for title, members in groupby(groups, key=lambda group: group.family):
        family, columns = list(members), list[tuple[str, TableColumn]]()
        for group in family:
            if not group.runs[0].has_members:
                columns += [(f"{label(m)} {group.short}", row) for m, row in group.scores().items()]
            else:
                columns.append(
                    (group.short or group_label(group, "diverse"), _column(group, "diverse"))
                )
        if len(family) == 1 and family[0].runs[0].has_members:
            others = [model for model in family[0].scores() if model != "diverse"]
            columns += [(label(model), _column(family[0], model)) for model in others]
        blocks.append(_table(title, columns))
    return "\n\n".join(blocks) + "\n"


def escape(text: str) -> str:
    r"""Make text safe to put in a LaTeX table.

    >>> print(escape("a_b & 5%"))
    a\_b \& 5\%
    """
    return "".join(_ESCAPES.get(c, c if c.isprintable() else " ") for c in text)


def _column(group: Group, model: str) -> TableColumn:
    column = dict(group.scores()[model])
    if not column:
        return {"Training rows": group.weakest(model)}
    column["Worst rule"] = group.worst_rule(model)
    return column | {f"Worst group, {r}": s for r, s in group.worst_groups().get(model, {}).items()}


def _table(title: str, columns: list[tuple[str, TableColumn]]) -> str:
    lines = [r"\begin{tabular}{l" + "r" * len(columns) + "}", r"\toprule"]
    lines += [
        " & ".join(map(escape, [title, *(name for name, _ in columns)])) + r" \\",
        r"\midrule",
    ]
    for row in dict.fromkeys(row for _, column in columns for row in column):
        if row == "Worst rule":
            lines.append(r"\midrule")
        lines.append(" & ".join([escape(row), *(_cell(c.get(row)) for _, c in columns)]) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _cell(score: OverSeeds | None) -> str:
    if score is None:
        return "--"
    return f"${score.mean:.3f}" + ("$" if score.std is None else rf" \pm {score.std:.3f}$")
