#!/usr/bin/env bash
# Our method and the peers that need no true labels, on five problems and seeds 0-4.
# Arguments are Hydra overrides, such as launcher=joblib. OUT chooses the folder.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh

export OUT="${OUT:-outputs/$(date +%Y-%m-%d_%H-%M-%S)_compare}"
.venv/bin/rulesplit train sweep=methods \
  experiment=toy2d_axes,toy2d_rotated,toy2d_quadratic,toy8d,dsprites \
  baselines.enabled=false explain.rows=0 +normal.steps=1 'hydra.sweep.dir=${oc.env:OUT}' "$@"
.venv/bin/rulesplit report "$OUT"
