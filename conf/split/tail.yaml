# The last rows are the test set, for rows in order of time.
_target_: svmlab.data.splits.Tail
test_size: 0.2
