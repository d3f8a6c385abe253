#!/usr/bin/env bash
# Undo one of our choices of member or schedule at a time, with no restarts to hide a failure.
# OUT chooses the folder.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh

export OUT="${OUT:-outputs/$(date +%Y-%m-%d_%H-%M-%S)_ablations}"
ablate() {
  .venv/bin/rulesplit train --multirun experiment=toy2d_quadratic,toy8d seed=0,1,2,3,4 \
    model.steps=3000 model.guard=0 model.attempts=1 \
    baselines.enabled=false explain.rows=0 +normal.steps=1 "hydra.sweep.dir=\${oc.env:OUT}/$1" "${@:2}"
}
ablate no_restarts
ablate no_ramps 'model.lam_ramp=[0,0]' 'model.correlation_ramp=[0,0]'
ablate relu model.activation=relu model.start=dense
ablate dense_start model.start=dense
.venv/bin/rulesplit report "$OUT"
