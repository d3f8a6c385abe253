#!/usr/bin/env bash
# Our method, the five peers, and our loss less one term at a time, on five problems and seeds 0-4.
# Arguments are Hydra overrides, such as launcher=joblib. OUT chooses the folder.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh

export OUT="${OUT:-outputs/$(date +%Y-%m-%d_%H-%M-%S)_compare}"
overrides=("$@")
compare() {
  .venv/bin/rulesplit train experiment=toy2d_axes,toy2d_rotated,toy2d_quadratic,toy8d,dsprites \
    baselines.enabled=false explain.rows=0 +normal.steps=1 "hydra.sweep.dir=\${oc.env:OUT}/$1" "${@:2}" \
    ${overrides[@]+"${overrides[@]}"}
}
compare methods sweep=methods
compare no_cos2 sweep=seeds model.attempts=1 model.lam=0
compare no_correlation sweep=seeds model.attempts=1 model.correlation_weight=0
compare no_probes sweep=seeds model.attempts=1 model.probes=0 model.correlation_weight=0
.venv/bin/rulesplit report "$OUT"
