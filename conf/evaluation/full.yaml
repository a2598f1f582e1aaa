# Every plot that applies.
plots: [confusion, regions, calibration, misclassified, weights, structure,
        history, slack, claims, hyperplanes, solid]
importance: false
