# A random test set, whatever its classes.
_target_: svmlab.data.splits.Random
test_size: 0.2
