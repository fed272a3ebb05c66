"""Exact distances from a block of rows to a fixed set of reference rows.

Which of two nearly equal distances is smaller decides a row's order of neighbours, and so its
score. The kernels therefore add their terms one feature after another in float64, as SciPy's
``pdist`` does, and use no Gram matrix, whose rounding breaks ties and fails on a large offset.
"""

from typing import Any

import numba
import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

Matrix = Any  # a dense array or a CSR matrix

# Metrics that depend on the two rows alone, each with its name in SciPy.
METRICS = {
    "euclidean": "euclidean",
    "l2": "euclidean",
    "manhattan": "cityblock",
    "cityblock": "cityblock",
    "l1": "cityblock",
    **{name: name for name in ("sqeuclidean", "cosine", "correlation", "chebyshev")},
    **{name: name for name in ("canberra", "braycurtis", "hamming", "jaccard")},
}
SHIFT_INVARIANT = ("euclidean", "sqeuclidean", "cityblock", "chebyshev")

_SQUARES, _PRODUCTS, _MAGNITUDES = range(3)
_TERMS = {
    "euclidean": _SQUARES,
    "sqeuclidean": _SQUARES,
    "cityblock": _MAGNITUDES,
    "cosine": _PRODUCTS,
    "correlation": _PRODUCTS,
}
_FEATURES = 8  # added per pass over a tile: their values stay in registers
_TILE = 256  # reference rows a tile: one pass reads 16 KiB, inside the first-level cache
_DENSE_LIMIT = 2**26  # cells up to which a sparse matrix is quicker to handle as a dense one


def check_metric(metric: Any) -> str:
    """Return SciPy's name for ``metric``."""
    if not isinstance(metric, str) or metric not in METRICS:
        raise ValueError(f"metric must be one of {', '.join(sorted(METRICS))}; got {metric!r}.")
    return METRICS[metric]


def dense(X: Matrix) -> np.ndarray:
    """``X`` as a C-ordered float64 array, not copied if it is one already."""
    return np.ascontiguousarray(X.toarray() if sparse.issparse(X) else X, dtype=np.float64)


def stays_sparse(X: Matrix) -> bool:
    """Whether ``X`` is sparse, and too large and too empty to be worth making dense."""
    if not sparse.issparse(X):
        return False
    cells = X.shape[0] * X.shape[1]
    return cells > _DENSE_LIMIT and X.nnz < cells / 4


def varying_columns(X: Matrix) -> np.ndarray:
    """Which columns hold more than one value."""
    return dense(X.max(axis=0) != X.min(axis=0)).ravel() > 0


def without_direction(X: Matrix, metric: str) -> np.ndarray:
    """Which rows ``metric`` puts at one distance from all others, as cosine does a row of zeros."""
    metric = check_metric(metric)
    if metric not in ("cosine", "correlation", "braycurtis", "jaccard"):
        return np.zeros(X.shape[0], dtype=bool)
    low, high = dense(X.min(axis=1)).ravel(), dense(X.max(axis=1)).ravel()
    return (low == high) & ((high == 0) | (metric == "correlation"))


def unit_of(X: Matrix) -> float:
    """A power of two near the largest magnitude in ``X``. Dividing by it rounds nothing."""
    largest = max(abs(float(X.max())), abs(float(X.min())))
    return float(np.ldexp(1.0, np.frexp(largest)[1] - 1))


@numba.njit(nogil=True, cache=True)
def _sum_terms(
    queries: np.ndarray, tiles: np.ndarray, term: int, root: bool, unit: float, out: np.ndarray
) -> None:
    """Each pair's sum of terms over the features, or its ``root``, times ``unit``."""
    totals = np.empty((len(queries), _TILE))
    for t in range(len(tiles)):
        totals[:] = 0.0
        for first in range(0, tiles.shape[1], _FEATURES):
            tile = tiles[t, first : first + _FEATURES].reshape(_FEATURES * _TILE)
            for i in range(len(queries)):
                row, q = totals[i], queries[i, first : first + _FEATURES]
                values = (q[0], q[1], q[2], q[3], q[4], q[5], q[6], q[7])
                for j in range(_TILE):
                    total = row[j]
                    for f in range(_FEATURES):
                        a, b = values[f], tile[f * _TILE + j]
                        if term == _SQUARES:
                            total += (a - b) * (a - b)
                        elif term == _PRODUCTS:
                            total += a * b
                        else:
                            total += abs(a - b)
                    row[j] = total
        for i in range(len(queries)):
            target, row = out[i, t * _TILE : (t + 1) * _TILE], totals[i]
            for j in range(len(target)):
                target[j] = unit * (np.sqrt(row[j]) if root else row[j])


class ReferenceRows:
    """Rows laid out so that the distances from any block of rows to all of them come quickly."""

    def __init__(self, X: Matrix, metric: str = "euclidean") -> None:
        self.metric = check_metric(metric)
        self.rows, self.n_rows = X, X.shape[0]
        self._tiles = None
        if stays_sparse(X):
            if self.metric not in ("euclidean", "cityblock", "cosine"):
                raise ValueError(
                    "A sparse matrix this large needs the euclidean, manhattan or cosine metric; "
                    f"got {metric!r}."
                )
            self._rows = X.astype(np.float64)
        elif self.metric in _TERMS:
            self._unit = unit_of(X)
            rows = self._padded(X, -self.n_rows % _TILE)
            if _TERMS[self.metric] == _PRODUCTS:
                self._norms = _norms(rows[: self.n_rows])
            self._tiles = _aligned(rows.reshape(-1, _TILE, rows.shape[1]).transpose(0, 2, 1))
        else:
            self._rows = dense(X)

    def distances_from(self, Q: Matrix) -> np.ndarray:
        """Distances from each row of ``Q`` to every reference row."""
        if self._tiles is None:
            if sparse.issparse(self._rows):
                from sklearn.metrics import pairwise_distances

                block = sparse.csr_array(Q, dtype=np.float64)
                return pairwise_distances(block, self._rows, metric=self.metric)
            return np.nan_to_num(cdist(dense(Q), self._rows, self.metric), copy=False)
        queries, term = self._padded(Q), _TERMS[self.metric]
        out = np.empty((len(queries), self.n_rows))
        if term == _PRODUCTS:
            _sum_terms(queries, self._tiles, term, False, 1.0, out)
            out /= _norms(queries)[:, None] * self._norms
            return np.subtract(1.0, out.clip(-1.0, 1.0, out=out), out=out)
        unit = self._unit**2 if self.metric == "sqeuclidean" else self._unit
        _sum_terms(queries, self._tiles, term, self.metric == "euclidean", unit, out)
        return out

    def _padded(self, X: Matrix, extra_rows: int = 0) -> np.ndarray:
        n_rows, n_features = X.shape
        padded = np.zeros((n_rows + extra_rows, n_features + -n_features % _FEATURES))
        rows = np.divide(dense(X), self._unit, out=padded[:n_rows, :n_features])
        if self.metric == "correlation":
            rows -= rows.mean(axis=1, keepdims=True)
        return padded


def _aligned(values: np.ndarray) -> np.ndarray:
    """A C-ordered copy that starts on a cache line, so that no vector load straddles two."""
    room = np.empty(values.size + 8)
    copy = room[-room.ctypes.data % 64 // 8 :][: values.size].reshape(values.shape)
    copy[:] = values
    return copy


def _norms(rows: np.ndarray) -> np.ndarray:
    """Lengths of the rows. A zero row has no direction, and ends up at distance 1 from all."""
    norms = np.sqrt(np.cumsum(rows * rows, axis=1)[:, -1])
    return np.where(norms > 0, norms, 1.0)
