# @package _global_
# Our settings. They are in model/*_fast.yaml, and experiment/*_fast.yaml changes some.
recipe_name: fast
