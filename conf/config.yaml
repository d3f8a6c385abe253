defaults:
  - _self_
  - data: grid2d
  - encoder: null
  - model: local_independence
  - finetune: null
  - trainer: default
  - logger: csv
  - experiment: null
  - optional tuned: ${experiment}/${model}
  - recipe: fast
  - optional recipe/model: ${recipe}_${model}
  - optional recipe/experiment: ${recipe}_${experiment}
  - sweep: null
  - launcher: null
  - override hydra/hydra_logging: disabled
  - override hydra/job_logging: disabled

seed: 0
task: synthetic
name: ${hydra:runtime.choices.experiment}

returns: selection_score  # the key of metrics.json that a sweeper gets; lower is better
callbacks: {}  # add one with +callbacks.NAME._target_=...

normal:  # what sets the normal model apart from one member without a penalty
  activation: relu
  start: dense
  length: 1.0  # times model.steps

baselines:
  enabled: false
  svm_rows: 10000  # its time grows with the square of the rows

explain:
  rows: 20  # test rows whose counterfactuals are measured

hydra:
  # Hydra's own files would land in a finished run's folder before we can refuse it.
  output_subdir: null
  callbacks:
    plan: {_target_: rulesplit.experiments.app.RecordPlan}
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S-%f}_${name}
  sweep:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S-%f}_sweep
    subdir: ${hydra.job.num}_${name}_seed${seed}
  help:
    template: |
      usage: rulesplit train experiment=NAME [recipe=fast|paper] [seed=0] [key=value ...] [-m]

      Trains an experiment's models, scores them, and writes a run folder, which
      hydra.run.dir=FOLDER chooses. With sweep=NAME, or -m and comma-separated values, runs many
      jobs into hydra.sweep.dir=FOLDER. The same command on the same folder goes on where it
      stopped. Add --cfg job to see the settings without training.

      $APP_CONFIG_GROUPS
