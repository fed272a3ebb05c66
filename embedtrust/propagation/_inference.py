"""Steps 2 and 3: from the evidence and the priors to class probabilities, in either of two ways."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from embedtrust.propagation._borders import Borders
from embedtrust.propagation._confidence import Confidence
from embedtrust.propagation._evidence import Evidence
from embedtrust.propagation._priors import matching_offsets
from embedtrust.propagation._rules import CalibratedRule, Extension, PublishedRule
from embedtrust.propagation._solve import normalize_rows

# How strongly a class is held to its prior; and without one, to an equal share.
PULL = 3.0
STAND_IN_PULL = 0.5


class Inference(ABC):
    """The probabilities of the fitted rows under one set of priors, and the way to new rows'."""

    mass: NDArray[np.float64]
    _rule: PublishedRule | CalibratedRule

    def __init__(self, evidence: Evidence, priors: NDArray[np.float64], pull: float) -> None:
        self._evidence, self.priors = evidence, priors
        labels, reached = evidence.labels, evidence.reached
        fixed = np.full(len(reached), -1)
        fixed[labels.rows] = np.where(labels.believed, labels.codes, -1)
        self.probabilities = np.tile(priors, (len(reached), 1))
        self.probabilities[reached] = self._fit(fixed[reached], pull)
        self.probabilities[labels.rows] *= 1 - labels.confidence[:, None]
        self.probabilities[labels.rows, labels.codes] += labels.confidence
        self.extend = Extension(priors, self.probabilities, reached, self._rule)

    @abstractmethod
    def _fit(self, fixed: NDArray[np.intp], pull: float) -> NDArray[np.float64]:
        """Return the reached rows' probabilities. `fixed` is the class of those with a label."""


class Published(Inference):
    """Multiply each class's column of P by its prior over its mass, and scale rows to sum to 1."""

    def _fit(self, fixed: NDArray[np.intp], pull: float) -> NDArray[np.float64]:
        P = self._evidence.propagated[self._evidence.reached]
        self.mass = P.sum(axis=0)
        weights = self.priors / self.mass
        if pull == np.inf:
            known = np.bincount(fixed[fixed >= 0], minlength=P.shape[1])
            wanted = np.maximum(self.priors * len(P) - known, 0)
            log_odds = np.log(np.maximum(P[fixed < 0], 1e-100))
            weights = np.exp(matching_offsets(log_odds, wanted, np.log(weights)))
        self._rule = PublishedRule(self._evidence.propagated, weights)
        return normalize_rows(P * weights)


class Calibrated(Inference):
    """Place the borders between the classes, and then judge how sure each row's class is."""

    def _fit(self, fixed: NDArray[np.intp], pull: float) -> NDArray[np.float64]:
        rows, landmarks = self._evidence.rows, self._evidence.landmarks
        assert rows is not None
        assert landmarks is not None
        # Labels are seldom a random sample, so their counts must not move a border.
        shares = np.full_like(self.priors, 1 / len(self.priors)) if pull < PULL else self.priors
        borders, log_odds = Borders.fit(rows, fixed, shares, pull)
        confidence = Confidence.fit(self._evidence, rows, log_odds.argmax(axis=1))
        walks = rows.propagated, rows.steps, rows.confidence
        self._rule = CalibratedRule(self._evidence.reached, *walks, landmarks, borders, confidence)
        probabilities = confidence.probabilities(rows, log_odds)
        self.mass = probabilities.sum(axis=0)
        return probabilities


def without_priors(evidence: Evidence) -> NDArray[np.float64]:
    """Return the calibrated probabilities with no pull towards any shares."""
    n_classes = len(evidence.labels.counts)
    return Calibrated(evidence, np.full(n_classes, 1 / n_classes), 0).probabilities


def infer(evidence: Evidence, priors: NDArray[np.float64] | None, prior_mode: str) -> Inference:
    """Apply `priors`, or if there are none, the labels' counts plus one each."""
    pull = np.inf if prior_mode == "match" else STAND_IN_PULL if priors is None else PULL
    if priors is None:
        priors = (evidence.labels.counts + 1) / np.sum(evidence.labels.counts + 1)
    return (Published if evidence.rows is None else Calibrated)(evidence, priors, pull)
