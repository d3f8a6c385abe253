#!/usr/bin/env bash
# Install, run every experiment but the VAE's pretraining, and write one report.
# Arguments are Hydra overrides, such as seed=0,1,2,3,4 or recipe=paper. OUT chooses the folder.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh

export OUT="${OUT:-outputs/$(date +%Y-%m-%d_%H-%M-%S)_reproduce}"
status=0
.venv/bin/rulesplit train --multirun \
  experiment=toy2d_axes,toy2d_rotated,toy2d_quadratic,toy8d,dsprites,slack_pixels \
  'hydra.sweep.dir=${oc.env:OUT}' "$@" || status=$?
echo
.venv/bin/rulesplit report "$OUT"
exit "$status"
