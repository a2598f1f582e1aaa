# Splits the classes in two, recursively, by their distance in kernel space.
_target_: svmlab.multiclass.Tree
