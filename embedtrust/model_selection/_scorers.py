"""Scorers on the flags, for ``scoring=``. Greater is better, and both need a null."""

from typing import Any

import numpy as np


def dubious_scorer(estimator: Any, X: Any, y: Any = None) -> float:
    """Minus the share of rows flagged dubious: scDEED's objective. It is noisy and often tied."""
    return -float(np.mean(estimator.predict(X) == "dubious"))


def trustworthy_scorer(estimator: Any, X: Any, y: Any = None) -> float:
    """The share of rows flagged trustworthy."""
    return float(np.mean(estimator.predict(X) == "trustworthy"))
