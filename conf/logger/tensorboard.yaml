_target_: pytorch_lightning.loggers.TensorBoardLogger
save_dir: null  # null is the run folder
name: tensorboard
default_hp_metric: false
