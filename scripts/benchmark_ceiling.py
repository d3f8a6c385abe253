"""The most that an encoder allows: one network for each factor, trained on unconfounded labels.

Usage: python scripts/benchmark_ceiling.py [VAE]. The test images are those of experiment=dsprites.
"""

import os
import sys

import numpy as np
import torch

from rulesplit.data.latents import LatentsDataModule
from rulesplit.data.rows import RowsDataModule
from rulesplit.data.sprite_files import load_sprites
from rulesplit.data.sprites import classes_of, rule_labels
from rulesplit.paper.dsprites import frozen_vae
from rulesplit.training.fit import Method, fit_ensemble

ROWS = 92_160  # as many labels as the members get


def main() -> None:
    torch.set_num_threads(1)
    encode = frozen_vae(*sys.argv[1:]).posterior
    bits = load_sprites(cache=os.environ.get("RULESPLIT_CACHE")).bits
    table = []
    for seed in range(5):
        data = LatentsDataModule(bits, encode, rows_per_class=1000, unlabelled_rows=ROWS, seed=seed)
        labels = rule_labels(classes_of(data.rows["unlabelled"]))
        row = []
        for train, test in zip(labels.T, data.test_labels.T, strict=True):
            unconfounded = RowsDataModule(data.unlabelled, train, batch_size=512, seed=seed)
            unconfounded.slack = data.slack
            network = fit_ensemble(Method().normal(), unconfounded, seed).ensemble
            row.append(np.mean((network.log_odds(data.test_x)[:, 0] > 0) == test))
        table.append(row)
        print(f"seed {seed}:", *(f"{value:.4f}" for value in row), flush=True)
    print("mean:  ", *(f"{value:.4f}" for value in np.mean(table, axis=0)))


if __name__ == "__main__":
    main()
