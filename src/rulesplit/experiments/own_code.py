"""The user's own code that a run's settings name: finding it, and its checksums."""

import ast
import hashlib
import sys
from collections.abc import Iterator, Mapping
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

INSTALLED = sys.prefix, sys.base_prefix, str(Path(__file__).parents[1]), "<"


def allow_own_imports() -> None:
    """Let a `_target_` name a module in the working folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def code_checksums(settings: Mapping[str, Any]) -> dict[str, str]:
    """One for each module that a `_target_` is in or imports, outside the installed packages.

    Nothing is imported to find them. Comments and layout do not count.
    """
    found: dict[str, str] = {}
    names = list(_targets({key: settings[key] for key in settings if key != "logger"}))
    while names:
        for module, file in _files(names.pop()):
            if module not in found:
                try:
                    tree = ast.parse(file.read_bytes())
                except SyntaxError:  # importing it will name the line
                    tree = ast.Module([], [])
                found[module] = hashlib.sha256(ast.unparse(tree).encode()).hexdigest()
                package = module if file.stem == "__init__" else module.rpartition(".")[0]
                names += _imports(tree, package)
    return found


def _targets(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and "_target_" in node:
        yield str(node["_target_"])
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _targets(child)


def _files(name: str) -> Iterator[tuple[str, Path]]:
    """The user's modules along a dotted name, which may end in a class or a function."""
    top, *rest = name.split(".")
    try:
        spec = find_spec(top) if top != "rulesplit" else None
    except (ImportError, ValueError):
        return
    place = spec and next(iter(spec.submodule_search_locations or [spec.origin or "<"]))
    if not place or place.startswith(INSTALLED):
        return
    for depth in range(len(rest) + 1):
        path = Path(place.removesuffix(".py"), *rest[:depth])
        for file in (path.with_name(f"{path.name}.py"), path / "__init__.py"):
            if file.is_file():
                yield ".".join([top, *rest[:depth]]), file


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package and package.split(".")):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{source}.{alias.name}" for alias in node.names)
