"""Tell a matrix of distances between rows from one of affinities, or from a table of features."""

import numpy as np
import scipy  # which loads scipy.stats, a slow import, on first use
from scipy import sparse

from embedtrust._neighbors._distances import Matrix, dense

_SAMPLE_ROWS = 300
_STANDARD_ERRORS = 5


def holds_distances(W: Matrix) -> bool:
    """Whether ``W`` is square, with a zero diagonal and larger values for less similar rows.

    Affinities may have a zero diagonal too. What tells them apart is that two rows with a strong
    affinity are tied to the same other rows, and two rows with a large distance are not.
    """
    n_rows = W.shape[0]
    if W.shape[1] != n_rows or n_rows < 4 or np.abs(W.diagonal()).max() > 1e-6 * W.max():
        return False
    rows = np.arange(0, n_rows, 1 + n_rows // _SAMPLE_ROWS)
    block = dense(W[rows][:, rows])
    if np.mean(block > 0) > 0.5:
        agreement, error = _triangle_balance(block), np.sqrt(6 / len(rows) ** 3)
        return bool(agreement < -max(0.01, _STANDARD_ERRORS * error))
    agreement, n_edges = _rise_with_shared_neighbors(sparse.csr_array(W), rows)
    return bool(agreement < -max(0.05, _STANDARD_ERRORS / np.sqrt(n_edges + 1)))


def _triangle_balance(W: np.ndarray) -> float:
    """The sum of the products round all triangles, after each row's own level is taken out."""
    off_diagonal = ~np.eye(len(W), dtype=bool)
    ranks = np.zeros_like(W)
    ranks[off_diagonal] = (
        scipy.stats.rankdata((W + W.T)[off_diagonal]) - (off_diagonal.sum() + 1) / 2
    )
    level = ranks.sum(axis=1) / (len(W) - 2)
    residual = (ranks - level - level[:, None]) * off_diagonal
    return np.sum(residual @ residual * residual) / (np.sum(residual**2) ** 1.5 or 1)


def _rise_with_shared_neighbors(W: sparse.csr_array, rows: np.ndarray) -> tuple[float, int]:
    """The rank correlation, within ``rows``, of an edge's value with its ends' Jaccard index."""
    W = W.maximum(W.T).tocsr()
    linked = (W > 0).astype(float)
    tails, heads = linked[rows].nonzero()
    if not len(tails):
        return 0.0, 0
    degrees, shared = linked.sum(axis=1), (linked[rows] @ linked)[tails, heads]
    jaccard = shared / (degrees[rows[tails]] + degrees[heads] - shared)
    a, b = (
        ranks - np.bincount(tails, ranks)[tails] / np.bincount(tails)[tails]
        for ranks in (scipy.stats.rankdata(W[rows[tails], heads]), scipy.stats.rankdata(jaccard))
    )
    return a @ b / (np.sqrt((a @ a) * (b @ b)) or 1), len(tails)
