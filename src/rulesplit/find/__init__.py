"""Everything behind `rulesplit find`: its commands, the estimators and the model folder."""
