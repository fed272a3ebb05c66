"""Ways to destroy a table's structure."""

import numpy as np
from scipy import sparse

from embedtrust._neighbors import (
    SHIFT_INVARIANT,
    Matrix,
    check_metric,
    dense,
    stays_sparse,
    varying_columns,
)

_ROUNDING = 1e-6  # of the widest column's spread, as float32 leaves it


def shuffle(X: Matrix, permute: str, seed: int) -> Matrix:
    """A copy with each column shuffled across rows, or with the values of each row shuffled.

    "centred-rows" first takes each column's mean away, so that a column's offset, which no
    distance sees, does not turn into spread. Columns that are constant but for rounding, as
    surplus principal components are, would dilute the others, so they are shuffled across rows.
    """
    rng = np.random.default_rng(seed)
    if permute == "centred-rows":
        shuffled = dense(X).copy()
        spread = np.ptp(shuffled, axis=0)
        varying = spread > _ROUNDING * spread.max()
        centred = shuffled[:, varying] - shuffled[:, varying].mean(axis=0)
        shuffled[:, varying] = rng.permuted(centred, axis=1, out=centred)
        shuffled[:, ~varying] = rng.permuted(shuffled[:, ~varying], axis=0)
        return shuffled.astype(X.dtype, copy=False)
    if stays_sparse(X):
        return _shuffle_sparse(X, permute, rng)
    shuffled = rng.permuted(dense(X), axis=0 if permute == "columns" else 1)
    shuffled = shuffled.astype(X.dtype, copy=False)
    return type(X)(shuffled) if sparse.issparse(X) else shuffled


def _shuffle_sparse(X: Matrix, permute: str, rng: np.random.Generator) -> Matrix:
    lines = X.tocsc(copy=True) if permute == "columns" else X.copy()
    length = X.shape[0] if permute == "columns" else X.shape[1]
    for start, stop in zip(lines.indptr[:-1], lines.indptr[1:], strict=True):
        lines.indices[start:stop] = rng.choice(length, stop - start, replace=False)
    lines.has_sorted_indices = False
    lines.sort_indices()
    return lines.tocsr()


def shuffles_to_try(X: Matrix, permute: str, metric: str) -> tuple[str, ...]:
    """The shuffles that ``permute`` leaves to choose from, scDEED's first."""
    if varying_columns(X).sum() < 2:
        cause = f"only one column varies (n_features={X.shape[1]}), which it would merely reorder"
    elif permute == "rows" and not varying_columns(X.T).any():
        cause = "each row repeats one value"
    elif permute == "centred-rows" and stays_sparse(X):
        raise ValueError("Centring would make this large sparse matrix dense; shuffle its columns.")
    elif permute != "auto":
        return (permute,)
    else:
        # The other metrics are for counts or categories, which centred values no longer are.
        can_centre = check_metric(metric) in (*SHIFT_INVARIANT, "cosine", "correlation")
        return ("columns", "centred-rows") if can_centre and not stays_sparse(X) else ("columns",)
    raise ValueError(
        f"Shuffling changes nothing here, so there is no null to compare with: {cause}. "
        "For scores alone, set n_permutations=0."
    )
