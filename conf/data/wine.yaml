# 178 wines of 3 cultivars (Forina).
defaults: [_columns, _self_]
_target_: svmlab.data.sources.Bundled
name: wine
