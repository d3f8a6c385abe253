#!/usr/bin/env bash
# Reproduce every experiment on a SLURM cluster, on seeds 0-4 with a VAE of seed 0, and report.
# Arguments are Hydra overrides for every job, such as hydra.launcher.partition=gpu or recipe=paper.
# OUT chooses the folder; with the same OUT, the script goes on where it stopped.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh

OUT=$(realpath -m "${OUT:-outputs/$(date +%Y-%m-%d_%H-%M-%S)_cluster}")
export OUT
trap 'trap - INT; kill 0' INT # a background command ignores Ctrl-C
submit() {
  .venv/bin/rulesplit train launcher=slurm "hydra.sweep.dir=\${oc.env:OUT}/$1" "${@:2}"
}

status=0
submit others experiment=toy2d_axes,toy2d_rotated,toy2d_quadratic,toy8d,slack_pixels \
  seed=0,1,2,3,4 "$@" &
others=$!
submit vae experiment=dsprites_vae hydra.sweep.subdir=run "$@" seed=0 &&
  submit dsprites experiment=dsprites seed=0,1,2,3,4 'data.vae=${oc.env:OUT}/vae/run' "$@" ||
  status=$?
wait "$others" || status=$?
.venv/bin/rulesplit report "$OUT"
exit "$status"
