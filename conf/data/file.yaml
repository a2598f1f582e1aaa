# Your own file: CSV, TSV, whitespace, Excel, Parquet, ARFF, LIBSVM, .mat, .npy or .npz.
defaults: [_columns, _self_]
_target_: svmlab.data.sources.File
path: null
test_path: null    # a separate test file, which implies split=given
separator: null    # null finds it, as for header and decimal
header: null
decimal: null
encoding: utf-8-sig
sheet: null        # of a workbook, or the matrix in a .mat or .npz file; null is the only one
