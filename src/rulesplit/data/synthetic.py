"""The LightningDataModule of the synthetic problems."""

from typing import Any

import numpy as np

from rulesplit.arrays import Flags
from rulesplit.data.problems import PROBLEMS
from rulesplit.data.rows import RowsDataModule
from rulesplit.errors import RuleSplitError, require_choice, require_count, require_share
from rulesplit.seeds import derive_seed


class ProblemDataModule(RowsDataModule):
    """Training rows on which the rules agree, and test rows that cover the whole domain.

    Give `grid_side` for a grid, or `rows_per_class` for a sample. With `mix`, there are also
    `unlabelled_rows`, on that share of which the rules disagree.
    """

    def __init__(
        self,
        problem: str,
        grid_side: int | None = None,
        rows_per_class: int | None = None,
        test_rows: int = 25_000,
        batch_size: int = 128,
        seed: int = 0,
        label_noise: float = 0.0,
        mix: float | None = None,
        unlabelled_rows: int = 4000,
    ) -> None:
        require_choice("problem", problem, tuple(PROBLEMS))
        if (grid_side is None) == (rows_per_class is None):
            raise RuleSplitError("set one of grid_side and rows_per_class, and the other to null")
        self.problem = PROBLEMS[problem]
        if grid_side is not None:
            x, y = self.problem.grid_rows(require_count("grid_side", grid_side, minimum=2))
        else:
            rng = np.random.default_rng(derive_seed(seed, "training rows"))
            x, y = self.problem.sampled_rows(require_count("rows_per_class", rows_per_class), rng)
        rng = np.random.default_rng(derive_seed(seed, "test rows"))
        test_x = self.problem.uniform(require_count("test_rows", test_rows), rng)
        test_y = self.problem.labels(test_x)
        more: dict[str, Any] = {"test_x": test_x, "test_y": test_y, "label_noise": label_noise}
        if mix is not None:
            rng = np.random.default_rng(derive_seed(seed, "unlabelled rows"))
            count, share = (
                require_count("unlabelled_rows", unlabelled_rows),
                require_share("mix", mix),
            )
            more["unlabelled"] = self.problem.mixed_rows(count, share, rng)
        super().__init__(x, y, batch_size, seed, **more)
        if self.unlabelled is not None:
            self.mix, self.unlabelled_labels = mix, self.problem.labels(self.unlabelled).astype(int)

    def checksums(self) -> dict[str, str]:
        return {}  # the settings decide the rows

    def rule_columns(self) -> Flags:
        x = self.problem.uniform(100, np.random.default_rng(0))
        nudged = x[:, None] + np.eye(x.shape[1])  # (rows, D, D)
        return np.array([(rule(nudged) != rule(x)[:, None]).any(0) for rule in self.problem.rules])
