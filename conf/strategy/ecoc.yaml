# Error-correcting output codes.
_target_: svmlab.multiclass.Ecoc
length: null  # classifiers; null is 10 log2(classes)
