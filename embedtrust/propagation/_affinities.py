"""Edge weights from nearest neighbours."""

import numpy as np
import pandas as pd
from numba import njit
from numpy.typing import NDArray
from scipy import sparse

from embedtrust._neighbors import dense

DECAY = 3.0
_ROUNDING = 1e-10


def fingerprints(X: NDArray | sparse.csr_array) -> NDArray[np.uint64]:
    """Return a 64-bit hash of each row, the same for its dense and its sparse form."""
    odd = pd.util.hash_array(np.arange(1, X.shape[1] + 1)) | np.uint64(1)
    values = X if isinstance(X, np.ndarray) else X.data
    # Adding zero turns -0.0 into 0.0, whose hash is 0.
    hashes = pd.util.hash_array(np.add(values, 0.0, dtype=np.float64).ravel())
    if isinstance(X, np.ndarray):
        return hashes.reshape(X.shape) @ odd
    return sparse.csr_array((hashes, X.indices, X.indptr), shape=X.shape) @ odd


def content_order(X: NDArray | sparse.csr_array) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the first of each set of equal rows, and each row's position among those.

    Their order is scrambled, but follows from their values: neither their order in `X` nor its
    units matter, and no direction in the data comes first.
    """
    _, firsts, kinds = np.unique(fingerprints(X), return_index=True, return_inverse=True)
    low, high = dense(X.min(axis=0)).ravel(), dense(X.max(axis=0)).ravel()
    direction = np.random.default_rng(0).normal(size=len(low)) / np.where(high > low, high - low, 1)
    along = X @ direction if sparse.issparse(X) else np.einsum("ij,j->i", X, direction)
    order = np.argsort(np.sin(1000 * (along[firsts] - low @ direction)), kind="stable")
    return firsts[order], np.argsort(order)[kinds]


def ties_with_next(distances: NDArray) -> NDArray[np.bool_]:
    """Say which of each row's ascending distances equal the next one, but for rounding."""
    return distances[:, :-1] >= distances[:, 1:] * (1 - _ROUNDING)


def settle_ties(distances: NDArray, indices: NDArray, k: int) -> tuple[NDArray, NDArray]:
    """Keep each row's `k` nearest candidates, taking those that are tied in index order."""
    rows, order = np.arange(len(distances))[:, None], np.argsort(distances, axis=1, kind="stable")
    distances, indices = distances[rows, order], indices[rows, order]
    ranks = np.zeros(distances.shape, dtype=np.intp)
    np.cumsum(~ties_with_next(distances), axis=1, out=ranks[:, 1:])
    kept = np.lexsort((indices, ranks))[:, :k]
    return distances[rows, kept], indices[rows, kept]


def neighbor_weights(
    distances: NDArray, indices: NDArray, graph: NDArray, decay: float
) -> NDArray[np.float64]:
    """Weight the edges from some rows to their neighbours, given the fitted rows' own in `graph`.

    The Gaussian is scaled to each row's furthest neighbour, so units do not matter and an
    outlier's edges are as strong as any. Edges between rows that share few neighbours tend to
    cross from one cluster to another, and are weakened.
    """
    radii = distances[:, -1:]
    relative = distances / np.where(radii > 0, radii, 1)
    # A row belongs to its own neighbourhood, so each end of an edge may be shared too.
    shared = _count_shared(indices, graph, indices is graph) + 1
    overlap = shared / (indices.shape[1] + 1)
    return np.exp(-decay * relative**2) * overlap**2


def as_neighbors(strongest: sparse.csr_array) -> tuple[sparse.csr_array, NDArray[np.float64]]:
    """Return the weights and typicality of the neighbour graph of rows' `strongest` affinities.

    They are read as Gaussians of a distance, whose width cancels. Rows may differ in their number.
    """
    tails, n_rows = strongest.tocoo().row, strongest.shape[0]
    distances = np.sqrt(-np.log(np.minimum(strongest.data, 1)))
    nearest, radii = np.full(n_rows, np.inf), np.full(n_rows, _ROUNDING**0.5)
    np.minimum.at(nearest, tails, distances)
    np.maximum.at(radii, tails, distances)
    around = strongest.sign() @ radii / np.maximum(np.diff(strongest.indptr), 1)
    overlap = _overlaps(strongest.indptr, strongest.indices)
    directed = strongest.copy()
    directed.data = np.exp(-DECAY * (distances / radii[tails]) ** 2) * overlap**2
    return (directed + directed.T) / 2, typicality(nearest, around[:, None])


def typicality(nearest: NDArray, radii: NDArray) -> NDArray[np.float64]:
    """Return 1 for a row that lies among its neighbours, falling to 0 as it lies further out.

    `nearest` is each row's distance to its nearest neighbour, and `radii` holds the
    neighbourhood radius of each of its neighbours.
    """
    typical = np.sort(radii, axis=1)[:, radii.shape[1] // 2]
    # A ratio that is infinite, or too large to square, rightly gives 0.
    with np.errstate(divide="ignore", over="ignore"):
        ratio = np.divide(nearest, typical, out=np.ones(len(nearest)), where=nearest > typical)
        return np.exp(-((ratio - 1) ** 2))


@njit(cache=True, nogil=True)
def _count_shared(indices: NDArray, graph: NDArray, fitted: bool) -> NDArray:
    shared = np.zeros(indices.shape, dtype=np.int32)
    is_neighbor = np.zeros(len(graph), dtype=np.uint8)
    n_rows, k = indices.shape
    for i in range(n_rows):
        if fitted:
            is_neighbor[i] = 1
        for a in range(k):
            is_neighbor[indices[i, a]] = 1
        for a in range(k):
            count = 0
            for b in range(k):
                count += is_neighbor[graph[indices[i, a], b]]
            shared[i, a] = count
        for a in range(k):
            is_neighbor[indices[i, a]] = 0
        if fitted:
            is_neighbor[i] = 0
    return shared


@njit(cache=True, nogil=True)
def _overlaps(indptr: NDArray, indices: NDArray) -> NDArray:
    """Return for each edge the share of its tail's neighbourhood that is also its head's."""
    overlaps, owner = np.ones(len(indices)), np.full(len(indptr), -1)
    for i in range(len(indptr) - 1):
        owner[i] = i
        for edge in range(indptr[i], indptr[i + 1]):
            owner[indices[edge]] = i
        for edge in range(indptr[i], indptr[i + 1]):
            for onward in range(indptr[indices[edge]], indptr[indices[edge] + 1]):
                overlaps[edge] += owner[indices[onward]] == i
            overlaps[edge] /= indptr[i + 1] - indptr[i] + 1
    return overlaps
