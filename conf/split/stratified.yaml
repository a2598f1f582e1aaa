# A random test set with the same share of each class.
_target_: svmlab.data.splits.Stratified
test_size: 0.2
