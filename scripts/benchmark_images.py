"""CPU seconds and peak memory of `find` on drawn images, half of them labelled.

Usage: python scripts/benchmark_images.py [COUNT ...]. The images are new to the cache on every run.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from make_image_example import SHAPES, picture

if __name__ == "__main__":
    rng = np.random.default_rng()
    for count in map(int, sys.argv[1:] or (3_000, 30_000)):
        with tempfile.TemporaryDirectory() as folder:
            for name in ("new", *(f"labelled/{shape}" for shape in SHAPES)):
                Path(folder, name).mkdir(parents=True)
            for number, (shape, ground) in enumerate(rng.integers(2, size=(count // 2, 2))):
                picture(shape, shape, rng).save(f"{folder}/labelled/{SHAPES[shape]}/{number}.png")
                picture(shape, ground, rng).save(f"{folder}/new/{number}.png")
            command = ["rulesplit", "find", "labelled", "--unlabelled", "new", "--out", "found"]
            _, status, used = os.wait4(subprocess.Popen(command, cwd=folder).pid, 0)
            if status:
                sys.exit("error: find failed")
        seconds, megabytes = used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
        print(f"{count:,} images: {seconds:.0f} CPU seconds, {megabytes:,.0f} MB", flush=True)
