# 150 flowers of 3 species (Fisher).
defaults: [_columns, _self_]
_target_: svmlab.data.sources.Bundled
name: iris
