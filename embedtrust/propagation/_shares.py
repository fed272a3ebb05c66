"""Each class's share of the rows, with an interval.

The labels alone give one estimate, whose error grows with the rows that might change sides and
falls with the labels on both sides. The prior is a second, rough one. The two are combined in log
odds, so a class that the labels cannot delimit is seen to echo its prior. Both have heavy tails:
where they conflict, the interval widens.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import expit, logit

from embedtrust.propagation._evidence import Evidence
from embedtrust.propagation._inference import without_priors
from embedtrust.propagation._solve import normalize_rows

# docs/next-labels-method.md says how these were fitted.
ERROR, FLOW_POWER, LABEL_POWER, LEAST_ERROR = 1.25, 0.75, 1 / 3, 0.02
SPILL = 2.5
PRIOR_ERROR = 0.7
_DEGREES, _PRIOR_DEGREES = 3, 7  # of Student's t
_AMPLE_LABELS = 10  # beyond which the error lies in the borders, not in the labels' luck
_FEW_LABELS, _MANY_LABELS = 4, 40  # between which a border comes to lie midway between two classes
_ECHO = 0.5  # of a change in the prior: a share that follows further than this is no finding
_GRID = np.linspace(-17, 17, 3401)


class Shares(NamedTuple):
    """By class, as fractions of all rows."""

    share: NDArray[np.float64]
    share_low: NDArray[np.float64]
    share_high: NDArray[np.float64]
    echoes_prior: NDArray[np.bool_]  #: whether the share largely follows its prior


class ShareEstimate:
    """The shares by calibrated `evidence` alone. Rows with a sure label are just counted."""

    def __init__(self, evidence: Evidence) -> None:
        labels = evidence.labels
        sure = labels.confidence == 1
        judged = evidence.reached.copy()
        judged[labels.rows[sure]] = False
        self._n_sure = np.bincount(labels.codes, sure)
        self._counts = len(judged), judged.sum(), np.sum(~evidence.reached)

        n_labels = np.bincount(labels.codes, labels.confidence)
        self._log_odds, self._errors = _from_labels(without_priors(evidence)[judged], n_labels)

    def given(self, priors: NDArray[np.float64] | None) -> Shares:
        """Combine it with any priors, in a time that does not depend on the number of rows."""
        n_rows, n_judged, n_unreached = self._counts
        likelihood = _student(self._log_odds, self._errors, _DEGREES)

        def about(centres: NDArray) -> NDArray[np.float64]:
            return _quantiles(likelihood * _student(centres, PRIOR_ERROR, _PRIOR_DEGREES))

        def slope(centres: NDArray) -> NDArray[np.float64]:
            rise = about(centres + PRIOR_ERROR) - about(centres - PRIOR_ERROR)
            return rise[1] / (2 * PRIOR_ERROR)

        if priors is None:
            (low, middle, high), echo = _quantiles(likelihood), np.zeros(len(self._errors))
        else:
            centres = logit(np.clip(priors, 1e-7, 1 - 1e-7))
            low, middle, high = about(centres)
            # A prior far from the estimate can have moved the share, yet hardly move it further.
            echo = np.maximum(slope(centres), slope(self._log_odds))
        middle = _summing_to_one(middle, high - low)
        # The intervals are of whole rows, and an unreached one could be of any class.
        rows = (
            (n_judged + n_unreached) * expit(middle),
            np.floor(n_judged * expit(np.minimum(low, middle))),
            np.ceil(n_judged * expit(np.maximum(high, middle))) + n_unreached,
        )
        share, low, high = (self._n_sure + rows) / n_rows
        return Shares(share, low, high, echo * n_judged > _ECHO * n_rows)


def _from_labels(probabilities: NDArray, n_labels: NDArray) -> tuple[NDArray, NDArray]:
    """Return the log odds of each class's share, and the scale of their error."""
    n_rows, n_classes = probabilities.shape
    won = np.eye(n_classes)[probabilities.argmax(axis=1)]
    # Squaring drops the benefit of the doubt, which would swell a rare class, and keeps overlap.
    sharpened = normalize_rows(probabilities**2)
    total = n_rows + n_classes / 2
    shares = (sharpened.sum(axis=0) + 0.5) / total
    slopes = shares * (1 - shares)

    def between(values: NDArray) -> NDArray:
        """Return, for each pair of classes, the share of rows that might change between them."""
        flows = won.T @ values + 0.25 / (n_classes - 1)
        return (flows + flows.T) * (1 - np.eye(n_classes)) / total

    spills = between(sharpened)
    # A border is as sure as the labels on both its sides.
    flows, scarcity = (
        np.sqrt(between(probabilities) * spills),
        1 / np.minimum(n_labels, _AMPLE_LABELS),
    )
    scarcity = np.average((scarcity + scarcity[:, None]) / 2, axis=1, weights=flows)
    errors = ERROR * (flows.sum(axis=1) / slopes) ** FLOW_POWER * scarcity**LABEL_POWER
    # Across a border that lies midway, a large class spills more rows than it gets back.
    midway = np.interp(
        np.log(np.minimum.outer(n_labels, n_labels)), np.log([_FEW_LABELS, _MANY_LABELS]), [0, 1]
    )
    larger = np.subtract.outer(shares, shares) / np.add.outer(shares, shares)
    spilled = SPILL * np.sum(spills * larger * midway, axis=1) / slopes
    return logit(shares) + np.clip(spilled, -2, 2), errors + LEAST_ERROR


def _student(centres: NDArray, scales: NDArray | float, degrees: int) -> NDArray[np.float64]:
    """Return densities on the grid, up to a factor: grid x classes."""
    return (1 + ((_GRID[:, None] - centres) / scales) ** 2 / degrees) ** (-(degrees + 1) / 2)


def _quantiles(densities: NDArray) -> NDArray[np.float64]:
    """Return the 5th, 50th and 95th percentile of each column."""
    below = (densities.cumsum(axis=0) - densities / 2) / densities.sum(axis=0)
    return np.transpose([np.interp([0.05, 0.5, 0.95], column, _GRID) for column in below.T])


def _summing_to_one(log_odds: NDArray, widths: NDArray) -> NDArray[np.float64]:
    """Move the shares until they sum to 1. The least certain give way most."""
    give = widths**2 * expit(log_odds) * expit(-log_odds)
    give = np.maximum(give / give.max(), 1e-6)
    step = brentq(lambda step: expit(log_odds + step * give).sum() - 1, -1e8, 1e8, maxiter=500)
    return log_odds + step * give
