"""What ran: the versions of the main packages, and the commits of the code."""

import json
import platform
import subprocess
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

_PACKAGES = "rulesplit", "torch", "pytorch-lightning", "hydra-core", "numpy", "scikit-learn"


def versions() -> dict[str, Any]:
    """`git` has the commit of the working folder, and that of rulesplit's own source."""
    source = Path(__file__).parent
    if _git(source, "ls-files", "--error-unmatch", "__init__.py"):
        own = _commit(source)
    else:  # pip records the commit when it installs from a git URL
        origin = json.loads(distribution("rulesplit").read_text("direct_url.json") or "{}")
        own = origin.get("vcs_info", {}).get("commit_id")
    return {
        "python": platform.python_version(),
        **{name: version(name) for name in _PACKAGES},
        "git": {"working_folder": _commit(Path.cwd()), "rulesplit": own},
    }


def _commit(folder: Path) -> str | None:
    """It ends in -dirty if tracked files have changed."""
    return _git(folder, "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*")


def _git(folder: Path, *arguments: str) -> str | None:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode().strip() or None
