from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rulesplit.data.rows import RowsDataModule
from rulesplit.data.synthetic import ProblemDataModule
from rulesplit.errors import RuleSplitError


@given(rows=st.integers(2, 60), size=st.integers(1, 70), seed=st.integers(0, 2**40))
def test_each_epoch_visits_every_row_in_full_batches_with_its_label(rows, size, seed):
    data = RowsDataModule(np.arange(rows)[:, None], np.arange(rows) % 2, size, seed)
    stream = iter(data.train_dataloader())
    for _ in range(2):
        epoch = list(islice(stream, data.steps_per_epoch))
        assert {len(x) for x, *_ in epoch} == {min(size, rows)}
        assert set(torch.cat([x for x, *_ in epoch]).flatten().tolist()) == set(range(rows))
        assert all(torch.equal(x[:, 0] % 2, y.double()) for x, y, _ in epoch)


def test_the_seed_decides_the_rows_and_test_rows_are_not_training_rows():
    a, b, c = (ProblemDataModule("toy8d", rows_per_class=200, seed=seed) for seed in (0, 0, 1))
    assert np.array_equal(a.x, b.x)
    assert np.array_equal(a.test_x, b.test_x)
    assert not np.isin(a.x, c.x).any()
    assert not np.isin(a.x, a.test_x).any()


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        ([[0, 1], [1, np.nan]], [0, 1], r"NaN or infinity \(row 1, column 1\)"),
        ([[-np.inf], [1]], [0, 1], r"NaN or infinity \(row 0, column 0\)"),
        ([[0], [1]], [1, 1], "only one class"),
        ([[0], [1]], [0, np.nan], "as unlabelled"),
        ([[0], [1], [2]], [0, 1, 2], "3 classes in 3 rows"),
        ([["a"], ["b"]], [0, 1], "must hold numbers"),
        ([[0], [1]], [0, 1, 1], "one label for each of 2 rows"),
    ],
)
def test_bad_rows_are_refused(x, y, cause):
    with pytest.raises(RuleSplitError, match=cause):
        RowsDataModule(x, y)


def test_label_noise_flips_that_share_of_the_training_labels_and_no_test_label():
    clean, noisy = (
        ProblemDataModule("toy8d", rows_per_class=100, test_rows=50, label_noise=share)
        for share in (0, 0.15)
    )
    assert (clean.y != noisy.y).sum() == 30
    assert np.array_equal(clean.test_labels, noisy.test_labels)
