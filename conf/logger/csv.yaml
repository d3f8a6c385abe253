# Each stage of a run passes its own `name`.
_target_: pytorch_lightning.loggers.CSVLogger
save_dir: ${hydra:runtime.output_dir}/history
version: ""
