# @package _global_
# The one widest separating line: w = (6.31579, -5.26316), b = -17.31579.
defaults:
  - override /data: iris
  - override /split: none
  - override /preprocess: none
  - override /kernel: linear
  - override /evaluation: full

data: {classes: [setosa, versicolor], features: [0, 1]}
C: .inf
expect:
  functional_margin: [0.999, 1.001]
  geometric_margin: [0.1215, 0.1217]
