#!/usr/bin/env bash
# Train a VAE, classify in its latent space, and write one report. OUT chooses the folder.
# Arguments are Hydra overrides for both steps, such as seed=1 or recipe=paper.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh

export OUT="${OUT:-outputs/$(date +%Y-%m-%d_%H-%M-%S)_dsprites}"
.venv/bin/rulesplit train experiment=dsprites_vae 'hydra.run.dir=${oc.env:OUT}/vae' "$@"
.venv/bin/rulesplit train experiment=dsprites 'data.vae=${oc.env:OUT}/vae' \
  'hydra.run.dir=${oc.env:OUT}/members' "$@"
echo
.venv/bin/rulesplit report "$OUT"
