"""The arguments of `find`, and of the commands that use its model folder."""

import argparse
import io
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from rulesplit.training.devices import DEVICES

NORMAL = "normal"  # as the value of --rule, the normal model


def run_command(options: argparse.Namespace) -> None:
    """Run the command that `options` names, importing only its module to keep start-up quick."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a pipe on Windows would not be
    module = "apply" if options.command in ("predict", "explain") else options.command
    getattr(import_module(f"rulesplit.find.commands.{module}"), options.command)(options)


def add_commands(commands: Any) -> None:
    """Add these commands to the subparsers of the `rulesplit` command."""

    def on_table(name: str, purpose: str) -> argparse.ArgumentParser:
        command: argparse.ArgumentParser = commands.add_parser(
            name, help=purpose, description=f"{purpose.capitalize()}."
        )
        if name != "find":
            command.add_argument("folder", type=Path, help="a folder that `find` wrote")
        command.add_argument(
            "table",
            type=Path,
            metavar="data",
            help="a CSV, TSV, xlsx or Parquet file, - for standard input, or a folder of images",
        )
        unclear = command.add_argument_group("if the file is ambiguous")
        unclear.add_argument("--encoding", help="of a text file, such as cp1250")
        unclear.add_argument(
            "--separator", type=lambda text: text.replace("\\t", "\t"), help="such as ; or \\t"
        )
        unclear.add_argument("--quote", choices=["double", "single", "none"], help="around cells")
        unclear.add_argument(
            "--no-header",
            dest="header",
            action="store_false",
            help="they are column1, column2, ...",
        )
        unclear.add_argument(
            "--missing",
            nargs="*",
            action="extend",
            metavar="MARK",
            help="all that a missing cell may hold",
        )
        unclear.add_argument("--decimal", choices=[".", ","], metavar="MARK", help=". or ,")
        unclear.add_argument("--dates", choices=["dmy", "mdy"], help="the order in 01/02/2024")
        unclear.add_argument("--sheet", help="of a workbook, by name")
        return command

    find = on_table("find", "find the separate rules behind the labels of a table, images or texts")
    find.add_argument(
        "--target", metavar="COLUMN", help="what to predict; for a folder, its subfolders"
    )
    find.add_argument("--out", required=True, type=Path, metavar="FOLDER", help="for the results")
    find.add_argument(
        "--unlabelled", type=Path, metavar="DATA", help="from where the model will be used"
    )
    find.add_argument(
        "--encoder", metavar="NAME", help="a timm or Hugging Face model, or its folder"
    )
    find.add_argument("--groups", metavar="COLUMN", help="says which rows belong together")
    find.add_argument("--time", metavar="COLUMN", help="dates or numbers, to make folds in time")
    find.add_argument(
        "--test", type=Path, metavar="DATA", help="list what this test set shares with training"
    )
    find.add_argument("--json", action="store_true", help="print the result as JSON")
    find.add_argument(
        "--check", action="store_true", help="end with status 3 if a suspect is exact or partial"
    )
    find.add_argument("--numeric", action="store_true", help="the target is a number, not a class")
    find.add_argument("--rules", type=_count, default="auto", metavar="N", help="default: auto")
    for option, purpose in (
        ("--text", "columns to read as free text, if they are not recognised as such"),
        ("--images", "columns that name image files"),
        ("--ignore", "columns to leave out"),
        ("--categories", "columns whose numbers are only codes"),
        ("--keep", "columns to use although they look like leaks, identifiers or copies"),
    ):
        find.add_argument(
            option, nargs="+", action="extend", default=[], metavar="COLUMN", help=purpose
        )
    find.add_argument(
        "--tolerance",
        type=float,
        default=0.025,
        metavar="GAP",
        help="how far a rule's accuracy may trail the best model's; default: %(default)s",
    )
    find.add_argument(
        "--as-written", action="store_true", help="keep apart values that differ only in spelling"
    )
    find.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    find.add_argument("--device", choices=DEVICES, default="auto", help="for networks and encoders")

    predict = on_table("predict", "give each rule's label, and flag the rows where they disagree")
    predict.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")
    predict.add_argument(
        "--rule", type=_rule, metavar="N", help="only this rule or partial rule, or normal"
    )

    predict.add_argument(
        "--probabilities", action="store_true", help="add each rule's probability of each class"
    )
    predict.add_argument("--id", metavar="COLUMN", help="copy this column, to identify the rows")

    audit = on_table("audit", "measure how much a model of your own relies on each rule")
    audit.add_argument(
        "--model",
        required=True,
        metavar="MODULE:FUNCTION",
        help="from a DataFrame to labels or scores",
    )
    audit.add_argument("--out", type=Path, metavar="FILE", help="default: audit.html in the folder")

    monitor = on_table("monitor", "sound an alarm if the rules part on new rows, without labels")
    monitor.epilog = (
        "The exit status is 0 if they agree, 3 for an alarm, and 4 if there is no verdict."
    )
    monitor.add_argument("--by", metavar="COLUMN", help="a date, or another column of periods")
    monitor.add_argument("--json", action="store_true", help="print the result as JSON")
    monitor.add_argument("--out", type=Path, metavar="FOLDER", help="for a page, and rows to label")
    pick = on_table("pick", "name the rule that newly labelled rows support")
    pick.add_argument("--out", type=Path, metavar="FOLDER", help="save that rule as a model")
    for command in (find, predict, audit, monitor, pick):
        command.add_argument("--overwrite", action="store_true", help="replace an earlier result")
    explain = on_table("explain", "give each rule's counterfactual for some rows")
    explain.add_argument(
        "--rows",
        required=True,
        nargs="+",
        action="extend",
        type=int,
        metavar="N",
        help="counted from 1, under the header",
    )


def _rule(text: str) -> int | str:
    if text != NORMAL and not text.removeprefix("-").isdecimal():
        raise argparse.ArgumentTypeError(f"must be a rule's number or {NORMAL}, got {text!r}")
    return text if text == NORMAL else int(text)


def _count(text: str) -> int | str:
    if text != "auto" and not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"must be auto or a number from 1 up, got {text!r}")
    return text if text == "auto" else int(text)
