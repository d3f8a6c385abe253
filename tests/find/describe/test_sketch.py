import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulesplit.find.describe.imitation import imitate, round_between
from rulesplit.find.search.targets import Classes
from rulesplit.tables.schema import Column

COLUMNS = [Column("u"), Column("v"), Column("ward", "category", tuple("abcd"))]
RNG = np.random.default_rng(0)
X = np.c_[RNG.uniform(0, 100, 3000), RNG.uniform(-1, 1, 3000), RNG.integers(4, size=3000)]
U, V, WARD = X.T


def sketch(x, chance, names=("no", "yes")):
    return imitate(x, np.c_[1 - chance, chance], COLUMNS, Classes(names, (9, 9), (True, True)))


@pytest.mark.parametrize(
    ("labels", "first_line"),
    [
        (U > 30, "if u > 30 → yes"),
        ((WARD % 2 == 1) & (V <= 0.5), "if ward is in {b, d} and v ≤ 0.5 → yes"),
        (U - 20 * V > 50, "if u − 20 × v > 50 → yes"),
        (U * V > 30, "if u × v > 30 → yes"),
    ],
)
def test_a_simple_rule_is_given_back_in_its_own_units(labels, first_line):
    assert sketch(X, labels)[1] == [first_line, "otherwise → no"]


def test_missing_cells_are_part_of_a_condition():
    x = X.copy()
    x[::4, 0] = np.nan
    lines = sketch(x, ~(x[:, 0] <= 70))[1]
    assert lines[0] == "if (u > 70 or missing) → yes"


@pytest.mark.parametrize("labels", [V + 2e-4 * U**2 > 0.3, U / 77 + V > 0.123, abs(V) > 0.4321])
def test_fidelity_is_that_of_the_text_as_shown(labels):
    found, (*conditions, last) = sketch(X, labels, (False, True))
    python = str.maketrans({"×": "*", "−": "-", "²": "**2", "≤": "<="})
    cases = [line.removeprefix("if ").translate(python).split(" → ") for line in conditions]
    code = "".join(f"{label} if {test} else " for test, label in cases) + last.split()[-1]
    shown = [eval(code, {"u": u, "v": v}) for u, v in X[:, :2]]
    assert shown == found(X).tolist()
    assert np.mean(shown == labels) > 0.98


def test_a_class_that_is_never_the_likeliest_still_gets_its_line():
    lines = sketch(X, np.where(U > 80, 0.3, 0.01))[1]
    assert lines[:2] == ["always → no", "if u > 80 → yes more often than usual"]


@given(st.floats(-1e12, 1e12), st.floats(1e-9, 1e9))
def test_a_rounded_cut_separates_the_same_values(low, gap):
    high = max(low + gap, np.nextafter(low, np.inf))
    assert low <= round_between(low, high) < high
