"""The contract that built-in reducers and plugins pass."""

import pickle
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_blobs

from embedtrust.reducers import global_seed_kept
from embedtrust.reducers.fitting import check_carries_no_data, configured, fit_map, seeded
from embedtrust.reliability import reliability_scores

__all__ = ["check_reducer"]

_N_ROWS = 150


@global_seed_kept()
def check_reducer(reducer: Any) -> None:
    """Raise AssertionError, with the reason, unless ``reducer`` can give an honest null.

    It must clone and pickle, return one finite row of coordinates for each row, leave its input
    alone, repeat itself from a seed, keep clear clusters together, and forget earlier data.

    Parameters
    ----------
    reducer : str or estimator

    Examples
    --------
    >>> from embedtrust.testing import check_reducer
    >>> check_reducer("pca")
    """
    reducer = configured(reducer, "euclidean")
    X, other = (make_blobs(_N_ROWS, 8, centers=5, random_state=seed)[0] for seed in (0, 1))
    try:
        check_carries_no_data(reducer, _N_ROWS)
        fitted, Y = fit_map(reducer, X, 0)
    except ValueError as error:
        raise AssertionError(str(error)) from error
    _require(np.isfinite(Y).all(), "gave coordinates that are not finite")
    n_axes = getattr(reducer, "n_components", None)
    _require(
        not isinstance(n_axes, int) or Y.shape[1] == n_axes,
        f"returned shape {Y.shape} with n_components={n_axes}",
    )

    # Fitted copies get cloned too, as when a user passes the reducer that made their map.
    other_Y = fit_map(clone(fitted, safe=False), other, 0)[1]
    fit_to_own, fit_to_earlier = (reliability_scores(Z, other_Y).mean() for Z in (other, X))
    _require(
        fit_to_earlier < 0.25, "remembers its data: its map of new rows shows the earlier ones"
    )
    _require(
        min(fit_to_own, reliability_scores(X, Y).mean()) > 0.3,
        "made a map unrelated to its input; it may remember other data",
    )

    # Outside fit_map the global generators are not seeded for it, so it must use its own seed.
    given = X.copy()
    first, second = (np.array(seeded(reducer, 0).fit_transform(Z)) for Z in (given, X.copy()))
    _require(np.array_equal(given, X), "changed its input in place")
    _require(np.array_equal(first, second), "ignores its seed: one random_state gave two maps")

    try:
        pickle.dumps(vars(fitted))
    except Exception as error:
        raise AssertionError(f"The reducer cannot be pickled once fitted: {error}") from error


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise AssertionError(f"The reducer {fault}.")
