# @package _global_
# A SLURM array with one GPU for each job. A requeued job goes on from its checkpoint.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  mode: MULTIRUN
  launcher:
    name: rulesplit
    partition: null  # the cluster's default
    gres: gpu:1  # null for a partition without GPUs
    nodes: 1
    tasks_per_node: 1
    cpus_per_task: 2
    mem_gb: 8
    timeout_min: 240
    max_num_timeout: 20  # how often a job that runs out of time is requeued
    array_parallelism: 64
    additional_parameters: {requeue: true}  # also after preemption or a node's failure

trainer:
  progress_bar: false
