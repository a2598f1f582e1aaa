# Each plot is drawn only where it applies.
plots: [confusion, regions, calibration, misclassified, weights, structure]
importance: false  # permutation importance of each column
