"""The one nearest-neighbour search, shared by scoring, placement, reducers and propagation."""

from functools import cached_property
from typing import Any

import numpy as np

from embedtrust._neighbors._approximate import ApproximateSearch
from embedtrust._neighbors._distances import (
    Matrix,
    ReferenceRows,
    check_metric,
    dense,
    stays_sparse,
    unit_of,
)
from embedtrust._neighbors._exact import TiledSearch, empty_neighbors
from embedtrust._progress import stage
from embedtrust._threads import for_each_block

EXACT_LIMIT = 150_000  # rows; above it the search is approximate
DUPLICATE_TOLERANCE = 1e-3  # of the typical distance from a row to its nearest distinct row
_FEW_FEATURES = 6  # up to here boxes prune so well that exact search wins at any size
_ANGULAR = ("cosine", "correlation")

Neighbors = tuple[np.ndarray, np.ndarray]


class NeighborIndex:
    """Nearest rows of ``X``: nearest first, equal distances in row order.

    Euclidean, cosine and correlation distances are searched quickly, and approximately above
    ``exact_limit`` rows. That search goes as deep as a recall of 97% needs, unless it would then
    compare a row with over ``most_candidates`` others. Other metrics, and large sparse matrices,
    are scanned in full. The index keeps its own copy of the rows.
    """

    def __init__(
        self,
        X: Matrix,
        metric: str = "euclidean",
        n_jobs: int | None = None,
        random_state: Any = None,
        exact_limit: float = EXACT_LIMIT,
        most_candidates: float = np.inf,
    ) -> None:
        self.metric = check_metric(metric)
        self.n_jobs = n_jobs
        self.n_rows = X.shape[0]
        self._approximate = None
        self._scanned = None
        if stays_sparse(X) or self.metric not in ("euclidean", "sqeuclidean", *_ANGULAR):
            self._rows = X.copy()
            self._scanned = ReferenceRows(self._rows, metric)
        else:
            self._unit = unit_of(X)
            self._rows = self._as_points(X)
            self._given = X.copy() if self.metric in _ANGULAR else None  # points lose the lengths
            if self.n_rows > exact_limit and X.shape[1] > _FEW_FEATURES:
                from sklearn.utils import check_random_state

                state = check_random_state(0 if random_state is None else random_state)
                seed = int(state.randint(2**31 - 1))
                self._approximate = ApproximateSearch(self._rows, seed, most_candidates, n_jobs)

    @cached_property
    def _tiled(self) -> TiledSearch:
        return TiledSearch(self._rows)

    @cached_property
    def duplicate_distance(self) -> float:
        """The distance within which a row counts as a fitted one. A saved model sets its own."""
        return DUPLICATE_TOLERANCE * self.spacing

    @property
    def rows(self) -> Matrix:
        """The rows as they were given."""
        if self._scanned:
            return self._rows
        return self._rows * self._unit if self._given is None else self._given

    @property
    def exact(self) -> bool:
        """Whether every answer is the true one."""
        return self._approximate is None

    def recall(self, k: int) -> float:
        """The share of rows' ten nearest that a search for ``k`` finds, measured on a sample."""
        return self._approximate.recall(k, self.n_jobs) if self._approximate else 1.0

    def as_points(self, X: Matrix) -> np.ndarray | None:
        """Rows as points whose Euclidean distances rise with the metric's, if there are such."""
        return None if self._scanned else self._as_points(X)

    @stage("finding neighbours")
    def graph(self, k: int) -> Neighbors:
        """Distances and indices of each fitted row's ``k`` nearest other rows."""
        return self._search(self._rows, np.arange(self.n_rows), min(k, self.n_rows - 1))

    def query(self, Q: Matrix, k: int, own: np.ndarray | None = None) -> Neighbors:
        """The ``k`` fitted rows nearest to each row ``i`` of ``Q``, other than row ``own[i]``."""
        points = Q if self._scanned else self._as_points(Q)
        if own is not None:
            return self._search(points, own, min(k, self.n_rows - 1))
        return self._search(points, np.full(Q.shape[0], -1), min(k, self.n_rows))

    def duplicates(self, distances: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """From the answer to a query, the fitted row that each row equals, or else -1."""
        return np.where(distances[:, 0] <= self.duplicate_distance, indices[:, 0], -1)

    def _as_points(self, X: Matrix) -> np.ndarray:
        """Points whose Euclidean distances rise with the metric's."""
        # The clip keeps squares finite for a query absurdly far from the fitted rows.
        with np.errstate(over="ignore"):
            points = dense(X) / self._unit
        points.clip(-1e150, 1e150, out=points)
        if self.metric not in _ANGULAR:
            return points
        if self.metric == "correlation":
            points -= points.mean(axis=1, keepdims=True)
        norms = np.linalg.norm(points, axis=1, keepdims=True)
        # A zero row has no direction, so it gets one of its own, at right angles to all others.
        return np.hstack([points / np.where(norms > 0, norms, 1.0), norms == 0])

    def _search(self, points: Matrix, own: np.ndarray, k: int) -> Neighbors:
        if self._scanned:
            return _scan(self._scanned, points, own, k, self.n_jobs)
        distances, indices = (self._approximate or self._tiled).search(points, own, k, self.n_jobs)
        if self.metric in _ANGULAR:
            return distances**2 / 2, indices
        distances *= self._unit
        return distances**2 if self.metric == "sqeuclidean" else distances, indices

    @cached_property
    def spacing(self) -> float:
        """The median distance from a row to its nearest distinct row, over a few rows."""
        sample = np.unique(np.linspace(0, self.n_rows - 1, 33).astype(int))
        k = min(2, self.n_rows)
        while True:
            distances, _ = self._search(self._rows[sample], np.full(len(sample), -1), k)
            nearest = np.where(distances > distances[:, :1], distances, np.inf).min(axis=1)
            if np.isfinite(nearest).mean() > 0.5:
                return float(np.median(nearest))
            if k >= min(self.n_rows, 1024):
                return 0.0
            k = min(8 * k, self.n_rows)


def _scan(
    reference: ReferenceRows, Q: Matrix, own: np.ndarray, k: int, n_jobs: int | None
) -> Neighbors:
    distances, indices = empty_neighbors(Q.shape[0], k)

    def scan_block(block: slice) -> None:
        to_all = reference.distances_from(Q[block])
        for i, row in zip(range(block.start, block.stop), to_all, strict=True):
            if own[i] >= 0:
                row[own[i]] = np.inf
            near = np.flatnonzero(row <= np.partition(row, k - 1)[k - 1])
            indices[i] = near[np.argsort(row[near], kind="stable")[:k]]
            distances[i] = row[indices[i]]

    for_each_block(scan_block, Q.shape[0], max(1, 2**21 // reference.n_rows), n_jobs)
    return distances, indices
