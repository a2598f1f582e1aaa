# @package _global_
# Setosa against versicolor on two features. Whether it scores 100% depends on the shuffle.
defaults:
  - override /data: iris
  - override /split: random
  - override /preprocess: none
  - override /kernel: linear
  - override /evaluation: full

data: {classes: [setosa, versicolor], features: [0, 1]}
C: 10
expect:
  test_accuracy: [0.9, 1]
