# A classifier for each class against the rest.
_target_: svmlab.multiclass.OneVsRest
resolve: score  # or margin, to compare distances from the boundaries
balance: false  # weigh each class as much as its rest
