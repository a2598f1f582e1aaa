# tanh(gamma x.z + coef0). Not convex, so there is no duality gap.
_target_: svmlab.kernels.Sigmoid
gamma: scale  # a number, scale for 1 / (features x variance), or auto for 1 / features
coef0: 0.0
