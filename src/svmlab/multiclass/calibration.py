"""Class probabilities from the scores of any code, fitted on out-of-fold scores.

Each output's score becomes log-odds z by Platt's sigmoid (1999). A class's evidence is
-log(1 + the sum of exp(-z) over its outputs, signed in its favour), which for pairs is the
coupling of Price et al. (1995). Joint strategies' scores are comparable already, and are the
evidence themselves. A softmax, with a sharpness and a bias for each class, gives probabilities.

An SVM with class weights behaves as if each class were that many times as common, and so does its
evidence. Dividing by the weights gives true frequencies, and the decision multiplies them back.

The sigmoids start with one slope and no offset, which keeps every boundary where the SVM put it.
They depart from that only as far as the rows support, so few rows cannot spoil the predictions.
A class too small to be held out in every fold supports no departure: it loses in the folds that
take a row from it and none from its rival, so its scores show the folds and not the model.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from svmlab.arrays import Array
from svmlab.multiclass.decoder import Decoder

FOLDS = 5


@dataclass(frozen=True)
class Calibration:
    slopes: Array
    offsets: Array
    sharpness: float
    joint: bool
    class_weights: Array
    """A positive factor for each class."""
    biases: Array
    """Added to each class's sharpened evidence."""

    def probabilities(self, decoder: Decoder, scores: Array) -> Array:
        """Classes by rows, from outputs by rows."""
        logits = self.sharpness * self.evidence(decoder, scores)
        return _softmax(logits + (self.biases - np.log(self.class_weights))[:, None])

    def evidence(self, decoder: Decoder, scores: Array) -> Array:
        odds = self.slopes[:, None] * scores + self.offsets[:, None]
        if self.joint:
            return odds
        against = np.exp(-decoder.margins(odds).clip(-300, 300))
        return -np.log1p(against.sum(axis=1))

    @property
    def threshold(self) -> float:
        """For a model with one output, the score at which its decision changes."""
        lean = (self.biases[1] - self.biases[0]) / self.sharpness
        return float(-(self.offsets[0] + lean) / self.slopes[0])


def calibrate(
    decoder: Decoder,
    joint: bool,
    scores: Array,
    labels: Array,
    weights: Array,
    class_weights: Array,
    sizes: Array,
) -> Calibration:
    """`weights` are the rows' own, without the `class_weights` that the SVM was trained with.

    `sizes` count each class's groups, or its rows if there are no groups.
    """
    from scipy.optimize import minimize_scalar

    weights, count = weights / weights.mean(), len(scores)
    if joint:
        slopes, offsets = np.full(count, 2 / (scores.std(axis=1).mean() or 1)), np.zeros(count)
    else:
        slopes, offsets = _sigmoids(decoder.code, scores, labels, weights, class_weights, sizes)
    no_biases = np.zeros(len(class_weights))
    unsharpened = Calibration(slopes, offsets, 1.0, joint, class_weights, no_biases)
    parts = np.array_split(scores, 1 + scores.size // 2**20, axis=1)
    evidence = np.hstack([unsharpened.evidence(decoder, part) for part in parts])
    own = labels, np.arange(len(labels))

    def chances(sharpness: float, biases: Array) -> Array:
        return _softmax(sharpness * evidence + (biases - np.log(class_weights))[:, None])

    def log_loss(p: Array) -> float:
        return float(-weights @ np.log(p[own] + 1e-300))

    def best_sharpness(biases: Array) -> float:
        best = minimize_scalar(  # the second term leaves it near 1 if the rows are few
            lambda log: log_loss(chances(np.exp(log), biases)) + 5 * log**2,
            bounds=(-3, 3),
            method="bounded",
            options={"xatol": 1e-3},
        )
        return float(np.exp(best.x))

    sharpness = best_sharpness(no_biases)

    def loss(biases: Array) -> tuple[float, Array]:
        p = chances(sharpness, biases)
        return log_loss(p), p @ weights - np.bincount(labels, weights, len(p))

    start = chances(sharpness, no_biases)
    biases = _shrunk_minimum(loss, (start * (1 - start)) @ weights, sizes >= FOLDS)
    # The sigmoids were fitted to these same rows, which makes their evidence look surer than it is.
    # So the softmax may soften it, but not sharpen it.
    sharpness = best_sharpness(biases) if joint else min(best_sharpness(biases), 1.0)
    return replace(unsharpened, sharpness=sharpness, biases=biases)


def _softmax(values: Array) -> Array:
    powers = np.exp(values - values.max(axis=0))
    return powers / powers.sum(axis=0)


def _sigmoids(
    code: Array, scores: Array, labels: Array, weights: Array, class_weights: Array, sizes: Array
) -> tuple[Array, Array]:
    """Each output's slope and offset, by logistic regression on the rows of its own classes."""
    from scipy.optimize import minimize_scalar
    from scipy.special import expit

    count = len(scores)
    outputs, rows = (code.T != 0).take(labels, axis=1).nonzero()
    lengths = np.bincount(outputs, minlength=count)
    x, is_positive = scores[outputs, rows], code[labels[rows], outputs] > 0

    def by_output(values: Array) -> Array:
        return np.add.reduceat(values, lengths.cumsum() - lengths)

    # Class weights shift the log-odds between two sides by a known amount. Within a side they
    # weigh its classes against each other.
    sides, factors, w = 2 * outputs + is_positive, class_weights[labels[rows]], weights[rows]
    side_factors = np.bincount(sides, w * factors) / np.bincount(sides, w)
    shift = np.diff(np.log(side_factors))[::2][outputs]
    w = w * factors / side_factors[sides]
    # Targets just short of 0 and 1 keep the slope finite where the classes are separable.
    targets = np.where(is_positive, len(x) + 1, 1) / (len(x) + 2)

    def log_loss(z: Array) -> float:
        softplus = np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))  # `logaddexp` is not vectorised
        return float(w @ (softplus - targets * z))

    size = np.sqrt(np.mean(x * x)) or 1.0
    best = minimize_scalar(  # the second term keeps a few rows from flattening the sigmoid
        lambda slope: log_loss(slope / size * x - shift) + max(2 - slope, 0) ** 2 / 4,
        bounds=(0.1, 100),
        method="bounded",
    )
    common_slope = best.x / size
    common = common_slope * x - shift

    # Centred and scaled like this, each output's two parameters have the same curvature.
    curvature = w * (expit(common) * expit(-common) + 1e-9)
    totals = by_output(curvature)
    centres = by_output(curvature * x) / totals
    x = x - centres[outputs]
    spreads = np.sqrt(by_output(curvature * x * x) / totals).clip(1e-3 * size)
    x /= spreads[outputs]

    def loss(changes: Array) -> tuple[float, Array]:
        z = common + changes[:count].repeat(lengths) * x + changes[count:].repeat(lengths)
        errors = w * ((1 + np.tanh(z / 2)) / 2 - targets)  # the sigmoid, faster than `expit`
        return log_loss(z), np.concatenate([by_output(errors * x), by_output(errors)])

    is_free = np.minimum(sizes @ (code > 0), sizes @ (code < 0)) >= FOLDS
    steeper, higher = _shrunk_minimum(loss, np.tile(totals, 2), np.tile(is_free, 2)).reshape(2, -1)
    slopes = np.maximum(common_slope + steeper / spreads, 0.1 / size)  # no model is inverted
    return slopes, higher - (slopes - common_slope) * centres


def _shrunk_minimum(
    loss: Callable[[Array], tuple[float, Array]], curvatures: Array, is_free: Array
) -> Array:
    """Minimise a log loss, given with its gradient, under a normal prior about zero.

    The prior's variance is the one under which the rows are most likely (empirical Bayes), with
    the loss taken as a parabola of these curvatures. It vanishes if chance explains the gradient.
    Parameters that are not free stay at zero.
    """
    from scipy.optimize import minimize, minimize_scalar

    squares = loss(np.zeros(len(curvatures)))[1] ** 2

    def deviance(log_variance: float) -> float:
        variance = np.exp(log_variance)
        growth = 1 + variance * curvatures
        return float(np.sum(np.log(growth) - variance * squares / growth, where=is_free))

    variance = np.exp(minimize_scalar(deviance, bounds=(-12, 3), method="bounded").x)
    units = is_free / np.sqrt(curvatures + 1 / variance)  # these condition the problem well

    def penalised(scaled: Array) -> tuple[float, Array]:
        point = units * scaled
        value, gradient = loss(point)
        return value + point @ point / (2 * variance), units * (gradient + point / variance)

    start = np.zeros(len(curvatures))
    return units * minimize(penalised, start, jac=True, method="L-BFGS-B", tol=1e-10).x
