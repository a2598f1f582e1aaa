# Standard-normal points; class 1 where |x| < 1.
defaults: [_columns, _self_]
_target_: svmlab.data.generators.Ball
rows: 1000
dimensions: 3
