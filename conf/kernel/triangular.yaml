# -|x - z|^power. Convex up to a power of 2.
_target_: svmlab.kernels.Triangular
power: 1.0
