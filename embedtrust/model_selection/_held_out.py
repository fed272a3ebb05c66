"""How well the labelled rows predict each other."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.base import clone

from embedtrust._labels import encode_labels


@dataclass(frozen=True)
class HeldOutResult:
    rows: pd.DataFrame
    accuracy: float
    accuracy_interval: tuple[float, float]
    balanced_accuracy: float
    log_loss: float
    confusion: pd.DataFrame
    not_testable: list[Any]


def leave_one_out(estimator: Any, X: Any, y: Any) -> HeldOutResult:
    """Hide each label in turn, and predict it from the others."""
    classes, codes = encode_labels(y)
    known = np.flatnonzero(codes >= 0)
    counts = np.bincount(codes[known])
    testable = counts[codes[known]] > 1
    P = np.full((len(known), len(classes)), np.nan)
    for j in np.flatnonzero(testable):
        hidden = np.where(codes >= 0, classes.astype(object)[codes], None)
        hidden[known[j]] = None
        P[j] = clone(estimator).fit(X, hidden).label_distributions_[known[j]]
    rows = pd.DataFrame(
        {
            "label": classes[codes[known]],
            "predicted": np.where(testable, classes.astype(object)[P.argmax(axis=1)], None),
            "probability": P.max(axis=1),
            "p_label": P[np.arange(len(known)), codes[known]],
            "testable": testable,
        },
        index=pd.Index(known, name="row"),
    )
    tested = rows[testable]
    right = tested.label == tested.predicted
    interval = binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
    return HeldOutResult(
        rows,
        float(right.mean()),
        (float(interval.low), float(interval.high)),
        float(right.groupby(tested.label).mean().mean()),
        float(-np.log(tested.p_label).mean()),
        pd.crosstab(tested.label, tested.predicted).reindex(
            index=classes, columns=classes, fill_value=0
        ),
        classes[counts == 1].tolist(),
    )
