# @package _global_
# Every kernel, over three splits.
hydra:
  sweeper:
    params:
      kernel: linear,rbf,poly,sigmoid,triangular
      seed: 0,1,2
