# Whole groups, named by data.group or a repeating identifier, are the test set.
_target_: svmlab.data.splits.Group
test_size: 0.2
