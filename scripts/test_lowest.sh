#!/usr/bin/env bash
# Run the tests on the lowest version of each dependency that pyproject.toml admits.
# The environment goes in $1, or else in a temporary folder. Further arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=${1:-$(mktemp -d)}

"${PYTHON:-python3}" -m venv "$folder"
grep -oE '"[A-Za-z0-9_-]+>=[0-9.]+' pyproject.toml | tr -d '"' | sed 's/>=/==/' >"$folder/lowest.txt"
"$folder/bin/python" -m pip install --constraint "$folder/lowest.txt" --editable ".[dev,encoders]"
"$folder/bin/python" -m pytest -n 2 "${@:2}"
