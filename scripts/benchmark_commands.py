"""CPU seconds of whole commands, in turn with those of an earlier commit, from an empty cache.

Usage: python scripts/benchmark_commands.py COMMIT [SEED [COMMAND ...]]
Run it in a clone, on a quiet machine.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

ALL = "toy2d_axes,toy2d_rotated,toy2d_quadratic,toy8d,dsprites,slack_pixels"
COMMANDS = {  # with the ratio to reach
    "toy2d_quadratic": (["train experiment=toy2d_quadratic"], 0.6),
    "toy8d": (["train experiment=toy8d"], 0.6),
    "reproduce.sh": ([f"train --multirun experiment={ALL} hydra.sweep.dir=all", "report all"], 0.5),
}


def checkout(commit: str, folder: Path) -> Path:
    """A compiled copy of that commit's package, to put on the path."""
    folder.mkdir()
    archive = subprocess.run(["git", "archive", commit], check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    (folder / "conf").rename(folder / "src/rulesplit/conf")
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder / "src"], check=True)
    return folder / "src"


def cpu_seconds(source: Path, commands: list[str]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with tempfile.TemporaryDirectory() as work:
        env = os.environ | {"PYTHONPATH": str(source), "RULESPLIT_CACHE": f"{work}/cache"}
        for command in commands:
            words = [sys.executable, "-m", "rulesplit", *command.split()]
            subprocess.run(words, cwd=work, env=env, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        sources = [checkout(each, Path(scratch, each)) for each in (sys.argv[1], "HEAD")]
        for name in sys.argv[3:] or COMMANDS:
            commands, target = COMMANDS[name]
            commands = [f"{commands[0]} seed={[*sys.argv, 0][2]}", *commands[1:]]
            old, new = (cpu_seconds(source, commands) for source in sources)
            print(
                f"{name}: {old:.1f} s, now {new:.1f} s; {new / old:.2f} (target {target})",
                flush=True,
            )
