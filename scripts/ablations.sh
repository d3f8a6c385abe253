#!/usr/bin/env bash
# Take one addition at a time out of recipe=fast, with no restarts to hide a failure.
# OUT chooses the folder.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh

export OUT="${OUT:-outputs/$(date +%Y-%m-%d_%H-%M-%S)_ablations}"
ablate() {
  .venv/bin/rulesplit train --multirun experiment=toy2d_quadratic,toy8d seed=0,1,2,3,4 \
    model.attempts=1 baselines.enabled=false +normal.steps=1 "hydra.sweep.dir=\${oc.env:OUT}/$1" "${@:2}"
}
ablate no_restarts
ablate no_probes model.probes=0 model.correlation_weight=0
ablate no_correlation model.correlation_weight=0
ablate no_cos2 model.lam=0
ablate no_ramps 'model.lam_ramp=[0,0]' 'model.correlation_ramp=[0,0]'
ablate relu model.activation=relu model.start=dense
ablate dense_start model.start=dense
.venv/bin/rulesplit report "$OUT"
