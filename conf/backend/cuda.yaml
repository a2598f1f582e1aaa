# smo on an NVIDIA GPU, which needs the cuda12 or cuda13 extra. Exact, for the five kernels.
_target_: svmlab.backends.Cuda
tol: 0.001       # the largest violation of optimality, as in LIBSVM
max_iter: null   # steps for each problem; null is a generous, finite limit
memory_mb: null  # for kernel values on the card; null is the run's own if set, or 60% of what is free
