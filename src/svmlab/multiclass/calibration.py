"""Class probabilities from the scores of any code, fitted on out-of-fold scores.

Each output's score becomes log-odds z by Platt's sigmoid (1999). A class's evidence is
-log(1 + the sum of exp(-z) over its outputs, signed in its favour), which for pairs is the
coupling of Price et al. (1995). A softmax with one fitted sharpness turns evidence into
probabilities. Joint strategies' scores are comparable already, and are the evidence themselves.
"""

from dataclasses import dataclass

import numpy as np

from svmlab.arrays import Array
from svmlab.multiclass.decoder import Decoder


@dataclass(frozen=True)
class Calibration:
    slopes: Array
    offsets: Array
    sharpness: float
    joint: bool

    def probabilities(self, decoder: Decoder, scores: Array) -> Array:
        """Classes by rows, from outputs by rows."""
        return _softmax(self.sharpness * self.evidence(decoder, scores))

    def evidence(self, decoder: Decoder, scores: Array) -> Array:
        odds = self.slopes[:, None] * scores + self.offsets[:, None]
        if self.joint:
            return odds
        against = np.exp(-decoder.margins(odds).clip(-300, 300))
        return -np.log1p(against.sum(axis=1))


def calibrate(
    decoder: Decoder, joint: bool, scores: Array, labels: Array, weights: Array
) -> Calibration:
    from scipy.optimize import minimize_scalar

    weights = weights / weights.mean()
    slopes, offsets = (
        np.full(len(scores), 2 / (scores.std(axis=1).mean() or 1)),
        np.zeros(len(scores)),
    )
    for output in range(0 if joint else len(scores)):
        signs = decoder.code[labels, output]
        rows = np.flatnonzero(signs)
        slopes[output], offsets[output] = _platt(scores[output, rows], signs[rows], weights[rows])

    unsharpened = Calibration(slopes, offsets, 1.0, joint)
    parts = np.array_split(scores, 1 + scores.size // 2**20, axis=1)
    evidence = np.hstack([unsharpened.evidence(decoder, part) for part in parts])
    evidence -= evidence.max(axis=0)
    own = evidence[labels, np.arange(len(labels))]

    def log_loss(log_sharpness: float) -> float:
        sharpness = np.exp(log_sharpness)
        losses = np.log(np.exp(sharpness * evidence).sum(axis=0)) - sharpness * own
        return float(weights @ losses + 5 * log_sharpness**2)  # few rows leave it near 1

    best = minimize_scalar(log_loss, bounds=(-3, 3), method="bounded", options={"xatol": 1e-3})
    return Calibration(slopes, offsets, float(np.exp(best.x)), joint)


def _softmax(values: Array) -> Array:
    powers = np.exp(values - values.max(axis=0))
    return powers / powers.sum(axis=0)


def _platt(scores: Array, signs: Array, weights: Array) -> tuple[float, float]:
    """Logistic regression on one score by damped Newton steps, with Platt's softened targets.

    A weak prior and a floor keep the slope positive, so that a few rows cannot invert a model.
    """
    positives, negatives = weights[signs > 0].sum(), weights[signs < 0].sum()
    targets = np.where(signs > 0, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    spread = max(scores.std(), 1e-3 * np.abs(scores).max(), 1e-12)
    X = np.stack([scores / spread, np.ones_like(scores)])
    prior, firmness = np.array([2.0, 0.0]), np.array([0.5, 0.01])

    def loss(w: Array) -> float:
        z = w @ X
        return float(weights @ (np.logaddexp(0, z) - targets * z) + firmness @ (w - prior) ** 2 / 2)

    w, here = prior, loss(prior)
    for _ in range(50):
        p = (1 + np.tanh(w @ X / 2)) / 2
        gradient = X @ (weights * (p - targets)) + firmness * (w - prior)
        step = np.linalg.solve((X * (weights * p * (1 - p))) @ X.T + np.diag(firmness), gradient)
        if gradient @ step < 1e-6:
            break
        while (there := loss(w - step)) > here + 1e-9:
            step /= 2
        w, here = w - step, there
    return max(w[0], 0.1) / spread, w[1]
