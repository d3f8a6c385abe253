#!/usr/bin/env bash
# The default method on useless columns, three classes and coloured digits, on seeds 0-4.
# Usage: scripts/arrays.sh ARRAYS [OVERRIDE ...], on the folder of make_arrays.py. OUT chooses the folder.
set -euo pipefail
ARRAYS="$(realpath "${1:?usage: scripts/arrays.sh ARRAYS [OVERRIDE ...]}")"
cd "$(dirname "$0")/.."
scripts/install.sh

export OUT="${OUT:-outputs/$(date +%Y-%m-%d_%H-%M-%S)_arrays}" ARRAYS PYTHONPATH=scripts
overrides=("${@:2}")
train() {
  .venv/bin/rulesplit train experiment=arrays sweep=seeds +normal.steps=1 \
    "data.path=\${oc.env:ARRAYS}/$1.npz" "hydra.sweep.dir=\${oc.env:OUT}/$1_$2" "model=$2" \
    "${@:3}" ${overrides[@]+"${overrides[@]}"}
}
for name in quadratic_31 quadratic_31_mix0 toy8d_25 toy8d_20_mix0.875 three_classes; do
  train "$name" local_independence
done
cnn=(model.steps=600 'model.member={_target_:make_arrays.small_cnn}')
for name in coloured_0.5 coloured_0.1; do
  train "$name" local_independence "${cnn[@]}"
  train "$name" divdis "${cnn[@]}" model.lam=10 model.share_weight=1 model.learning_rate=3e-3 \
    'model.optimizer={_target_:torch.optim.Adam,weight_decay:0.003}'
done
.venv/bin/rulesplit report "$OUT"
