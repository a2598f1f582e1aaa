# An approximation for large data: a Nystrom factor and a linear solver.
_target_: svmlab.backends.LowRank
landmarks: 500  # more is closer to exact, and slower
tol: 0.1
max_iter: null
