"""Which classifier a result came from, so that it is not shown beside another."""

from hashlib import sha256
from typing import Any

import numpy as np

from embedtrust.propagation import PriorWeightedLabelPropagation

FitRecord = dict[str, Any]

_N_PROBES = 100
# Of the probes' spread. A refit with an approximate search or a randomised PCA moves them a little.
_TOLERANCE = 0.2


def fit_record(model: PriorWeightedLabelPropagation) -> FitRecord:
    """Sum up a fit's labels, priors, settings and, through a few propagated rows, features."""
    known = np.flatnonzero(model.label_confidence_)
    labels = known, model.given_labels_[known], model.label_confidence_[known]
    n_rows = len(model.reached_)
    return {
        "rows": n_rows,
        "labels": sha256(repr([part.tolist() for part in labels]).encode()).hexdigest(),
        "priors": None if model.priors is None else model.priors_.round(9).tolist(),
        "settings": [
            str(getattr(model, name))
            for name in ("kernel", "n_neighbors", "gamma", "metric", "calibrate", "prior_mode")
        ],
        "features": model.propagated_[np.linspace(0, n_rows - 1, _N_PROBES).astype(int)].tolist(),
    }


def check_same_fit(
    record: FitRecord | None, model: PriorWeightedLabelPropagation, name: str, maker: str
) -> None:
    """Raise unless the result ``name``, which has this record, is of the model's fit."""
    if record is None:
        return
    for part, own in fit_record(model).items():
        if _are_apart(record[part], own) if part == "features" else record[part] != own:
            raise ValueError(
                f"{name} comes from a classifier with other {part} than the propagation given. "
                f"Call {maker} on this one."
            )


def _are_apart(first: Any, second: Any) -> bool:
    spread = np.abs(second - np.mean(second, axis=0)).mean()
    return bool(np.abs(np.subtract(first, second)).mean() > _TOLERANCE * spread + 1e-12)
