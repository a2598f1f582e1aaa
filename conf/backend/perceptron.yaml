# Stops at the first separating line. The baseline that motivates the margin.
_target_: svmlab.backends.Perceptron
epochs: 200
defaults:
  - override /kernel@_global_.kernel: linear
