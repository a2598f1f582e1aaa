"""Code matrices: classes by outputs, with +1 and -1 for an output's two sides and 0 for neither."""

import math

import numpy as np

from svmlab.arrays import Array

TWO_CLASSES = np.array([[-1], [1]], np.int8)


def one_vs_rest(classes: int) -> Array:
    return 2 * np.eye(classes, dtype=np.int8) - 1


def pairs(classes: int) -> Array:
    """Each pair once, in LIBSVM's order, with the earlier class positive."""
    first, second = np.triu_indices(classes, 1)
    code, outputs = np.zeros((classes, len(first)), np.int8), np.arange(len(first))
    code[first, outputs], code[second, outputs] = 1, -1
    return code


def tree(distances: Array) -> Array:
    """A binary tree, root first, whose every split parts the most distant groups of classes."""
    from scipy.cluster.hierarchy import linkage

    classes = len(distances)
    merges = linkage(distances[np.triu_indices(classes, 1)], method="average")
    members, code = [[c] for c in range(classes)], np.zeros((classes, classes - 1), np.int8)
    for output, (left, right) in enumerate(merges[:, :2].astype(int)):
        code[members[left], output], code[members[right], output] = 1, -1
        members.append(members[left] + members[right])
    return code[:, ::-1].copy()


def error_correcting(classes: int, length: int | None, seed: int) -> Array:
    """Every split if they are few, else the best of many random codes (Allwein et al., 2000)."""
    length = length or math.ceil(10 * math.log2(classes))
    if (splits := 2 ** (classes - 1) - 1) <= length:
        bits = (np.arange(1, splits + 1) >> np.arange(classes)[:, None]) & 1
        return (2 * bits - 1).astype(np.int8)
    random = np.random.default_rng(seed)
    halves = np.tile(np.resize([1.0, -1.0], (classes, 1)), length)
    candidates = [random.permuted(halves, axis=0) for _ in range(100)]
    return max(candidates, key=closest_codewords).astype(np.int8)


def closest_codewords(code: Array) -> float:
    """The least Hamming distance between two classes."""
    agreement = code.astype(float) @ code.T
    return float(code.shape[1] - agreement[np.triu_indices(len(code), 1)].max()) / 2


def outputs_by_class(code: Array) -> Array:
    """For each class, the outputs that it takes part in, padded with one past the last output."""
    counts = np.count_nonzero(code, axis=1)
    table = np.full((len(code), counts.max()), code.shape[1])
    table[np.arange(counts.max()) < counts[:, None]] = np.nonzero(code)[1]
    return table
