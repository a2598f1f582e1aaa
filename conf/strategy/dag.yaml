# The pairs of ovo, each question eliminating one class.
_target_: svmlab.multiclass.Dag
order: class  # or reliability, to ask the surest pair first
