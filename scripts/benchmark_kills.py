"""Kill a run at 20 random moments, and check that it ends with the weights of an undisturbed one.

Usage: python scripts/benchmark_kills.py [Hydra overrides]. Each process goes on from what the last
kill left; a run that gets to its end is compared, and a new one begins. Every other kill waits for
a checkpoint to be half-written.
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

KILLS = 20
OVERRIDES = sys.argv[1:] or ["experiment=toy2d_quadratic", "model.steps=1000", "explain.rows=0"]


def start(folder: Path) -> subprocess.Popen:
    command = [sys.executable, "-m", "rulesplit", "train", *OVERRIDES, f"hydra.run.dir={folder}"]
    quiet = "trainer.progress_bar=false", "trainer.checkpoint_seconds=0.2"
    return subprocess.Popen([*command, *quiet], stdout=subprocess.DEVNULL)


def wait_for(process: subprocess.Popen, folder: Path, pattern: str) -> None:
    while process.poll() is None and not any(folder.glob(pattern)):
        time.sleep(0.0002)


def same_weights(a: Path, b: Path) -> bool:
    def weights(folder: Path) -> list[torch.Tensor]:
        files = (torch.load(path, weights_only=True) for path in sorted(folder.glob("*.ckpt")))
        return [tensor for file in files for tensor in file["state_dict"].values()]

    pairs = list(zip(weights(a), weights(b), strict=True))
    return bool(pairs) and all(torch.equal(*pair) for pair in pairs)


def main(root: Path) -> None:
    if start(root / "undisturbed").wait():
        sys.exit("the undisturbed run failed")
    rng, kills, torn, runs = random.Random(0), 0, 0, []
    while kills < KILLS or len(runs) == 0 or not (runs[-1] / "metrics.json").exists():
        if not runs or (runs[-1] / "metrics.json").exists():
            runs.append(root / f"run_{len(runs)}")
        process = start(runs[-1])
        if kills < KILLS:
            writing = f"progress/.*.{process.pid}.partial"
            wait_for(process, runs[-1], writing)  # past the imports, and training
            time.sleep(rng.uniform(0, 1.5))
            if kills % 2:
                wait_for(process, runs[-1], writing)
            process.kill()
        if process.wait() > 0:
            sys.exit("a resumed run failed")
        kills += process.returncode < 0
        torn += any(runs[-1].glob(f"progress/.*.{process.pid}.partial"))
    same = sum(same_weights(root / "undisturbed", run) for run in runs)
    print(f"{kills} kills, {torn} during a write; {same} of {len(runs)} runs have the same weights")
    sys.exit(same < len(runs))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
