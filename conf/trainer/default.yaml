accelerator: auto  # cuda where torch finds it, or else cpu
threads: 1  # at width 64 a second thread costs more CPU time than it saves
log_points: 50
validations: 10
progress_bar: true
