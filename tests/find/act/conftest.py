import numpy as np
import pandas as pd
import pytest

from rulesplit import RuleSplitClassifier


def patients(rows, seed, share=0.3):
    """A noisy rule on `a`, `b` and `c`, and a `ward` that tells the label in 95% of the rows."""
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < share
    table = pd.DataFrame(
        rng.normal(size=(rows, 3)) + np.outer(y, [1.1, 1, 0.9]), columns=list("abc")
    )
    return table.assign(ward=np.where(y ^ (rng.random(rows) < 0.05), "east", "west")), np.where(
        y, "ill", "well"
    )


@pytest.fixture(scope="session")
def draw():
    return patients


@pytest.fixture(scope="session")
def ward_model():
    """Its rule is the ward, and its partial rule is the true one."""
    return RuleSplitClassifier(random_state=100).fit(*patients(3000, 100))
