# 1,797 handwritten digits at 8 x 8 (Alpaydin and Kaynak).
defaults: [_columns, _self_]
_target_: svmlab.data.sources.Bundled
name: digits
