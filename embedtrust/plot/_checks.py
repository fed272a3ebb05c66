"""Checks on what the displays and the report are given."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from embedtrust._validation import as_table, mask_of
from embedtrust.plot.palette import FLAG_COLORS

_Step = TypeVar("_Step")


def final_step(
    estimator: object, kind: type[_Step], name: str
) -> tuple[_Step, Callable[[Any], Any]]:
    """Return a fitted ``kind``, given alone or at the end of a Pipeline, and what comes before it.

    The second is a function that takes raw rows through the earlier steps, if there are any.
    """
    earlier = []
    while isinstance(estimator, Pipeline):
        *steps, estimator = (step for _, step in estimator.steps)
        earlier += [step for step in steps if step not in (None, "passthrough")]
    if not isinstance(estimator, kind):
        raise TypeError(f"{name} must be a fitted {kind.__name__}; got {type(estimator).__name__}.")
    check_is_fitted(estimator)

    def prepare(X: Any) -> Any:
        for step in earlier:
            X = step.transform(X)
        return X

    return estimator, prepare


def as_coordinates(embedding: ArrayLike, name: str = "embedding") -> np.ndarray:
    """Return the coordinates as floats, with a row that is not finite all NaN."""
    points = np.array(as_table(embedding), dtype=np.float64)
    if points.ndim != 2 or not points.shape[1]:
        raise ValueError(f"{name} must have shape (rows, dimensions); got {points.shape}.")
    points[~np.isfinite(points).all(axis=1)] = np.nan
    return points


def one_per_row(values: ArrayLike, n_rows: int, name: str, dtype: Any = None) -> np.ndarray:
    """Return the values as an array, having checked that there is one for each row."""
    array = np.asarray(values, dtype=dtype)
    if dtype is object:
        array = np.where(mask_of(values), np.array(None), array)
    if array.shape != (n_rows,):
        raise ValueError(
            f"{name} must have one entry for each of the {n_rows} rows; got shape {array.shape}."
        )
    return array


def check_flags(flags: ArrayLike, n_rows: int, name: str) -> np.ndarray:
    """Return one flag for each row, having checked that each is one of the three."""
    checked = one_per_row(flags, n_rows, name, str)
    if unknown := np.setdiff1d(checked, list(FLAG_COLORS)).tolist():
        raise ValueError(f"{name} holds {unknown[0]!r}; the flags are {list(FLAG_COLORS)}.")
    return checked
