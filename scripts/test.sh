#!/usr/bin/env bash
# Install, and run the tests in two processes. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh "[dev,docs,encoders]"
.venv/bin/python -m pytest --numprocesses 2 --dist worksteal "$@"
