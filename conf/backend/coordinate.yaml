# Dual coordinate descent. Exact, for linear models.
_target_: svmlab.backends.Coordinate
tol: 0.001      # the largest violation of optimality, as in LIBSVM
max_iter: null  # steps for each problem; null is a generous, finite limit
defaults:
  - override /kernel@_global_.kernel: linear
