# Every row trains, and none tests.
_target_: svmlab.data.splits.Split
