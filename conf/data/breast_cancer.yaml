# 569 tumours, benign or malignant (Wolberg, Street and Mangasarian).
defaults: [_columns, _self_]
_target_: svmlab.data.sources.Bundled
name: breast_cancer
