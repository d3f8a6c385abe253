"""The paper's Section 4.3: scale, x and y each explain the labels of encoded sprites."""

from collections.abc import Callable
from itertools import islice

import numpy as np

from rulesplit.arrays import Flags, Floats
from rulesplit.data.rows import RowsDataModule
from rulesplit.data.sprites import COUNT, RULES, Bits, Integers, classes_of, rule_labels
from rulesplit.errors import RuleSplitError, require_choice, require_count
from rulesplit.nn.vae import SLACK_VARIANCE
from rulesplit.seeds import derive_seed

Encoder = Callable[[Bits], tuple[Floats, Floats]]  # images -> the posterior's means and variances


class LatentsDataModule(RowsDataModule):
    """Posterior means of test, labelled and unlabelled images, each encoded once.

    Test and unlabelled images are uniform. A labelled image has all three factors below their
    medians (class 0) or all above (class 1). Some rows of dSprites hold the same picture, so
    test images are kept out of the other two sets by their pixels. With `sampled`, training
    draws latents from the posterior. `rows` gives each set's rows in dSprites.
    """

    def __init__(
        self,
        bits: Bits,
        encode: Encoder,
        rows_per_class: int = 46_080,
        test_rows: int = 10_000,
        unlabelled_rows: int = 50_000,
        sampled: bool = False,
        batch_size: int = 128,
        seed: int = 0,
        label_noise: float = 0.0,
    ) -> None:
        require_count("rows_per_class", rows_per_class)
        require_count("test_rows", test_rows)
        require_count("unlabelled_rows", unlabelled_rows, minimum=0)
        require_count("batch_size", batch_size)
        require_choice("sampled", sampled, (True, False))

        rng = np.random.default_rng(derive_seed(seed, "sprites"))
        test, others = np.split(rng.permutation(COUNT), [test_rows])
        labels = rule_labels(classes_of(np.arange(COUNT)))
        held_out = {bits[row].tobytes() for row in test}

        def take(rows: Integers, count: int, name: str) -> Integers:
            unseen = (row for row in rows if bits[row].tobytes() not in held_out)
            taken = np.fromiter(islice(unseen, count), np.int64)
            if len(taken) < count:
                raise RuleSplitError(f"{name} is {count}, but the test set leaves {len(taken)}")
            return taken

        classes = (others[(labels[others] == label).all(1)] for label in (0, 1))
        labelled = np.concatenate([take(c, rows_per_class, "rows_per_class") for c in classes])
        labelled = rng.permutation(labelled)
        unlabelled = take(rng.permutation(others), unlabelled_rows, "unlabelled_rows")
        self.rows = {"test": test, "labelled": labelled, "unlabelled": unlabelled}

        mean, variance = encode(bits[labelled])
        super().__init__(
            mean,
            labels[labelled, 0],
            batch_size,
            seed,
            unlabelled=encode(bits[unlabelled])[0] if unlabelled_rows else None,
            test_x=encode(bits[test])[0],
            test_y=labels[test],
            rules=RULES,
            label_noise=label_noise,
        )
        self.unlabelled_labels = labels[unlabelled].astype(int)
        self.active = variance.mean(0) <= SLACK_VARIANCE
        self.slack = ~self.active
        self.noise = np.sqrt(variance) if sampled else None

    def rule_columns(self) -> Flags:
        """The active latents that correlate with a rule's label by more than 0.2."""
        rules = len(self.rules)
        correlation = np.corrcoef(self.test_labels.T, self.test_x.T)[:rules, rules:]
        return np.asarray((np.abs(correlation) > 0.2) & self.active)
