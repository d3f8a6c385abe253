#!/usr/bin/env bash
# Our method and its peers at several mix rates, on seeds 0-4, with one report.
# Usage: scripts/mix.sh toys|digits|benchmarks|held_out [OVERRIDE ...]. OUT chooses the folder.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh "[encoders]"

export OUT="${OUT:-outputs/$(date +%Y-%m-%d_%H-%M-%S)_mix_${1:-}}"
overrides=("${@:2}")
train() {
  .venv/bin/rulesplit train sweep=mix "hydra.sweep.dir=\${oc.env:OUT}/$1" "${@:2}" \
    ${overrides[@]+"${overrides[@]}"}
}
quick=(baselines.enabled=false explain.rows=0 +normal.steps=1)
peer() {  # PROBLEMS METHOD STEPS LAM RAMP ACTIVATION START RATE [OVERRIDE ...]
  train "${1%%,*}_$2" "experiment=$1" "model=$2" "${quick[@]}" data.mix=0.1,0.5 \
    "model.steps=$3" "model.lam=$4" "model.lam_ramp=$5" "model.activation=$6" "model.start=$7" \
    "model.learning_rate=$8" "${@:9}"
}

case "${1:-}" in
  toys)
    train ours experiment=toy2d_axes,toy2d_rotated,toy2d_quadratic,toy2d_oblique,toy8d \
      model=local_independence data.mix=0,0.1,0.5 "${quick[@]}"
    # The best settings that tune_methods.py found with unlabelled rows.
    peer toy2d_rotated,toy2d_axes divdis 1500 100 '[0,0]' relu dense 1e-2 model.share_weight=0
    peer toy2d_rotated,toy2d_axes ace 1500 0.1 '[0.1,0.4]' relu columns 3e-3
    peer toy2d_quadratic divdis 1500 3 '[0.1,0.4]' quadratic columns 3e-3 model.share_weight=10
    peer toy2d_quadratic ace 1500 1 '[0,0]' quadratic columns 3e-2
    peer toy2d_oblique divdis 1500 10 '[0,0]' relu dense 3e-2 model.share_weight=0
    peer toy2d_oblique ace 1500 0.1 '[0.1,0.4]' relu columns 3e-3
    peer toy8d divdis 3000 3 '[0.1,0.4]' quadratic columns 3e-3 model.share_weight=10
    peer toy8d ace 3000 0.1 '[0.1,0.4]' relu columns 3e-3 ;;
  digits) train all experiment=coloured_digits data.mix=0.1,0.5 model=local_independence,divdis,ceiling ;;
  benchmarks)
    train all experiment=dominoes,backgrounds,reviews +encoder.size=null data.mix=0,0.1,0.5 \
      model=local_independence,divdis,ace,dfr,ceiling ;;
  held_out) train all experiment=shoes,clothes data.mix=0,0.1 model=local_independence,divdis,ace ;;
  *) echo "usage: scripts/mix.sh toys|digits|benchmarks|held_out [OVERRIDE ...]" >&2; exit 2 ;;
esac
.venv/bin/rulesplit report "$OUT"
