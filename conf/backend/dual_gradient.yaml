# Projected mini-batch gradient steps on the kernel dual.
_target_: svmlab.backends.DualGradient
rate: null  # null takes the best step for each batch
steps: 1000
batch_size: 50
