# Zero mean and unit variance. Sparse data is scaled, but not centred.
_target_: svmlab.model.preprocessing.Standardize
