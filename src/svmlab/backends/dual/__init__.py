"""The parts of the two exact compiled solvers, `smo` and `coordinate`."""
