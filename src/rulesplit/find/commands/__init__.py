"""The command line of `find`, `predict`, `explain`, `pick`, `audit` and `monitor`."""
