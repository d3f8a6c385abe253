# @package _global_
# What the authors ran. It is in model/*_paper.yaml, and experiment/*_paper.yaml changes some.
recipe_name: paper
