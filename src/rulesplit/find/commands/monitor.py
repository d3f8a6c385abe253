"""`rulesplit monitor`: an alarm for a scheduled job, when the rules stop agreeing on new rows."""

import json
import sys
from argparse import Namespace
from dataclasses import asdict

import pandas as pd

from rulesplit.files import refuse_existing
from rulesplit.find.act import monitor as analysis
from rulesplit.find.commands.inputs import note, open_rows, read_items, read_rows, say
from rulesplit.find.describe.next_rows import LABEL_NEXT, Contested, labelling_sheet
from rulesplit.find.folder import read_folder
from rulesplit.find.report.monitor_page import monitoring_lines, monitoring_page
from rulesplit.find.report.sheets import sheet_file, write_results
from rulesplit.tables.schema import as_text
from rulesplit.tables.spelling import name_key, tidy

PAGE = "monitor.html"
STATUS = {False: 0, True: 3, None: 4}  # 1 and 2 are errors


def monitor(options: Namespace) -> None:
    if options.out:
        paths = [options.out / name for name in (PAGE, LABEL_NEXT)]
        refuse_existing(paths, options.overwrite, [options.table])
    findings = (model := read_folder(options.folder)).findings
    by, written, items = options.by and tidy(options.by), None, None
    if findings.items:
        items, table = read_items(options, model, more=[by] if by else [])
        table = table.assign(**{by: items["by"].array}) if by else table
    else:
        file = open_rows(options, findings)
        if options.out:  # with no column that `find` was not given, as it may have been ignored
            given = set(map(name_key, map(str, findings.names)))
            kept = {name: cells for name, cells in file.cells.items() if name_key(name) in given}
            written = pd.DataFrame(kept, copy=False)
        members = findings.compared if findings.links else []
        table = read_rows(file, model, members, more=[by] if by else [])
    result = analysis.monitor(findings, table, table[by] if by else None)

    if options.out:
        files = {PAGE: monitoring_page(findings, result, options.table.name, by).encode()}
        if written is not None:
            cells = written.loc[result.to_label].astype(object).map(as_text, na_action="ignore")
            rows = [Contested(number, None, [], row.to_dict()) for number, row in cells.iterrows()]
            sheet = labelling_sheet(rows, list(cells), findings.target)
            files |= sheet_file(sheet)
        elif items is not None:
            from rulesplit.find.describe.galleries import Shown
            from rulesplit.find.report.folder_pages import labelling_files
            from rulesplit.find.report.item_page import ItemsDigest

            named = dict(items["item"].items())
            shown = [Shown(name, named[name]) for name in result.to_label]
            files |= labelling_files(ItemsDigest(findings, (), False), shown)
        sheet_name = write_results(options.out, files, options.overwrite, findings.target, ())
        also = f" and {options.out / sheet_name}" if LABEL_NEXT in files else ""
        note(f"Wrote {options.out / PAGE}{also}.")
    elif result.pairs and (by or (result.alarm and result.to_label)):
        note("--out FOLDER writes a page with a plot, and any rows to label as a file for `pick`.")
    if options.json:
        print(json.dumps(asdict(result) | {"parted": result.parted}, indent=1))
    else:
        say("\n".join(monitoring_lines(findings, result)))
    sys.stdout.flush()
    sys.exit(STATUS[result.alarm])
