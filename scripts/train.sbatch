#!/usr/bin/env bash
# One job without a launcher. From the clone, after scripts/install.sh:
#   sbatch --partition=gpu scripts/train.sbatch experiment=dsprites_vae recipe=paper
#SBATCH --job-name=rulesplit
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=2
#SBATCH --mem=8G
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
#SBATCH --open-mode=append
#SBATCH --output=outputs/slurm_%j.log

# Shortly before the time limit, ask to be requeued. The job keeps its number, and so its folder.
trap 'scontrol requeue "$SLURM_JOB_ID"; wait' USR1
trap 'kill "$!"; wait' TERM # let it save a checkpoint
.venv/bin/rulesplit train "hydra.run.dir=outputs/slurm_$SLURM_JOB_ID" trainer.progress_bar=false "$@" &
wait "$!"
