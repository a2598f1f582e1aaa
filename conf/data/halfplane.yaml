# Standard-normal points; class 1 where x1 + x2 > 1.
defaults: [_columns, _self_]
_target_: svmlab.data.generators.Halfplane
rows: 1000
dimensions: 2
