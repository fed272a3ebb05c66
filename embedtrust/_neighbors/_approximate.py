"""Approximate Euclidean nearest neighbours for large tables, with a measured recall.

The rows are cut into k-means cells, and each query scans those whose centres are nearest, as the
exact search scans its tiles. The true neighbours of some trial rows say how many cells it takes.
"""

import numba
import numpy as np
from scipy import sparse

from embedtrust._neighbors._exact import (
    OrderedRows,
    Queries,
    empty_neighbors,
    scan_tile,
    spatial_order,
)
from embedtrust._threads import for_each_block

_RECALLED = 10  # the neighbours whose recall is measured
_TRIAL_ROWS = 1000  # which set the depth; as many others measure the recall
_LEAST_RECALL = 0.97  # so that no error of the trial leaves it under 95%
_AMPLE_RECALL = 0.998  # sought for as long as a query has only a few candidates
_FEW_CANDIDATES = 8000
_TRAINING_ROWS, _TRAINING_ROUNDS = 32, 5  # of k-means; the rows are for each cell
_TILE = 256
_BLOCK = 512


@numba.njit(nogil=True, cache=True)
def _scan_cells(
    queries: Queries,
    wanted: np.ndarray,
    starts: np.ndarray,
    X: np.ndarray,
    order: np.ndarray,
    rough: np.ndarray,
) -> None:
    """Offer each cell's rows to the queries that want it. ``wanted`` is cells x queries."""
    active = np.empty(wanted.shape[1], np.int64)
    for cell in range(len(wanted)):
        n_active = 0
        for i in range(len(active)):
            active[n_active] = i
            n_active += wanted[cell, i]
        if n_active:
            for start in range(starts[cell], starts[cell + 1], _TILE):
                tile = slice(start, min(start + _TILE, starts[cell + 1]))
                scan_tile(queries, active[:n_active], X, order[tile], rough[tile])


def _distinct_rows(X: np.ndarray) -> np.ndarray:
    """The first of each set of equal rows, ascending."""
    along = np.einsum("ij,j->i", X, np.random.default_rng(0).normal(size=X.shape[1]))
    return np.sort(np.unique(along, return_index=True)[1])


class _Cells:
    """About 2 sqrt(n) k-means centres of the rows, which balances choosing cells and scanning."""

    def __init__(self, X: np.ndarray, shuffled: np.ndarray, n_jobs: int | None) -> None:
        n_cells = min(int(2 * np.sqrt(len(X))), len(shuffled))
        sample = X[shuffled[: _TRAINING_ROWS * n_cells]]
        self._origin = np.median(sample, axis=0)
        self._set_centres(sample[:n_cells] - self._origin)
        for _ in range(_TRAINING_ROUNDS):
            cells = np.unique(self.nearest(sample, n_jobs), return_inverse=True)[1]
            members = sparse.csr_array((1 / np.bincount(cells)[cells], (cells, range(len(cells)))))
            self._set_centres(members @ (sample - self._origin))

    def _set_centres(self, centres: np.ndarray) -> None:
        centres = centres[spatial_order(centres)]  # so that a block's queries want the same cells
        self._weights = np.vstack([-2 * centres.T, (centres * centres).sum(axis=1)])

    def __len__(self) -> int:
        return self._weights.shape[1]

    def remoteness(self, Q: np.ndarray) -> np.ndarray:
        """Queries x cells: the squared distance to the centre, less a constant for each query."""
        return np.column_stack([Q - self._origin, np.ones(len(Q))]) @ self._weights

    def nearest(self, Q: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """The cell of each row."""
        cells = np.empty(len(Q), np.intp)

        def assign(block: slice) -> None:
            cells[block] = self.remoteness(Q[block]).argmin(axis=1)

        for_each_block(assign, len(Q), _BLOCK, n_jobs)
        return cells


class ApproximateSearch:
    """Search among the rows of ``X``, a float64 array with magnitudes near 1 or below."""

    def __init__(
        self, X: np.ndarray, seed: int, most_candidates: float, n_jobs: int | None
    ) -> None:
        # Equal rows count once. They find each other at any depth, and would hide the others' loss.
        rng, distinct = np.random.default_rng(seed), _distinct_rows(X)
        self._cells = _Cells(X, rng.permutation(distinct), n_jobs)
        cell_of = self._cells.nearest(X, n_jobs)
        sizes = np.bincount(cell_of, minlength=len(self._cells))
        self._starts = np.append(0, np.cumsum(sizes))
        self._rows = OrderedRows(X, np.argsort(cell_of, kind="stable"))

        drawn = np.resize(rng.permutation(distinct), np.clip(len(distinct), 2, 2 * _TRIAL_ROWS))
        trial, self._witnesses = np.array_split(drawn, 2)
        nearest_first = self._cells.remoteness(X[trial]).argsort(axis=1)
        true = self._search_rows(trial, _RECALLED, len(sizes), n_jobs)[1]
        depths = np.take_along_axis(nearest_first.argsort(axis=1), cell_of[true], axis=1)
        least, ample = np.quantile(depths, [_LEAST_RECALL, _AMPLE_RECALL], method="higher")
        n_distinct = np.bincount(cell_of[distinct], minlength=len(sizes))
        candidates = n_distinct[nearest_first].mean(axis=0).cumsum()
        cheap, most = candidates.searchsorted([_FEW_CANDIDATES, most_candidates])
        self._n_probes = 1 + int(min(np.clip(cheap, least, ample), most))

    def search(
        self, Q: np.ndarray, own: np.ndarray, k: int, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """``k`` near rows for each query, leaving out row ``own[i]`` for query ``i``."""
        return self._search(Q, own, k, self._n_probes, n_jobs)

    def recall(self, k: int, n_jobs: int | None) -> float:
        """The share of true neighbours found for rows that had no say in the search's depth."""
        true = self._search_rows(self._witnesses, min(k, _RECALLED), len(self._cells), n_jobs)[0]
        found = self._search_rows(self._witnesses, k, self._n_probes, n_jobs)[0]
        return float(np.mean(found[:, :_RECALLED] <= true[:, -1:]))  # a tied row is as good

    def _search_rows(
        self, rows: np.ndarray, k: int, n_probes: int, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        return self._search(self._rows.X[rows], rows, k, n_probes, n_jobs)

    def _search(
        self, Q: np.ndarray, own: np.ndarray, k: int, n_probes: int, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        rows = self._rows
        order = rows.order if Q is rows.X else self._cells.nearest(Q, n_jobs).argsort()
        distances, indices = empty_neighbors(len(Q), k)
        cells = (self._starts, rows.X, rows.order, rows.rough)

        def search_block(block: slice) -> None:
            asked = order[block]
            queries = rows.queries(Q[asked], own[asked], k)
            remoteness = self._cells.remoteness(queries.points)
            home = remoteness <= remoteness.min(axis=1, keepdims=True)
            probed = remoteness <= np.partition(remoteness, n_probes - 1)[:, n_probes - 1, None]
            # Its own cell comes first, since near rows then rule out most others unmeasured.
            _scan_cells(queries, home.T, *cells)
            _scan_cells(queries, (probed & ~home).T, *cells)
            if (unfilled := np.isinf(queries.reach)).any():
                _scan_cells(queries, (~probed & unfilled[:, None]).T, *cells)
            distances[asked], indices[asked] = queries.distances, queries.indices

        # With more cells, it takes more queries for many to share the reading of each.
        for_each_block(search_block, len(Q), max(_BLOCK, len(self._cells)), n_jobs)
        return distances, indices
