# A classifier for each pair of classes, and a vote.
_target_: svmlab.multiclass.OneVsOne
