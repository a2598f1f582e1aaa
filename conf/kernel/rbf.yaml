# exp(-gamma |x - z|^2)
_target_: svmlab.kernels.Gaussian
gamma: scale  # a number, scale for 1 / (features x variance), or auto for 1 / features
