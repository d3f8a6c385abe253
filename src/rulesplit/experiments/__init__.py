"""The door of `rulesplit train`: the Hydra app, run folders, sweeps, loggers and scoring."""
