# @package _global_
# The dual quadratic program on the halfplane, with the kernel exp(-d^2 / 8).
defaults:
  - override /data: halfplane
  - override /split: random
  - override /preprocess: none
  - override /backend: cvxpy
  - override /evaluation: full

split: {test_size: 0.5}
kernel: {gamma: 0.125}
C: 10
expect:
  test_accuracy: [0.97, 1]
