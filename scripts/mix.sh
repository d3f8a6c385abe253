#!/usr/bin/env bash
# Our method and its peers at several mix rates, on seeds 0-4: one sweep and its report.
# Usage: scripts/mix.sh toys|benchmarks|held_out [OVERRIDE ...]. OUT chooses the folder.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh "[encoders]"

case "${1:-}" in
  toys) jobs=(experiment=toy2d_axes,toy2d_rotated,toy2d_quadratic,toy2d_oblique,toy8d
    data.mix=0,0.05,0.1,0.5,1 model=local_independence,divdis,ace
    baselines.enabled=false explain.rows=0 +normal.steps=1) ;;
  benchmarks) jobs=(experiment=dominoes,backgrounds,reviews
    data.mix=0,0.1,0.5 model=local_independence,divdis,ace,dfr,ceiling) ;;
  held_out) jobs=(experiment=shoes,clothes data.mix=0,0.1 model=local_independence,divdis,ace) ;;
  *) echo "usage: scripts/mix.sh toys|benchmarks|held_out [OVERRIDE ...]" >&2; exit 2 ;;
esac
export OUT="${OUT:-outputs/$(date +%Y-%m-%d_%H-%M-%S)_mix_$1}"
.venv/bin/rulesplit train sweep=mix "${jobs[@]}" 'hydra.sweep.dir=${oc.env:OUT}' "${@:2}"
.venv/bin/rulesplit report "$OUT"
