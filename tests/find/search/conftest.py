import numpy as np
import pandas as pd
import pytest

from rulesplit import RuleSplitClassifier


@pytest.fixture
def rng():
    return np.random.default_rng(100)


@pytest.fixture
def noise(rng):
    """Make a table of independent normal columns."""
    return lambda rows, names="abc": pd.DataFrame(
        rng.normal(size=(rows, len(names))), columns=list(names)
    )


@pytest.fixture
def find():
    def fit(table, y, groups=None, **settings):
        return RuleSplitClassifier(random_state=100, **settings).fit(table, y, groups)

    return fit
