"""Scorers for ``scoring=``. Greater is better, and those on the flags need a null."""

from typing import Any

import numpy as np
import pandas as pd

from embedtrust._labels import as_labels, is_labelled
from embedtrust._validation import check_same_order, row_names


def dubious_scorer(estimator: Any, X: Any, y: Any = None) -> float:
    """Minus the share of rows flagged dubious: scDEED's objective. It is noisy and often tied."""
    return -float(np.mean(estimator.predict(X) == "dubious"))


def trustworthy_scorer(estimator: Any, X: Any, y: Any = None) -> float:
    """The share of rows flagged trustworthy."""
    return float(np.mean(estimator.predict(X) == "trustworthy"))


def log_loss_scorer(estimator: Any, X: Any, y: Any) -> float:
    """Minus the mean log loss on the labelled rows of `X`, or NaN if it has none.

    Unlike scikit-learn's ``"neg_log_loss"``, it takes a fold that lacks some classes, as those of
    `LabeledKFold` do when labels are few.
    """
    check_same_order(row_names(X), y, "y")
    labels = as_labels(y, np.shape(X)[0])
    known = np.flatnonzero(is_labelled(labels))
    columns = pd.Index(estimator.classes_, dtype=object).get_indexer(labels[known])
    p_label = np.where(columns < 0, 0, estimator.predict_proba(X)[known, columns])
    return -log_loss(p_label)


def log_loss(p_label: Any) -> float:
    """The mean of minus the log of each label's probability, which counts as at least rounding."""
    return -float(np.log(pd.Series(p_label).clip(lower=np.finfo(float).eps)).mean())
