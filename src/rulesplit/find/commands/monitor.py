"""`rulesplit monitor`: an alarm for a scheduled job, when the rules stop agreeing on new rows."""

import json
import sys
from argparse import Namespace
from dataclasses import asdict

from rulesplit.files import refuse_existing
from rulesplit.find.act import monitor as analysis
from rulesplit.find.commands.inputs import note, open_rows, read_rows, say
from rulesplit.find.describe.next_rows import LABEL_NEXT, Contested, cell_text, labelling_sheet
from rulesplit.find.folder import read_folder
from rulesplit.find.report.monitor_page import monitoring_lines, monitoring_page
from rulesplit.find.report.sheets import write_results
from rulesplit.tables.spelling import name_key, tidy

PAGE = "monitor.html"
STATUS = {False: 0, True: 3, None: 4}  # 1 and 2 are errors


def monitor(options: Namespace) -> None:
    if options.out:
        paths = [options.out / name for name in (PAGE, LABEL_NEXT)]
        refuse_existing(paths, options.overwrite, [options.table])
    findings = (model := read_folder(options.folder)).findings
    by, file = options.by and tidy(options.by), open_rows(options, findings)
    # The sheet has no column that `find` was not given, as it may have been ignored.
    given = set(map(name_key, map(str, findings.names))) if options.out else set()
    kept = {name: cells for name, cells in file.cells.items() if name_key(name) in given}
    members = findings.compared if findings.links else []
    table = read_rows(file, model, members, more=[by] if by else [])
    result = analysis.monitor(findings, table, table[by] if by else None)

    if options.out:
        from rulesplit.find.report.items import labelling_files  # which is slow to import

        files = {PAGE: monitoring_page(findings, result, options.table.name, by).encode()}
        kept |= {str(view.source): table[view.source] for view in findings.views_read(members)}
        rows = [
            Contested(row, None, [], {name: cell_text(cells[row]) for name, cells in kept.items()})
            for row in result.to_label
        ]
        files |= labelling_files(findings, labelling_sheet(rows, list(kept), findings.target))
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
