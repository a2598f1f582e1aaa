# The first rows are the test set.
_target_: svmlab.data.splits.Head
test_size: 0.2
