# A set from openml.org by name, cached in SVMLAB_DATA (default data/).
defaults: [_columns, _self_]
_target_: svmlab.data.sources.OpenML
name: null
version: 1
