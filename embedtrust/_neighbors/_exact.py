"""Exact Euclidean nearest neighbours: boxes and float32 BLAS rule rows out, float64 decides.

Rows are cut into tiles of nearby rows. A tile is skipped when its bounding box is farther than a
query's k-th neighbour so far. In the other tiles, a float32 matrix product gives each distance a
lower bound, and only the rows that it cannot rule out are measured. The answer is that of a full
float64 scan with ties going by row order, whatever the rounding, threads or batch.
"""

from typing import NamedTuple

import numba
import numpy as np
from scipy.spatial import KDTree

from embedtrust._threads import for_each_block

_TILE = 128
_CHUNK = 32  # rows of a tile that one vectorised test can rule out together
_BOX_FEATURES = 64  # boxes on more features than this cost more than they save
_SLACK = 1 + 1e-9  # covers the rounding of a squared distance


class Queries(NamedTuple):
    """Some rows, and the neighbours found for them so far."""

    points: np.ndarray
    rough: np.ndarray
    own: np.ndarray  # the row that each must leave out, or -1
    reach: np.ndarray  # the squared distance to each one's last neighbour
    distances: np.ndarray
    indices: np.ndarray


def spatial_order(X: np.ndarray) -> np.ndarray:
    """An order of the rows in which rows close in the order are close in space."""
    if len(X) <= _TILE:
        return np.arange(len(X))
    return KDTree(X, leafsize=_TILE // 2, balanced_tree=False, compact_nodes=False).indices


@numba.njit(nogil=True, cache=True, inline="always")
def _offer(
    query: np.ndarray, row: np.ndarray, index: int, distances: np.ndarray, indices: np.ndarray
) -> None:
    """Measure one row, and put it in its place among the query's nearest if it belongs there."""
    total = 0.0
    for f in range(len(query)):
        total += (query[f] - row[f]) * (query[f] - row[f])
    distance = np.sqrt(total)
    place = len(distances)
    while place > 0 and (
        distance < distances[place - 1]
        or (distance == distances[place - 1] and index < indices[place - 1])
    ):
        place -= 1
        if place + 1 < len(distances):
            distances[place + 1], indices[place + 1] = distances[place], indices[place]
    if place < len(distances):
        distances[place], indices[place] = distance, index


@numba.njit(nogil=True, cache=True)
def scan_tile(
    queries: Queries, asking: np.ndarray, X: np.ndarray, rows: np.ndarray, rough_rows: np.ndarray
) -> None:
    """Offer some ``rows`` of ``X`` to the ``asking`` queries."""
    Q, rough_Q, own, reach, distances, indices = queries
    # A query whose neighbours are all copies of it can gain only earlier ones.
    active, n_active, earliest = np.empty(len(asking), np.int64), 0, rows.min()
    for i in asking:
        active[n_active] = i
        n_active += reach[i] > 0 or earliest < indices[i, -1]
    if not n_active:
        return
    active = active[:n_active]
    gathered = np.empty((len(active), rough_Q.shape[1]), np.float32)
    for a in range(len(active)):
        source, target = rough_Q[active[a]], gathered[a]
        for f in range(len(target)):
            target[f] = source[f]
    # A query's last chunk may run on into other values, which at worst prevents a shortcut.
    size = len(active) * len(rows)
    bounds = np.empty(size + _CHUNK, np.float32)
    np.dot(gathered, rough_rows.T, bounds[:size].reshape(len(active), len(rows)))
    for a in range(len(active)):
        i = active[a]
        limit = np.float32(reach[i] * 1.000001 + 1e-30)
        for start in range(0, len(rows), _CHUNK):
            first, ruled_out = np.uint64(a * len(rows) + start), np.int32(0)
            for j in range(_CHUNK):
                ruled_out = np.int32(ruled_out + np.int32(bounds[first + np.uint64(j)] > limit))
            if ruled_out == _CHUNK:
                continue
            for j in range(min(_CHUNK, len(rows) - start)):
                if bounds[first + np.uint64(j)] > limit:
                    continue
                index = rows[start + j]
                if index != own[i] and (reach[i] > 0 or index < indices[i, -1]):
                    _offer(Q[i], X[index], index, distances[i], indices[i])
                    reach[i] = distances[i, -1] ** 2 * _SLACK
                    limit = np.float32(reach[i] * 1.000001 + 1e-30)


@numba.njit(nogil=True, cache=True, fastmath={"reassoc", "nsz", "contract"})
def _box_gaps(
    lows: np.ndarray, highs: np.ndarray, low: np.ndarray, high: np.ndarray, out: np.ndarray
) -> None:
    """Squared gaps from one box to many, which are given one feature a row."""
    out[:] = 0.0
    for f in range(len(low)):
        below, above, bottom, top = lows[f], highs[f], low[f], high[f]
        for i in range(len(out)):
            gap = max(below[i] - top, bottom - above[i], 0.0)
            out[i] += gap * gap


@numba.njit(nogil=True, cache=True)
def _search_block(
    queries: Queries,
    X: np.ndarray,
    order: np.ndarray,
    rough: np.ndarray,
    boxed: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
) -> None:
    Q, reach = queries.points, queries.reach
    n_queries, n_tiles = len(Q), lows.shape[1]
    corners = np.empty((len(boxed), n_queries))
    low, high = np.empty(len(boxed)), np.empty(len(boxed))
    remoteness = np.zeros(n_tiles)
    for f in range(len(boxed)):
        for i in range(n_queries):
            corners[f, i] = Q[i, boxed[f]]
        low[f], high[f] = corners[f].min(), corners[f].max()
        for t in range(n_tiles):
            remoteness[t] += (lows[f, t] + highs[f, t] - low[f] - high[f]) ** 2
    tile_gaps, gaps = np.empty(n_tiles), np.empty(n_queries)
    _box_gaps(lows, highs, low, high, tile_gaps)

    widest, active = np.inf, np.empty(n_queries, np.int64)
    for t in np.argsort(remoteness):
        if tile_gaps[t] > widest:
            continue
        _box_gaps(corners, corners, lows[:, t].copy(), highs[:, t].copy(), gaps)
        n_active = 0
        for i in range(n_queries):
            active[n_active] = i
            n_active += gaps[i] <= reach[i]
        if n_active:
            tile = slice(t * _TILE, (t + 1) * _TILE)
            scan_tile(queries, active[:n_active], X, order[tile], rough[tile])
            widest = reach.max()


def empty_neighbors(n_rows: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and indices that any real neighbour displaces."""
    return np.full((n_rows, k), np.inf), np.full((n_rows, k), np.iinfo(np.intp).max)


class OrderedRows:
    """The rows of ``X`` in an order, with the float32 copy that bounds distances to them."""

    def __init__(self, X: np.ndarray, order: np.ndarray) -> None:
        self.X, self.order = X, order
        self._center = np.median(X[:: 1 + len(X) // 1000], axis=0)
        # With rows as (-2x, 1, |x|^2) and queries as (q, |q|^2, 1), a product is |q - x|^2.
        self.rough = self._rough(X)[order]
        self.rough[:, :-2] *= -2
        self.rough[:, -2:] = self.rough[:, :-3:-1].copy()

    def _rough(self, X: np.ndarray) -> np.ndarray:
        rough = np.ones((len(X), X.shape[1] + 2), np.float32)
        # Shrinking the norms by the worst rounding of a float32 product makes it a lower bound.
        shrink = 1 - 2 * (X.shape[1] + 8) * np.finfo(np.float32).eps
        with np.errstate(over="ignore"):
            values = np.subtract(X, self._center, out=rough[:, :-2], casting="unsafe")
            norms = np.einsum("ij,ij->i", values, values) * shrink
        rough[:, -2] = np.where(np.isfinite(norms), norms, np.nan)  # NaN rules nothing out
        return rough

    def queries(self, Q: np.ndarray, own: np.ndarray, k: int) -> Queries:
        """The start of a search for ``k`` neighbours of each row of ``Q``."""
        return Queries(Q, self._rough(Q), own, np.full(len(Q), np.inf), *empty_neighbors(len(Q), k))


class TiledSearch:
    """Exact search among the rows of ``X``, a float64 array with magnitudes near 1 or below."""

    def __init__(self, X: np.ndarray) -> None:
        sample = X[:: 1 + len(X) // 1000]
        self._boxed = np.argsort(-sample.var(axis=0), kind="stable")[:_BOX_FEATURES]
        boxed = X[:, self._boxed]
        order = spatial_order(boxed)
        boxed, starts = boxed[order], np.arange(0, len(X), _TILE)
        self._lows = np.minimum.reduceat(boxed, starts).T.copy()
        self._highs = np.maximum.reduceat(boxed, starts).T.copy()
        self._rows = OrderedRows(X, order)

    def search(
        self, Q: np.ndarray, own: np.ndarray, k: int, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ``k`` nearest rows to each query, leaving out row ``own[i]`` for query ``i``."""
        rows = self._rows
        order = rows.order if Q is rows.X else spatial_order(Q[:, self._boxed])
        distances, indices = empty_neighbors(len(Q), k)
        tiles = (rows.X, rows.order, rows.rough, self._boxed, self._lows, self._highs)

        def search_block(block: slice) -> None:
            asked = order[block]
            queries = rows.queries(Q[asked], own[asked], k)
            _search_block(queries, *tiles)
            distances[asked], indices[asked] = queries.distances, queries.indices

        for_each_block(search_block, len(Q), 2 * _TILE, n_jobs)
        return distances, indices
