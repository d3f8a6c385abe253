#!/usr/bin/env bash
# The default method on useless columns and on three classes, on seeds 0-4.
# Usage: scripts/arrays.sh ARRAYS [OVERRIDE ...], on the folder of make_arrays.py. OUT chooses the folder.
set -euo pipefail
ARRAYS="$(realpath "${1:?usage: scripts/arrays.sh ARRAYS [OVERRIDE ...]}")"
cd "$(dirname "$0")/.."
scripts/install.sh

export OUT="${OUT:-outputs/$(date +%Y-%m-%d_%H-%M-%S)_arrays}" ARRAYS
overrides=("${@:2}")
train() {
  .venv/bin/rulesplit train experiment=arrays sweep=seeds +normal.steps=1 \
    "data.path=\${oc.env:ARRAYS}/$1.npz" "hydra.sweep.dir=\${oc.env:OUT}/$1" \
    ${overrides[@]+"${overrides[@]}"}
}
for name in quadratic_31 quadratic_31_mix0 toy8d_25 toy8d_20_mix0.875 three_classes; do
  train "$name"
done
.venv/bin/rulesplit report "$OUT"
