# Every row is tested once, out of fold. The logged model is trained on them all.
_target_: svmlab.data.splits.KFold
count: 5
