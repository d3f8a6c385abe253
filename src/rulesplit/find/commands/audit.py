"""`rulesplit audit`: how much a user's own model relies on each rule."""

import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pandas as pd

from rulesplit.errors import RuleSplitError
from rulesplit.files import refuse_existing, write_atomically
from rulesplit.find.act.audit import audit_table
from rulesplit.find.commands.inputs import note, open_rows, say
from rulesplit.find.folder import read_folder
from rulesplit.find.report.audit_page import audit_lines, audit_page
from rulesplit.tables.cells import TEXT


def audit(options: Namespace) -> None:
    findings = (model := read_folder(options.folder)).findings
    out: Path = options.out or options.folder / "audit.html"
    refuse_existing([out], options.overwrite, [options.table])
    if out.suffix.lower() not in (".html", ".htm"):
        raise RuleSplitError(f"the audit is written as a web page, so {out} would mislead")
    predict = _imported(options.model)

    file = open_rows(options, findings)
    wanted = map(str, findings.columns_read(range(len(findings.described))))
    spelled = {file.resolve(name): name for name in [*wanted, findings.target]}
    written = {
        spelled.get(name, name): cells
        for name, cells in file.cells.items()
        if name not in file.index or name in spelled
    }
    table = file.read(
        model.schema.only([n for n in model.schema.kinds if str(n) in written]), written
    )
    table = table.rename(columns=str)[list(written)]
    usual_gaps = options.missing is None and all(
        f.missing is None or "?" in f.missing for f in model.schema.fields
    )
    labels = table.pop(findings.target)
    for line in file.notes:
        note(line)
    table = pd.DataFrame(
        {name: _as_pandas_reads(table[name], written[name], usual_gaps) for name in table}
    )
    table = table.rename(columns={str(name): name for name in findings.names})

    result = audit_table(predict, findings, table, labels, seed=0)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, audit_page(result, options.model, options.table.name))
    say("\n".join([*audit_lines(result), f"Page: {out}"]))


def _imported(name: str) -> Callable[[Any], Any]:
    """Import MODULE:FUNCTION from an installed module or one in the working folder."""
    if ":" not in name:
        raise RuleSplitError(
            f"--model takes MODULE:FUNCTION, such as my_model:predict; got {name!r}"
        )
    sys.path.insert(0, str(Path.cwd()))
    try:
        function = resolve_name(name.replace(".py:", ":"))
    except Exception as error:  # importing runs the user's code, which may raise anything
        cause = str(error).strip().partition("\n")[0][:200]
        raise RuleSplitError(f"cannot load {name}: {type(error).__name__}: {cause}") from None
    if not callable(function):
        raise RuleSplitError(f"{name} is not a function; try {name}.predict")
    return function  # type: ignore[no-any-return]


def _as_pandas_reads(parsed: pd.Series, written: pd.Series, usual_gaps: bool) -> pd.Series:
    """Convert a column to what `pd.read_csv` would give, which a user's model probably expects.

    Whole numbers become integers, and dates stay text. With `usual_gaps`, pandas' defaults apply:
    NA is missing even among codes, and ? is a value.
    """
    if written.dtype != TEXT:
        return parsed
    if parsed.dtype.kind == "f":
        return parsed.astype(int) if (parsed % 1 == 0).all() else parsed
    if parsed.dtype.kind == "b":
        return parsed.astype(object).where(parsed.notna()).infer_objects()
    present = (parsed.notna() & (written != "NA")) | (written.str.strip() == "?")
    return written.astype(object).where(present if usual_gaps else parsed.notna()).infer_objects()
