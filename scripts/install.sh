#!/usr/bin/env bash
# Make .venv and install rulesplit into it, with any extras named in $1 ("[dev]").
# PYTHON chooses the interpreter. pip runs again only when the requirements change.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ ! -x .venv/bin/pip ]; then
  "${PYTHON:-python3}" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' || {
    echo "rulesplit needs Python 3.11 to 3.13. Name one, as in: PYTHON=python3.12 scripts/test.sh" >&2
    exit 1
  }
  "${PYTHON:-python3}" -m venv .venv
fi

stamp=".venv/installed${1:-}"
wanted=$(cat pyproject.toml constraints.txt)
if [ ! -f "$stamp" ] || [ "$(cat "$stamp")" != "$wanted" ]; then
  .venv/bin/python -m pip install --constraint constraints.txt --editable ".${1:-}"
  printf '%s\n' "$wanted" >"$stamp"
fi
