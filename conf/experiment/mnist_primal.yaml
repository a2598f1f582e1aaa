# @package _global_
# The joint hinge loss by 25 full-batch gradient steps. Published test accuracy: 42 of 43.
defaults:
  - override /data: mnist012
  - override /split: head
  - override /preprocess: center
  - override /backend: primal
  - override /strategy: weston_watkins
  - override /evaluation: full

backend: {rate: 0.0001, epochs: 25, regularization: 0.5}
expect:
  first_loss: [1.75, 2.25]
  last_loss: [0.002, 0.006]
  train_accuracy: [1, 1]
  test_correct: [42, 42]
