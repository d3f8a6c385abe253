"""The door of `rulesplit find`: its commands, the estimators and the model folder."""
