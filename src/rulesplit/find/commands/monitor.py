"""`rulesplit monitor`: an alarm for a scheduled job, when the rules stop agreeing on new rows."""

import json
import sys
from argparse import Namespace
from dataclasses import asdict

import pandas as pd

from rulesplit.files import csv_text, refuse_existing, write_folder
from rulesplit.find.act import monitor as analysis
from rulesplit.find.commands.inputs import note, open_rows, read_items, read_rows, say
from rulesplit.find.describe.next_rows import LABEL_NEXT, Contested, labelling_sheet
from rulesplit.find.folder import read_folder
from rulesplit.find.report.monitor_page import monitoring_lines, monitoring_page
from rulesplit.tables.schema import as_text
from rulesplit.tables.spelling import tidy

PAGE = "monitor.html"
STATUS = {False: 0, True: 3, None: 4}  # 1 and 2 are errors


def monitor(options: Namespace) -> None:
    if options.out:
        refuse_existing([options.out / name for name in (PAGE, LABEL_NEXT)], options.overwrite)
    findings, _ = read_folder(options.folder)
    by, written, items = options.by and tidy(options.by), None, None
    if findings.items:
        items, table = read_items(options, findings, {"by": (by, None)} if by else {})
        table = table.assign(**{by: items["by"].array}) if by else table
    else:
        file = open_rows(options, findings)
        written = pd.DataFrame(file.cells, copy=False) if options.out else None
        members = findings.compared if findings.links else []
        table = read_rows(file, findings, members, {by: None} if by else {})
    result = analysis.monitor(findings, table, table[by] if by else None)

    if options.out:
        files = {PAGE: monitoring_page(findings, result, options.table.name, by).encode()}
        if written is not None:
            cells = written.loc[result.to_label].drop(columns=findings.target, errors="ignore")
            cells = cells.astype(object).map(as_text, na_action="ignore")
            rows = [Contested(number, None, [], row.to_dict()) for number, row in cells.iterrows()]
            sheet = labelling_sheet(rows, list(cells), findings.target)
            files[LABEL_NEXT] = csv_text(sheet).encode("utf-8-sig")
        elif items is not None:
            from rulesplit.find.describe.galleries import Shown
            from rulesplit.find.report.folder_pages import labelling_files
            from rulesplit.find.report.item_page import ItemsDigest

            named = dict(items["item"].items())
            shown = [Shown(name, named[name]) for name in result.to_label]
            files |= labelling_files(ItemsDigest(findings, (), False), shown)
        write_folder(options.out, files, options.overwrite)
        note(f"Wrote {options.out / PAGE} and {options.out / LABEL_NEXT}.")
    elif by or (result.alarm and result.to_label):
        note("--out FOLDER writes a page with a plot, and the rows to label as a file for `pick`.")
    if options.json:
        print(json.dumps(asdict(result) | {"parted": result.parted}, indent=1))
    else:
        say("\n".join(monitoring_lines(findings, result)))
    sys.stdout.flush()
    sys.exit(STATUS[result.alarm])
