# @package _global_
# Every multiclass strategy, over three splits.
hydra:
  sweeper:
    params:
      strategy: ovo,ovr,dag,tree,ecoc,weston_watkins,crammer_singer
      seed: 0,1,2
