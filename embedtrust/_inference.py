"""From propagated labels and priors to every row's class probabilities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from embedtrust._numerics.calibration import calibrated_evidence
from embedtrust._numerics.priors import fade_to_priors, matching_weights, reweight
from embedtrust._numerics.walks import ClassScores


@dataclass(frozen=True)
class Weighting:
    """The outcome of one set of priors."""

    evidence: NDArray[np.float64]  #: rows x classes, before the priors; zero where unreached
    class_weights: NDArray[np.float64]
    probabilities: NDArray[np.float64]  #: rows x classes


@dataclass(frozen=True)
class Spread:
    """All that the graph says about the classes; any priors apply to it without a solve."""

    source: ClassScores | NDArray[np.float64]  #: scores to calibrate, or the propagated labels
    codes: NDArray[np.intp]
    reached: NDArray[np.bool_]
    familiarity: NDArray[np.float64]
    originals: NDArray[np.intp]

    def weigh(self, priors: NDArray[np.float64], prior_mode: str) -> Weighting:
        """Apply `priors`; labelled rows keep their label, and unreached rows get the priors."""
        if isinstance(self.source, ClassScores):
            # Smoothing reaches a copy one step after its original, but equal rows must agree.
            position = np.cumsum(self.reached) - 1
            twins = np.where(self.reached[self.originals], position[self.originals], position)
            evidence = calibrated_evidence(self.source, priors).take(twins[self.reached], axis=1)
        else:
            evidence = self.source[self.reached].T

        known = self.codes >= 0
        class_weights = priors / evidence.sum(axis=1)
        free = ~known[self.reached]
        if prior_mode == "match" and free.any():
            wanted = np.maximum(priors * len(free) - np.bincount(self.codes[known]), 0)
            wanted *= free.sum() / wanted.sum()
            class_weights = matching_weights(evidence.compress(free, axis=1), wanted, class_weights)

        probabilities = np.tile(priors, (len(known), 1))
        probabilities[self.reached] = reweight(evidence, class_weights).T
        if isinstance(self.source, ClassScores):
            probabilities = fade_to_priors(probabilities, priors, self.familiarity)
        probabilities[known] = np.eye(len(priors))[self.codes[known]]
        by_row = np.zeros_like(probabilities)
        by_row[self.reached] = evidence.T
        return Weighting(by_row, class_weights, probabilities)
