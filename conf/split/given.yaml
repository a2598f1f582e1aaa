# The source's own test rows, such as data.test_path.
_target_: svmlab.data.splits.Given
