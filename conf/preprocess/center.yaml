# Subtract the training mean.
_target_: svmlab.model.preprocessing.Center
