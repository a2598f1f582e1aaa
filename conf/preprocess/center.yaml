# Subtract the training mean.
_target_: svmlab.features.preprocessing.Center
