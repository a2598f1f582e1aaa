# The dual quadratic program as the textbook states it. Exact, for small problems.
_target_: svmlab.backends.CvxpyDual
tol: 0.001      # the largest relative duality gap that counts as converged
max_iter: null  # interior-point steps for each problem; null is 200
