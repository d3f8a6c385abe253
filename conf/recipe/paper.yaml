# @package _global_
# What the authors ran. It stands in model/paper_*.yaml, and experiment/paper_*.yaml changes some.
recipe_name: paper
