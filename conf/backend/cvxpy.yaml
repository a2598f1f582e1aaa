# The dual quadratic program as the textbook states it. Exact, for small problems.
_target_: svmlab.backends.CvxpyDual
