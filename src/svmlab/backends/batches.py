"""Mini-batches for the gradient methods."""

from collections.abc import Iterator

import numpy as np

from svmlab.arrays import Array

WHOLE = slice(None)


def batches(
    count: int, size: int | None, shuffle: bool, random: np.random.Generator
) -> Iterator[Array | slice]:
    """One epoch over `count` rows. A last short batch is kept; a size of None is all rows."""
    if size is None or size >= count:
        yield WHOLE
        return
    order = random.permutation(count) if shuffle else np.arange(count)
    for start in range(0, count, size):
        yield order[start : start + size]
