"""Two doors stand over one core, and imports point down."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CORE = ["pages", "training", "data", "encoders", "explain", "tables", "nn"]
FIND = ["commands", "estimators", "base", "folder", "format1", "format3"]
FIND += ["report", "act", "describe", "search"]


def imports(place):
    """The modules that a file imports, or all files below a folder, wherever in them that is."""
    path = ROOT / "src/rulesplit" / place
    files = list(path.rglob("*.py")) or [path.with_suffix(".py")]
    found = set()
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_bytes()))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import would escape this test"
            found |= {f"{node.module}.{alias.name}" for alias in node.names}
    return found


def below(package, names):
    return {n.removeprefix(package).split(".")[0] for n in names if n.startswith(package)}


def test_every_package_has_its_place_in_the_layers():
    packages = {path.parent.name for path in ROOT.glob("src/rulesplit/*/__init__.py")}
    assert packages == {"experiments", "find", *CORE}
    assert {path.stem for path in ROOT.glob("src/rulesplit/find/[a-z]*")} == {*FIND}


@pytest.mark.parametrize("door", ["experiments", "find"])
def test_a_door_imports_neither_the_other_nor_the_command(door):
    assert below("rulesplit.", imports(door)) & {"cli", "experiments", "find"} == {door}


@pytest.mark.parametrize("rank", range(len(CORE)))
def test_imports_in_the_core_point_down(rank):
    above = {"cli", "experiments", "find", *CORE[:rank]}
    assert not below("rulesplit.", imports(CORE[rank])) & above


@pytest.mark.parametrize("rank", range(len(FIND)))
def test_imports_in_find_point_down(rank):
    assert not below("rulesplit.find.", imports(f"find/{FIND[rank]}")) & {*FIND[:rank]}


def test_only_the_experiments_import_hydra():
    places = ["cli", "experiments", "find", *CORE]
    assert [p for p in places if below("", imports(p)) & {"hydra", "omegaconf"}] == ["experiments"]
