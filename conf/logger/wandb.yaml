kind: wandb  # the same files, mirrored to Weights & Biases
project: rulesplit
entity: null
group: null  # null is the name of the sweep's folder, or else of the run's
mode: auto  # online where there is a login, or else offline
