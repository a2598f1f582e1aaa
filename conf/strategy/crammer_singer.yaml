# One joint problem, paying for the nearest rival alone.
_target_: svmlab.multiclass.CrammerSinger
