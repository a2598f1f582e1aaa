# Three separate squares of points.
defaults: [_columns, _self_]
_target_: svmlab.data.generators.Clusters
rows: 300
dimensions: 2
