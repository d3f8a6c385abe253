#!/usr/bin/env bash
# Build the manual as a site in outputs/site. A broken link or reference is an error.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh "[docs]"
.venv/bin/mkdocs build
echo "Open outputs/site/index.html"
