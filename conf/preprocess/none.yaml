# No scaling. Missing cells are still filled, and categories encoded.
_target_: svmlab.features.preprocessing.Scaling
