# @package _global_
# Gaussian one-vs-rest by projected gradient steps on the dual.
defaults:
  - override /data: iris
  - override /split: none
  - override /preprocess: none
  - override /backend: dual_gradient
  - override /strategy: ovr
  - override /evaluation: full

data: {features: [sepal length (cm), petal width (cm)]}
kernel: {gamma: 10}
intercept: none
backend: {rate: 0.01, steps: 1000, batch_size: 50}
expect:
  train_accuracy: [0.95, 1]
