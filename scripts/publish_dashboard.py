"""Save the dashboard to a W&B project. It needs a login, and pip install ".[dashboard]"."""

import argparse
import os
import sys

os.environ.setdefault("WANDB_ERROR_REPORTING", "false")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("entity", help="your W&B user or team")
    parser.add_argument("project", nargs="?", default="rulesplit")
    arguments = parser.parse_args()
    try:
        import wandb

        from rulesplit.experiments.report.dashboard import dashboard
    except ModuleNotFoundError as error:
        sys.exit(f'error: {error.name} is missing; in a clone, run pip install ".[dashboard]"')
    try:
        if not wandb.login(prompt=False):
            sys.exit("error: there is no W&B login; run `wandb login`")
        print(dashboard(arguments.entity, arguments.project).save().url)
    except wandb.Error as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
