kind: csv  # history/STAGE/metrics.csv in the run folder, and nothing else
