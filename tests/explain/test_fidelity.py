import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rulesplit import local_fidelity, local_surrogates
from rulesplit.errors import RuleSplitError
from rulesplit.explain.limits import Constraints, Limits
from rulesplit.explain.space import Space

ROOT = Path(__file__).parents[2]
BOSTON = ROOT.parent / "shared/data/BostonHousing.csv"
GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 21)] * 2), axis=-1).reshape(-1, 2)


@pytest.mark.parametrize("columns", [2, 784])
def test_a_layer_is_filled_uniformly(columns):
    rng = np.random.default_rng(0)
    space = Space(x := rng.normal(size=(20, columns)))
    moves = Limits(Constraints(space), space.conform(x[0])).layer(0, 50, 100, 2000, rng)
    radii = np.linalg.norm(moves[0], axis=1) / 100
    volume = (radii**columns - 0.5**columns) / (1 - 0.5**columns)
    assert np.quantile(volume, [0, 0.25, 0.5, 1]) == pytest.approx([0, 0.25, 0.5, 1], abs=0.04)


def test_fidelity_and_the_class_balance_are_areas_of_the_disc():
    # The farthest row is √2 away, so the discs have radii 0.1√2 and 0.5√2.
    def nothing(x):
        return np.zeros(len(x), bool)

    table = local_fidelity(
        lambda x: x[:, 0] > 0.2, GRID, [0.0, 0], nothing, radii=[0.1, 0.5], samples=20_000
    ).table
    d = 0.2 / 0.5**0.5
    beyond = (np.arccos(d) - d * (1 - d**2) ** 0.5) / np.pi
    for measure in ("fidelity", "constant", "same_class"):
        assert table[measure].tolist() == pytest.approx([1, 1 - beyond], abs=0.01)


def test_the_surrogate_of_a_linear_model_is_that_model_even_far_from_its_boundary():
    x = GRID * [100, 1]
    result = local_fidelity(lambda x: np.where(x @ [0.01, 2] > 0.5, "b", "a"), x, [-90.0, -0.9])
    [surrogate] = result.surrogates
    weights = surrogate.weights["b"]
    assert weights[1] / weights[0] == pytest.approx(2, rel=0.05)
    assert surrogate.centre.to_numpy() @ [0.01, 2] == pytest.approx(0.5, abs=0.02)
    assert result.table["fidelity"].min() > 0.99 > 0.9 > result.table["constant"].min()
    curve = result.plot().axes[0].lines[0].get_ydata()
    assert np.array_equal(curve, result.table["fidelity"])


def test_fidelity_falls_with_the_radius_where_the_boundary_curves():
    table = local_fidelity(lambda x: np.hypot(*x.T) < 0.8, GRID, [0.78, 0]).table
    assert table["fidelity"].iloc[0] > 0.85 > table["fidelity"].iloc[-1]


def test_levels_get_weights_and_a_constant_model_a_constant_surrogate():
    table = pd.DataFrame({"x": GRID[:, 0], "town": np.resize(["Ayr", "Ely"], len(GRID))})
    [surrogate] = local_surrogates(
        lambda t: t["x"] + (t["town"] == "Ely") > 0.5, table, table[220:221]
    )
    assert surrogate.weights[True]["town=Ely"] > 0 > surrogate.weights[True]["town=Ayr"]
    constant = local_fidelity(lambda t: ["no"] * len(t), table, table[:2])
    assert constant.table["fidelity"].tolist() == [1] * 14


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"radii": [0]}, "greater than 0"),
        ({"surrogate": [len, len]}, "one for each of 1 rows"),
        ({"surrogate": lambda x: x[:, 0]}, "the surrogate must return one label"),
    ],
)
def test_bad_input_names_its_cause(options, cause):
    with pytest.raises(RuleSplitError, match=cause):
        local_fidelity(lambda x: x[:, 0] > 0, GRID, GRID[0], **options)


@pytest.mark.parametrize("path", [None, BOSTON])
def test_the_slides_example_explains_one_row_of_each_class(path, monkeypatch, capsys):
    if path and not path.exists():
        pytest.skip("the Boston data is not beside this checkout")
    monkeypatch.setattr(sys, "argv", ["explain_forest.py", *([str(path)] if path else [])])
    runpy.run_path(ROOT / "scripts/explain_forest.py", run_name="__main__")
    a, b = ("expensive", "not expensive") if path else ("benign", "malignant")
    out = capsys.readouterr().out
    assert (f": {a} -> {b}" in out, f": {b} -> {a}" in out) == (True, True)
