_target_: null  # history/STAGE/metrics.csv alone. Name any Lightning logger here to add it.
