# x.z
_target_: svmlab.kernels.Linear
