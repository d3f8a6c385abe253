import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def shipped(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder).as_posix() for path in files}


def test_a_wheel_holds_every_file_and_works_outside_the_checkout(tmp_path):
    source, site, work = tmp_path / "source", tmp_path / "site", tmp_path / "work"
    for name in ("src", "conf"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("*.egg-info"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    subprocess.run([*install, "--no-index", "--target", site, source], check=True)
    configs = {f"conf/{name}" for name in shipped(ROOT / "conf")}
    assert shipped(site / "rulesplit") == shipped(ROOT / "src/rulesplit") | configs

    # Marking the installed config shows that it, and not the checkout's, is the one in use.
    config = site / "rulesplit/conf/config.yaml"
    config.write_text(config.read_text().replace("seed: 0", "seed: 4321"))
    work.mkdir()
    command = [site / "bin/rulesplit", "train", "experiment=toy2d_axes", "model.steps=10"]
    subprocess.run(command, cwd=work, env={**os.environ, "PYTHONPATH": str(site)}, check=True)
    [run] = work.glob("outputs/*")
    assert list(json.loads((run / "metrics.json").read_text())["recovery"]) == ["f1", "f2"]
    assert "Seed 4321" in (run / "report.html").read_text("utf-8")
