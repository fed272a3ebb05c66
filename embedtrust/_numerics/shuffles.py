"""Two ways to destroy a table's structure, and the choice between them."""

import numpy as np
from scipy import sparse

from embedtrust._numerics.distances import Matrix, dense, stays_sparse, unit_of, varying_columns

PERMUTE = ("auto", "columns", "rows")
_NOTICEABLY_FLATTER = 1.05
_PROBE_ROWS = 5000
_PROBE_COLUMNS = 2000


def shuffle(X: Matrix, permute: str, seed: int) -> Matrix:
    """A copy with each column shuffled across rows, or with the values of each row shuffled.

    "centred rows" first takes each column's mean away, so that a column's offset, which no
    distance sees, does not turn into spread. It leaves constant columns out.
    """
    rng = np.random.default_rng(seed)
    if stays_sparse(X):
        return _shuffle_sparse(X, permute, rng)
    values = dense(X)
    if permute == "centred rows":
        shuffled, varying = values.copy(), varying_columns(values)
        centred = values[:, varying] - values[:, varying].mean(axis=0)
        shuffled[:, varying] = rng.permuted(centred, axis=1)
    else:
        shuffled = rng.permuted(values, axis=0 if permute == "columns" else 1)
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


def check_shuffle_matters(X: Matrix, permute: str) -> None:
    """Raise if a shuffled copy would hold the same rows as ``X``."""
    if varying_columns(X).sum() < 2:
        cause = f"only one column varies (n_features={X.shape[1]}), which it would merely reorder"
    elif permute == "rows" and not varying_columns(X.T).any():
        cause = "each row repeats one value"
    else:
        return
    raise ValueError(
        f"Shuffling changes nothing here, so there is no null to compare with: {cause}. "
        "For scores alone, set n_permutations=0."
    )


def choose_shuffle(X: Matrix) -> str:
    """Columns, unless shuffling the centred rows destroys clearly more structure.

    Structure that outlives a shuffle shows as a few dominant directions, so the copy whose
    covariance spectrum is flatter has less of it.
    """
    if stays_sparse(X) or not 1 < X.shape[1] <= _PROBE_COLUMNS:
        return "columns"
    probe = dense(X[:: 1 + X.shape[0] // _PROBE_ROWS]) / unit_of(X)
    by_columns, by_rows = (_flatness(shuffle(probe, way, 0)) for way in ("columns", "centred rows"))
    # "Clearly" means that rows gain more over columns than columns gain over no shuffle at all.
    bar = max(_NOTICEABLY_FLATTER, by_columns / _flatness(probe))
    return "centred rows" if by_rows > bar * by_columns else "columns"


def are_components(X: Matrix) -> bool:
    """Whether the columns are far less correlated than chance allows, as only components are."""
    if stays_sparse(X) or X.shape[1] > _PROBE_COLUMNS:
        return False
    correlations = np.corrcoef(dense(X)[:, varying_columns(X)] / unit_of(X), rowvar=False)
    between = correlations[np.triu_indices_from(correlations, 1)]
    return bool(np.abs(between).max() < 0.02 / np.sqrt(X.shape[0]))


def _flatness(X: np.ndarray) -> float:
    """The participation ratio: how many directions share the variance."""
    centred = X - X.mean(axis=0)
    centred /= unit_of(centred)
    covariance = centred.T @ centred
    return float(np.trace(covariance) ** 2 / np.sum(covariance**2)) if covariance.any() else 1.0
