#!/usr/bin/env bash
# Remove one term or choice of our method at a time, on seeds 0-4, with no restarts to hide a failure.
# Usage: scripts/ablations.sh ARRAYS, on the folder of make_arrays.py. OUT chooses the folder.
set -euo pipefail
ARRAYS="$(realpath "${1:?usage: scripts/ablations.sh ARRAYS}")"
cd "$(dirname "$0")/.."
scripts/install.sh "[encoders]"

export OUT="${OUT:-outputs/$(date +%Y-%m-%d_%H-%M-%S)_ablations}" ARRAYS PYTHONPATH=scripts
train() {
  .venv/bin/rulesplit train sweep=seeds model.attempts=1 explain.rows=0 +normal.steps=1 \
    "hydra.sweep.dir=\${oc.env:OUT}/$1" "${@:2}"
}
in_the_box() {
  train "toys_$1" experiment=toy2d_quadratic,toy2d_oblique,toy8d baselines.enabled=false "${@:2}"
}
in_the_box whole
in_the_box no_cos2 model.lam=0
in_the_box no_logarithm model._target_=ablated.WithoutLogarithm
in_the_box no_rest model._target_=ablated.WithoutRest
in_the_box no_correlation model.correlation_weight=0
in_the_box no_evenness model._target_=ablated.WithoutEvenness
in_the_box no_sparsity model.sparsity_weight=0
in_the_box no_guard model.guard=0
in_the_box no_ramps 'model.lam_ramp=[0,0]' 'model.correlation_ramp=[0,0]'
in_the_box relu model.activation=relu model.start=dense

among_useless_columns() {
  train "useless_$1" experiment=arrays "data.path=\${oc.env:ARRAYS}/$2.npz" "${@:3}"
}
among_useless_columns no_sparsity quadratic_31 model.sparsity_weight=0
among_useless_columns dense_start toy8d_25 model.start=dense

on_unlabelled_rows() {
  train "features_$1" experiment=dominoes,backgrounds,reviews +encoder.size=null data.mix=0.1 "${@:2}"
  train "dsprites_$1" experiment=dsprites "${@:2}"
  train "cnn_$1" experiment=coloured_digits "${@:2}"
}
on_unlabelled_rows whole
on_unlabelled_rows no_scarcity model.scarcity_weight=0
on_unlabelled_rows no_logits model.logit_weight=0
on_unlabelled_rows with_the_box model.box_weight=0.5
train features_no_unmixing experiment=dominoes,backgrounds,reviews +encoder.size=null data.mix=0.1 \
  model._target_=ablated.WithoutUnmixing
.venv/bin/rulesplit report "$OUT"
