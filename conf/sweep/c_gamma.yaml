# @package _global_
# A tracked run for each C and gamma. `svmlab tune` is much faster, if one run will do.
hydra:
  sweeper:
    params:
      C: 0.1,1,10,100,1000
      kernel.gamma: 0.0001,0.001,0.01,0.1,1
      split: kfold
