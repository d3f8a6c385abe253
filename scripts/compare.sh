#!/usr/bin/env bash
# Our method, the peers, and our loss less one term at a time, on five problems and seeds 0-4.
# Arguments are Hydra overrides, such as launcher=joblib. OUT chooses the folder.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh

export OUT="${OUT:-outputs/$(date +%Y-%m-%d_%H-%M-%S)_compare}"
overrides=("$@")
compare() {
  .venv/bin/rulesplit train "experiment=$1" baselines.enabled=false explain.rows=0 +normal.steps=1 \
    "hydra.sweep.dir=\${oc.env:OUT}/$2" "${@:3}" ${overrides[@]+"${overrides[@]}"}
}
toys=toy2d_axes,toy2d_rotated,toy2d_quadratic,toy8d
compare "$toys,dsprites" methods sweep=methods
# These have the peers' 3,000 steps, and neither restarts nor the guard to hide a failure.
alone=(sweep=seeds model.steps=3000 model.attempts=1 model.guard=0)
compare "$toys" no_cos2 "${alone[@]}" model.lam=0
compare "$toys" no_correlation "${alone[@]}" model.correlation_weight=0
compare "$toys" no_probes "${alone[@]}" model.probes=0 model.correlation_weight=0
.venv/bin/rulesplit report "$OUT"
