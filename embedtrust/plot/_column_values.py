"""The columns that a map is coloured by, for the figures and the report alike."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm, Normalize
from numpy.typing import ArrayLike

from embedtrust._labels import as_labels

Columns: TypeAlias = pd.DataFrame | pd.Series | Mapping[Any, ArrayLike]

_TAIL = 0.01  # the share of rows at each end that may not stretch a colour scale
_LOG_RATIO = 20


def as_columns(color_by: Columns, n_rows: int) -> list[pd.Series]:
    """Return named columns of floats, dates or categories, with one entry for each row.

    Blank text and infinite numbers become missing values.
    """
    if isinstance(color_by, pd.Series):
        color_by = {"value" if color_by.name is None else color_by.name: color_by}
    if not isinstance(color_by, pd.DataFrame | Mapping):
        raise TypeError(
            "color_by must hold the columns themselves, as table[['a', 'b']] or {'a': values} "
            f"does; got {type(color_by).__name__}."
        )
    return [_as_column(values, n_rows, name).rename(str(name)) for name, values in color_by.items()]


def color_scale(values: np.ndarray) -> Normalize:
    """Span all but the extremes of some finite values.

    The scale is a ``LogNorm`` if they are positive, range widely, and are more evenly spread so.
    """
    low, median, high = np.quantile(values, [_TAIL, 0.5, 1 - _TAIL], method="nearest")
    if low == high:
        low, high = values.min(), values.max()
    if low == high:
        return Normalize(low - (abs(low) or 1) / 10, high + (abs(low) or 1) / 10)
    scales = [Normalize(low, high), *([LogNorm(low, high)] if 0 < _LOG_RATIO * low < high else [])]
    return min(scales, key=lambda scale: abs(scale(median) - 0.5))


def _as_column(values: Any, n_rows: int, name: Hashable) -> pd.Series:
    if np.shape(values) != (n_rows,):
        raise ValueError(
            f"color_by[{name!r}] must have one entry for each of the {n_rows} rows; got shape "
            f"{np.shape(values)}."
        )
    # Categories keep their order, and stay categories even if they are numbers.
    is_categorical = isinstance(getattr(values, "dtype", None), pd.CategoricalDtype)
    column = pd.Series(pd.Categorical(values) if is_categorical else as_labels(values))
    kind = pd.api.types.infer_dtype(column.dropna())
    if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        numbers = column.to_numpy(float, na_value=np.nan)
        return pd.Series(numbers).where(np.isfinite(numbers))
    if kind in ("datetime64", "datetime", "date"):
        return pd.to_datetime(column, utc=True).dt.tz_localize(None)
    column = column.astype("category").cat.remove_unused_categories()
    return column.cat.remove_categories([c for c in column.cat.categories if not str(c).strip()])
