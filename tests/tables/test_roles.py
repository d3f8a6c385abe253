"""Both doors read the roles of a table's columns, and its labels, in one way."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rulesplit import load_model
from rulesplit.data.table import TableDataModule
from rulesplit.tables.reading import open_table
from rulesplit.tables.roles import Roles


def test_inputs_are_the_columns_without_another_role(tmp_path):
    (tmp_path / "t.csv").write_text(",Ward Name,zip,note,dose,y\n0,a,1,x,2,p\n1,b,2,y,3,q\n")
    file = open_table(tmp_path / "t.csv")
    roles = Roles.of(file, " y", groups="ward_name", ignore=["note"], categories=["zip"])
    assert roles.annotations == {"Ward Name": "category", "y": "label"}
    assert roles.inputs(file) == {"zip": "category", "dose": None}
    assert "Unnamed: 0" in Roles.of(file, "y", keep="Unnamed: 0").inputs(file)


@pytest.mark.parametrize(("values", "numeric"), [(30, False), (31, True)])
def test_whole_values_are_a_number_to_both_doors_or_to_neither(cli, values, numeric):
    y = np.random.default_rng(100).permutation(np.arange(20 * values) % values)
    pd.DataFrame({"dose": y + np.arange(len(y)) % 97 / 200, "y": y}).to_csv("t.csv", index=False)
    assert cli("find", "t.csv", "--target", "y", "--out", "m")[0] == 0
    assert hasattr(load_model(Path("m")), "classes_") != numeric
    assert len(TableDataModule("t.csv", "y").classes) == (0 if numeric else values)
    assert len(TableDataModule("t.csv", "y", numeric=False).classes) == values
