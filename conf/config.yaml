defaults:
  - _self_
  - data: grid2d
  - model: local_independence
  - trainer: default
  - logger: csv
  - recipe: fast
  - recipe/model: ${model}_${recipe}
  - optional recipe/experiment: ${experiment}_${recipe}
  - experiment: null
  - override hydra/hydra_logging: disabled
  - override hydra/job_logging: disabled

seed: 0
task: synthetic
name: ${hydra:runtime.choices.experiment}

baselines:
  enabled: false

hydra:
  # Hydra's own files would land in a finished run's folder before we can refuse it.
  output_subdir: null
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S-%f}_${name}
  sweep:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S-%f}_sweep
    subdir: ${hydra.job.num}_${name}_seed${seed}
  help:
    template: |
      usage: rulesplit train experiment=NAME [recipe=fast|paper] [seed=0] [key=value ...] [-m]

      Trains the ensemble and a normal model, scores both, and writes a run folder.
      Choose the folder with hydra.run.dir=FOLDER. With -m, sweep comma-separated values
      into hydra.sweep.dir=FOLDER. Add --cfg job to see the settings without training.

      $APP_CONFIG_GROUPS
