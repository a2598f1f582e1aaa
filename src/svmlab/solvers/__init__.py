"""The exact solvers of `svmlab.problem`'s dual. Start with `smo`, and then read `kkt`."""
