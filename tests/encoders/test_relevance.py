import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulesplit.data.problems import PROBLEMS
from rulesplit.encoders.relevance import concentration, relevance


def test_relevance_is_the_correlation_ratio_also_where_the_correlation_is_zero():
    rng = np.random.default_rng(100)
    x = rng.uniform(-1, 1, (10_000, 3))
    y = np.sign(np.abs(x[:, 0]) - 0.5) + 2 * np.sign(x[:, 1])
    assert relevance(x, y, numeric=True) == pytest.approx([0.2**0.5, 0.8**0.5, 0], abs=0.03)


@pytest.mark.parametrize("share", [0.03, 0.5, 0.97])
def test_a_flag_that_is_the_label_is_fully_relevant_however_rare(share):
    y = np.random.default_rng(100).random(5000) < share
    assert relevance(y[:, None].astype(float), y) == pytest.approx([1], abs=0.01)


@settings(max_examples=10)
@given(useless=st.integers(0, 400), rows=st.integers(150, 1000))
def test_useless_columns_never_make_a_table_look_like_features(useless, rows):
    rng = np.random.default_rng(100)
    x, y = PROBLEMS["toy8d"].sampled_rows(rows, rng)
    assert concentration(relevance(np.c_[x, rng.normal(size=(len(x), useless))], y)) == 1


def test_a_signal_that_is_spread_over_many_columns_has_no_concentration(features):
    x, y, *_ = features(0.5)
    assert concentration(relevance(x, y)) == 0
