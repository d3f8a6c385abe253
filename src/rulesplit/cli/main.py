"""The `rulesplit` command."""

import argparse
import signal
import sys
from importlib.metadata import version
from pathlib import Path

from rulesplit.errors import RuleSplitError


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="rulesplit", description="Split a data set into the rules that each explain it."
    )
    parser.add_argument("--version", action="version", version=version("rulesplit"))
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("train", help="run an experiment: train experiment=NAME [key=value ...]")
    report = commands.add_parser("report", help="write report.html and summary.csv for runs")
    report.add_argument("folder", type=Path, help="a run, or a folder with runs below it")

    # Imports wait until here, so that help is quick.
    try:
        if sys.argv[1:2] == ["train"]:
            from rulesplit.cli.train import train

            train(sys.argv[2:])
        else:
            folder = parser.parse_args().folder
            from rulesplit.report.page import write_report

            print(write_report(folder))
    except (RuleSplitError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
