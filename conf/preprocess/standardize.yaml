# Zero mean and unit variance. Sparse data is scaled, but not centred.
# Unless this is asked for by name, sparse data that is under 5% filled gets minmax.
_target_: svmlab.features.preprocessing.Standardize
