# One joint problem, paying for every rival within the margin.
_target_: svmlab.multiclass.WestonWatkins
