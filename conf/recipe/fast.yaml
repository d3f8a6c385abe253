# @package _global_
# Our settings. They stand in model/ and experiment/, and tuned/ changes some for a method.
recipe_name: fast
