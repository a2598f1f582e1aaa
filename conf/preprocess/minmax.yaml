# Scale to [-1, 1]. Sparse data is divided by its largest magnitude.
_target_: svmlab.features.preprocessing.MinMax
