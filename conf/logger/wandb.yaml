_target_: rulesplit.experiments.wandb_logger.QueuedWandbLogger
project: rulesplit
entity: null
group: null  # null is the name of the sweep's folder, or else of the run's
mode: auto  # online where there is a login, or else offline
timeout: 20  # seconds without an answer, after which the run is recorded offline
