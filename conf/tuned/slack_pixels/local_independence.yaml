# @package model
_target_: rulesplit.training.local_independence.OrthogonalGradients  # the penalty alone is on trial
