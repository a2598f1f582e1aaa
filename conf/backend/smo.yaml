# Block decomposition with sequential minimal optimisation. Exact, for every kernel.
_target_: svmlab.backends.Smo
tol: 0.001      # the largest violation of optimality, as in LIBSVM
max_iter: null  # steps for each problem; null is a generous, finite limit
