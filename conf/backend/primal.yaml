# Gradient descent on the hinge loss of a linear model.
_target_: svmlab.backends.Primal
rate: null            # a number takes plain steps of that size; null adapts them
epochs: 1000
batch_size: null      # null is the full batch
shuffle: true
gradient: vectorized  # or loops, or numerical
margin: 1.0
penalty: frobenius    # squared; or spectral
regularization: null  # lambda; null is 1 / (2 C rows)
defaults:
  - override /kernel@_global_.kernel: linear
