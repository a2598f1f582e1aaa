# All metrics, but one plot. The default in a sweep.
plots: [confusion]
importance: false
