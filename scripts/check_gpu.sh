#!/usr/bin/env bash
# On a machine with a CUDA GPU: run the CUDA tests and each family of experiments, then time
# captured against eager steps and compare their weights. OUT chooses the runs' folder.
set -uo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh "[dev,docs,encoders]" || exit
.venv/bin/python -c 'import torch; print(torch.cuda.get_device_name())' 2>/dev/null || {
  echo "torch finds no CUDA device" >&2
  exit 1
}

export OUT="${OUT:-outputs/$(date +%Y-%m-%d_%H-%M-%S)_gpu}"
failed=()
train() {
  SECONDS=0
  .venv/bin/rulesplit train "experiment=$1" "${@:2}" trainer.accelerator=cuda \
    trainer.progress_bar=false "hydra.run.dir=\${oc.env:OUT}/$1" || failed+=("$1")
  echo "$1 took $SECONDS s"
}
.venv/bin/python -m pytest -q tests/training/test_capture.py tests/training/test_devices.py ||
  failed+=(tests)
train toy2d_quadratic
train toy2d_axes recipe=paper
train toy8d
train dsprites_vae model.steps=5000
train dsprites
train slack_pixels
.venv/bin/python scripts/benchmark_capture.py || failed+=(benchmark)

if ((${#failed[@]})); then
  echo "failed: ${failed[*]}" >&2
  exit 1
fi
