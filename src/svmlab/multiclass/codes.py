"""Code matrices: classes by outputs, with +1 and -1 for an output's two sides and 0 for neither."""

import math

import numpy as np

from svmlab.arrays import Array
from svmlab.compiled import compiled

TWO_CLASSES = np.array([[-1], [1]], np.int8)


def one_vs_rest(classes: int) -> Array:
    return 2 * np.eye(classes, dtype=np.int8) - 1


def pairs(classes: int) -> Array:
    """Each pair once, in LIBSVM's order, with the earlier class positive."""
    numbers = np.arange(classes)
    first, second = (numbers[:, None] < numbers).nonzero()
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


@compiled
def own_outputs(code: Array) -> tuple[Array, Array]:
    """For each class, the outputs that it takes part in, and its sign in each.

    Short lines are padded with one past the last output, and a sign of 0.
    """
    (classes, count), most = code.shape, 0
    for c in range(classes):
        own = 0
        for output in range(count):
            own += code[c, output] != 0
        most = max(most, own)
    outputs, signs = np.full((classes, most), count), np.zeros((classes, most))
    for c in range(classes):
        line = 0
        for output in range(count):
            if code[c, output]:
                outputs[c, line], signs[c, line] = output, code[c, output]
                line += 1
    return outputs, signs
