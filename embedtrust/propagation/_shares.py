"""Each class's share of the rows, with an interval.

The labels alone give one estimate, whose error grows with the rows that might change sides and
falls with the class's labels. The prior is a second, rough one. The two are weighted by their
precision, in log odds, so a class that the labels cannot delimit is seen to echo its prior.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import expit, logit

from embedtrust.propagation._evidence import Evidence
from embedtrust.propagation._inference import without_priors
from embedtrust.propagation._solve import normalize_rows

# docs/next-labels.md says how these were fitted.
ERROR, FLOW_POWER, LABEL_POWER = 1.15, 0.75, 1 / 3
PRIOR_ERROR = 0.8
_AMPLE_LABELS = 20  # beyond which the error lies in the borders, not in the labels' luck
_Z_90 = 1.645


class Shares(NamedTuple):
    """By class, as fractions of all rows."""

    share: NDArray[np.float64]
    share_low: NDArray[np.float64]
    share_high: NDArray[np.float64]
    echoes_prior: NDArray[np.bool_]  #: whether the prior has more weight than the labels


def estimate_shares(evidence: Evidence, priors: NDArray[np.float64] | None) -> Shares:
    """Estimate the shares from calibrated `evidence`. Rows with a sure label are just counted."""
    labels, n_rows = evidence.labels, len(evidence.reached)
    sure = labels.confidence == 1
    counted = np.bincount(labels.codes, sure)
    judged = evidence.reached.copy()
    judged[labels.rows[sure]] = False
    n_judged, n_unreached = judged.sum(), np.sum(~evidence.reached)

    probabilities = without_priors(evidence)[judged]
    centres, variances = _from_labels(probabilities, np.bincount(labels.codes, labels.confidence))
    weights = np.zeros(len(counted))
    if priors is not None:
        weights = variances / (variances + PRIOR_ERROR**2)
        centres += weights * (logit(np.clip(priors, 1e-12, 1 - 1e-12)) - centres)
        variances *= 1 - weights
    # The shares must sum to 1, and the least certain of them give way most.
    give = variances * expit(centres) * expit(-centres)
    give = np.maximum(give / give.max(), 1e-6)
    centres += give * brentq(
        lambda step: expit(centres + step * give).sum() - 1, -1e8, 1e8, maxiter=500
    )

    margins = _Z_90 * np.sqrt(variances)
    # The intervals are of whole rows, and an unreached one could be of any class.
    low = np.floor(n_judged * expit(centres - margins))
    high = np.ceil(n_judged * expit(centres + margins)) + n_unreached
    estimate = (n_judged + n_unreached) * expit(centres)
    share, low, high = ((counted + rows) / n_rows for rows in (estimate, low, high))
    return Shares(share, low, high, weights * n_judged > 0.5 * n_rows)


def _from_labels(probabilities: NDArray, n_labels: NDArray) -> tuple[NDArray, NDArray]:
    """Return the log odds of each class's share, and their variance."""
    n_rows, n_classes = probabilities.shape

    def share_of(values: NDArray) -> NDArray:
        return (values.sum(axis=0) + 0.5) / (n_rows + n_classes / 2)

    # Squaring drops the benefit of the doubt, which would swell a rare class, and keeps overlap.
    shares = share_of(normalize_rows(probabilities**2))
    won = np.eye(n_classes)[probabilities.argmax(axis=1)]
    flow = share_of(np.abs(probabilities - won)) / (shares * (1 - shares))
    errors = ERROR * flow**FLOW_POWER / np.minimum(n_labels, _AMPLE_LABELS) ** LABEL_POWER
    return logit(shares), errors**2
