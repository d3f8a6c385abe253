"""The `rulesplit` command. It hands each subcommand to its door, and prints errors briefly."""

import argparse
import atexit
import gc
import os
import signal
import sys
from importlib.metadata import version
from pathlib import Path

from rulesplit.errors import RuleSplitError
from rulesplit.files import printable
from rulesplit.find.commands.arguments import add_commands, run_command


def main() -> None:
    """Run the command, and exit with its status."""
    atexit.register(gc.freeze)  # a last garbage collection would take a sixth of a short run
    try:
        _run()
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (RuleSplitError, OSError) as error:
        sys.exit(printable(f"error: {error}"))
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)


def _run() -> None:
    # Each door is imported only when it is used, so that --help is quick.
    if sys.argv[1:2] == ["train"]:
        from rulesplit.experiments.app import train

        train(sys.argv[2:])
        return
    options = _parser().parse_args()
    if options.command == "report":
        from rulesplit.experiments.report.page import write_report

        print(write_report(options.folder))
    elif options.command == "evaluate":
        from rulesplit.experiments.app import evaluate

        evaluate(options.run, options.overrides)
    else:
        run_command(options)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rulesplit", description="Split a data set into the rules that each explain it."
    )
    parser.add_argument("--version", action="version", version=version("rulesplit"))
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("train", help="run an experiment: train experiment=NAME [key=value ...]")
    evaluate = commands.add_parser("evaluate", help="score a run on the same or on new data")
    evaluate.add_argument("run", type=Path, help="a run folder, or a checkpoint inside one")
    evaluate.add_argument(
        "overrides", nargs="*", help="key=value, as for train; hydra.run.dir chooses the output"
    )
    report = commands.add_parser(
        "report", help="write report.html, summary.csv and summary.tex for runs"
    )
    report.add_argument("folder", type=Path, help="a run, or a folder with runs below it")

    add_commands(commands)
    return parser
