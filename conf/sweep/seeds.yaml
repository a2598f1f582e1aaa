# @package _global_
# How much the score owes to the split.
hydra:
  sweeper:
    params:
      seed: range(10)
