"""What things cost, in nanoseconds on one core, and the sizes at which one method beats another.

These choose between methods that reach the same optimum, and never depend on a clock, so that a fit
repeats exactly. Each need only be right within a factor of two or three. They were measured on an
AMD Zen 5 core. `python -m pipelines.bench.costs` measures the first group again, and prints each
beside its value here. The break-even points were found by halving and doubling each under
`make bench`.
"""

# Measured.
KERNEL_VALUE = 0.2
"""Applying a built-in formula to one inner product, in single precision."""
DENSE_TERM = 1 / 120
"""One feature's part of that inner product."""
SPARSE_TERM, WIDE_SPARSE_TERM = 1 / 60, 1 / 20
"""One stored value's part, while the product's panel fits in cache, and on more features."""
STORED_VALUE = 0.1
"""Adding a stored kernel value to a gradient."""
GATHERED_VALUE = 0.3
"""Copying a stored kernel value into a smaller block."""
FRESH_VALUE = 0.5
"""Writing a kernel value and its mirror image to memory that was not in use."""
KKT_ROW = 2.0
"""One pass of the KKT test over one coefficient. Ranking a row for the working set takes two."""
PAIR_STEP, PAIR_STEP_BYTE = 60.0, 1 / 25
"""One SMO step: a fixed part, and a part for each byte of a row of its block."""
NEWTON_STEP, NEWTON_SQUARE, NEWTON_CUBE = 1e5, 3.0, 1 / 50
"""One Newton step on n coefficients: a fixed part, the parts that grow as n², and Cholesky's n³."""

# Estimated from those.
PYTHON_KERNEL_VALUE = 5.0
"""A value of a user's own kernel, whose true cost cannot be known."""
COORDINATE_STEP, COORDINATE_KERNEL_VALUES = 20.0, 30
"""One step of coordinate descent: a fixed part, and its two passes over a row in random order."""
PROJECTION_KERNEL_VALUES = 20
"""One row's product with one weight vector, which has no tile to keep either in cache."""
LINEAR_OUTPUT, LINEAR_TERM = 4.0, 1 / 50
"""One output of a linear model on one row, and one feature's part of it."""
COEFFICIENT = 1 / 30
"""Multiplying a kernel value by one coefficient, in prediction."""
PLAIN_CALL, PLAIN_VALUE, PLAIN_TERM = 1e5, 10.0, 0.4
"""A prediction in NumPy alone: a fixed part, each kernel value or vote, and each feature of one."""

# Break-even points.
PANEL_FEATURES = 400
"""On more features than this, a sparse product's panel leaves the cache."""
WORTH_STORING = 0.7
"""A cheaper kernel value is recomputed faster than it is stored and read."""
CHUNKED_VALUE = 0.6
"""What the rounds of chunking add to each kernel value that they compute."""
SMALL_PROBLEM, TINY_PROBLEM = 3e5, 2e4
"""If a problem's kernel costs less, Python's overhead would outlast its solution, so it is solved
in a batch. A batch computes K for each problem, which pays less if they could have shared one,
or if there is only one problem to pay Python for."""
WORTH_A_THREAD, WORTH_SPLITTING = 1e5, 2e5
"""Shorter problems, and shorter pieces of a loop, only make the threads queue for the GIL."""
WORTH_A_POOL = 3e5
"""Multiplications in a fit's largest product. On fewer, BLAS keeps to one thread by itself."""
RELEASES_THE_GIL = 2e5
"""Values that a NumPy step must read for other threads to gain while it runs."""
WORTH_SINGLE_PRECISION, WORTH_THREADS = 1e4, 5e4
"""A shorter prediction gains nothing from single precision, or from threads."""

# Waits.
LOADING, COMPILING = 1e8, 3e9
"""Somewhat less than starting Numba, and than compiling the loops of prediction."""
BETWEEN_CHECKS = 1e8
"""The longest stretch of compiled work, so that Ctrl-C is answered."""
LONG_FIT = 30e9
"""A fit that may take longer says so when it starts."""
