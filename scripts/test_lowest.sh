#!/usr/bin/env bash
# Run the tests on the lowest version of each dependency that pyproject.toml admits.
# The environment goes in $1, or else in a temporary folder. Further arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=${1:-$(mktemp -d)}

"${PYTHON:-python3}" -m venv "$folder"
sed -nE 's/^ +"([A-Za-z0-9_-]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml >"$folder/lowest.txt"
"$folder/bin/python" -m pip install --constraint "$folder/lowest.txt" --editable ".[dev]"
"$folder/bin/python" -m pytest -n 2 "${@:2}"
