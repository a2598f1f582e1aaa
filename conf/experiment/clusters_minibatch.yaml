# @package _global_
# Shuffled mini-batches and a finite-difference gradient, without a bias.
defaults:
  - override /data: clusters
  - override /split: none
  - override /preprocess: none
  - override /backend: primal
  - override /strategy: weston_watkins
  - override /evaluation: full

intercept: none
backend: {rate: 0.001, epochs: 1000, batch_size: 30, regularization: 0.001, gradient: numerical}
expect:
  train_accuracy: [1, 1]
