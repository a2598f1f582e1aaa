# The fastest exact solver for the problem: smo or coordinate.
_target_: svmlab.backends.Auto
tol: 0.001      # the largest violation of optimality, as in LIBSVM
max_iter: null  # steps for each problem; null is a generous, finite limit
