"""Checks on input that both estimators share.

scikit-learn is imported where it is used, since a saved model starts faster without it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from embedtrust._neighbors import Matrix, holds_distances, varying_columns

MAX_ROWS = 5_000_000
FEATURE_FORMAT: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


def check_features(estimator: Any, X: Any, *, reset: bool = True, **limits: Any) -> Matrix:
    """``X`` as a finite float array or CSR matrix, with its feature names recorded or checked."""
    from sklearn.utils.validation import check_array, validate_data

    check = partial(validate_data, estimator, reset=reset) if estimator else check_array
    X = check(as_table(X), **FEATURE_FORMAT, **limits)
    if X.shape[0] > MAX_ROWS:
        raise ValueError(f"X has {X.shape[0]:,} rows; the limit is {MAX_ROWS:,}.")
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()  # SciPy would otherwise sort the caller's matrix in place
        X.sum_duplicates()
    return X


def as_table(X: Any) -> Any:
    """``X`` as scikit-learn can check it, which would overlook a mask and hang on AnnData."""
    if hasattr(X, "obsm"):
        raise TypeError(
            "Expected a table, got an AnnData object. Use embedtrust.single_cell.audit_anndata"
            "(adata), or pass a matrix such as adata.obsm['X_pca'] or scanpy_recipe(adata).X."
        )
    masked = mask_of(X)
    return np.where(masked, np.nan, np.asarray(X)) if masked.any() else X


def mask_of(values: Any) -> np.ndarray:
    """Which entries of a masked array, NumPy's or astropy's, are missing; else just False."""
    if isinstance(values, list | tuple) and any(hasattr(row, "mask") for row in values):
        return np.array([np.broadcast_to(mask_of(row), np.shape(row)) for row in values])
    is_plain_array = isinstance(values, np.ndarray) and not values.dtype.names
    return np.asarray(getattr(values, "mask", False) if is_plain_array else False)


def check_varied(X: Matrix) -> None:
    """Raise if no row differs from the others."""
    if not varying_columns(X).any():
        raise ValueError(f"All {X.shape[0]} rows are identical, so none is nearer than another.")


def check_not_distances(X: Matrix) -> None:
    """Raise if ``X``, which should hold features, holds the distances between its rows."""
    if holds_distances(X):
        raise ValueError(
            "X looks like a matrix of distances between rows; expected their features. Pass the "
            "table that the distances came from, and name the distance with metric=."
        )


def check_embedding(embedding: Any, n_rows: int, *, finite: bool = False) -> np.ndarray:
    """A float64 copy of the coordinates, which must have one row for each row of the data."""
    from sklearn.utils import check_array

    Y = as_table(embedding)
    Y = check_array(Y, dtype=float, copy=True, ensure_all_finite=finite, input_name="embedding")
    if len(Y) != n_rows:
        raise ValueError(f"The embedding has {len(Y)} rows, but X has {n_rows}.")
    return np.ascontiguousarray(Y)


def check_not_coordinates(y: Any) -> None:
    """Raise if ``y`` is a table of fractions, or of mostly distinct rows, as coordinates are."""
    try:
        values = np.nan_to_num(np.array(y, ndmin=1).real.astype(float))
    except (TypeError, ValueError):
        return
    is_table = values.ndim == 2 and values.shape[1] > 1 and not np.isin(values, (0, 1)).all()
    if is_table and ((values % 1).any() or len(np.unique(values, axis=0)) > len(values) / 2):
        raise ValueError(
            "The second argument of fit is y, which is ignored, but these look like coordinates. "
            "To audit them, call fit(X, embedding=coordinates)."
        )


def row_names(table: Any) -> pd.Index | None:
    """The index of a pandas object, or of the one that an estimator was fitted on."""
    is_pandas = isinstance(table, pd.DataFrame | pd.Series)
    return table.index if is_pandas else getattr(table, "row_names_", None)


def row_ids(*tables: Any) -> pd.Index | None:
    """The first of these tables' `row_names` that are more than a count of the rows."""
    indexes = (index for index in map(row_names, tables) if index is not None)
    return next((index for index in indexes if not isinstance(index, pd.RangeIndex)), None)


def is_reordering(rows: pd.Index, others: pd.Index) -> bool:
    """Whether two indexes name the same rows in different orders."""
    return len(rows) == len(others) and not rows.equals(others) and set(rows) == set(others)


def check_same_order(rows: pd.Index | None, other: Any, name: str) -> None:
    """Raise if ``other`` names the same ``rows`` in another order."""
    others = row_names(other)
    if rows is not None and others is not None and is_reordering(rows, others):
        raise ValueError(
            f"X and {name} have the same index in different orders, and rows are paired by "
            f"position. Reorder {name} with .loc[X.index], or pass it .to_numpy() if the positions "
            "are right."
        )


def check_ids(rows: pd.Index | None, ids: Any) -> None:
    """Raise if ``ids`` are the names ``rows`` in another order, or a Series indexed that way."""
    check_same_order(rows, ids, "ids")
    # Whole numbers may be ids that merely have the same range as the rows' positions.
    if rows is None or ids is None or rows.inferred_type == "integer" or np.ndim(ids) != 1:
        return
    if set(ids) == set(rows) and list(ids) != list(rows):
        raise ValueError("ids holds the index of X in a different order. Pass ids=X.index.")


def draw_seed(random_state: Any) -> int:
    """One seed from ``random_state``. None gives a fresh one and leaves NumPy's global state."""
    from sklearn.utils import check_random_state

    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return int(check_random_state(random_state).randint(2**31 - 1))


def axis_names(n_axes: int) -> list[str]:
    return ["x", "y", "z", *(f"axis{i + 1}" for i in range(3, n_axes))][:n_axes]


@contextmanager
def whole_or_nothing(estimator: Any) -> Iterator[None]:
    """Clear the results of an earlier fit, and bring them back whole if this one fails."""
    state, before = vars(estimator), dict(vars(estimator))
    for name in before:
        if name.endswith("_"):
            del state[name]
    try:
        yield
    except BaseException:
        state.clear()
        state.update(before)
        raise
