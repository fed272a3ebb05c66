"""Approximate Euclidean nearest neighbours for large tables, from faiss's inverted lists."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from embedtrust._neighbors._exact import empty_neighbors, rank_candidates
from embedtrust._threads import for_each_block

_ROWS_PER_LIST = 256
_LISTS_PROBED = (8, 12, 16, 24, 32)
_WANTED_RECALL = 0.995
_SPARE = 4  # candidates beyond k, since float32 may misorder the last few


class ApproximateSearch:
    """Search the k-means cells nearest to each query, then rank what was found in float64."""

    def __init__(self, X: np.ndarray, seed: int) -> None:
        import faiss

        self.X = X
        sample = X[:: 1 + len(X) // 1000]
        self._center = np.median(sample, axis=0)
        self._spread = float(np.abs(sample - self._center).mean()) or 1.0
        n_lists = max(1, len(X) // _ROWS_PER_LIST)
        rough = self._rough(X)
        self._index = faiss.IndexIVFFlat(faiss.IndexFlatL2(rough.shape[1]), rough.shape[1], n_lists)
        clustering = self._index.cp
        clustering.seed, clustering.niter = seed, 4
        clustering.min_points_per_centroid, clustering.max_points_per_centroid = 1, 32
        with one_openmp_thread():  # so that the cells cannot depend on the number of cores
            self._index.train(rough)
            self._index.add(rough)
            self._choose_depth(rough[:: 1 + len(X) // 500])

    def _choose_depth(self, queries: np.ndarray) -> None:
        """Probe the fewest cells that find nearly all that a far deeper search finds."""
        self._index.nprobe = 4 * _LISTS_PROBED[-1]
        tenth = self._index.search(queries, 11)[0][:, -1:]
        for n_lists in _LISTS_PROBED:
            self._index.nprobe = n_lists
            if np.mean(self._index.search(queries, 11)[0] <= tenth) >= _WANTED_RECALL:
                break

    def _rough(self, X: np.ndarray) -> np.ndarray:
        rough = np.zeros((len(X), X.shape[1] + -X.shape[1] % 8), np.float32)  # whole vectors
        rough[:, : X.shape[1]] = ((X - self._center) / self._spread).clip(-1e15, 1e15)
        return rough

    def search(
        self, Q: np.ndarray, own: np.ndarray, k: int, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Near rows for each query, leaving out ``own[i]``. Places not filled are infinite."""
        from faiss.contrib.inspect_tools import get_invlist

        order = np.arange(len(Q))
        if Q is self.X:  # cell by cell, so that the lists being read stay in the cache
            lists: Any = self._index.invlists
            order = np.concatenate([get_invlist(lists, i)[0] for i in range(lists.nlist)])
        distances, indices = empty_neighbors(len(Q), k)

        def search_block(block: slice) -> None:
            rows = order[block]
            queries, found = Q[rows], empty_neighbors(len(rows), k)
            with one_openmp_thread():
                _, candidates = self._index.search(self._rough(queries), k + _SPARE)
            candidates[candidates == own[rows, None]] = -1
            rank_candidates(queries, self.X, candidates, *found)
            distances[rows], indices[rows] = found

        for_each_block(search_block, len(Q), 4096, n_jobs)
        return distances, indices


@contextmanager
def one_openmp_thread() -> Iterator[None]:
    """Keep faiss to the calling thread, and restore its setting afterwards."""
    import faiss

    n_threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(n_threads)
