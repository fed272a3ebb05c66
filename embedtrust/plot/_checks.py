"""Checks on what the displays and the report are given."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from embedtrust._validation import as_table, mask_of
from embedtrust.plot.palette import FLAG_COLORS


def check_axes(axes: tuple[int, int], n_dimensions: int) -> None:
    """Raise unless these are two different dimensions of the map."""
    valid = range(n_dimensions)
    if (
        np.shape(axes) != (2,)
        or axes[0] == axes[1]
        or not all(isinstance(axis, Integral) and axis in valid for axis in axes)
    ):
        raise ValueError(
            f"axes must be two different dimensions out of {list(valid)}; got {axes!r}."
        )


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
