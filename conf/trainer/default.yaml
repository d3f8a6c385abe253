# Add flags of Lightning's Trainer with +trainer.FLAG=...
accelerator: auto  # cuda where torch finds it, or else cpu
capture: auto  # replay the step as a CUDA graph; true also captures your own code, false nothing
threads: 1  # steps at width 64 are too small to share between threads
log_points: 50
validations: 10
progress_bar: true
checkpoint_seconds: 30  # the most training that a kill can cost
