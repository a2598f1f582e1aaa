# (gamma x.z + coef0)^degree
_target_: svmlab.kernels.Polynomial
gamma: scale  # a number, scale for 1 / (features x variance), or auto for 1 / features
degree: 3
coef0: 0.0
