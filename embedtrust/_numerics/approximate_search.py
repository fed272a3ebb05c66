"""Approximate Euclidean nearest neighbours for large tables, from faiss's inverted lists."""

import numpy as np

from embedtrust._numerics.threads import for_each_block
from embedtrust._numerics.tiled_search import empty_neighbors, rank_candidates

_ROWS_PER_LIST = 256
_LISTS_PROBED = 32
_SPARE = 4  # candidates beyond k, since float32 may misorder the last few


class ApproximateSearch:
    """Search the k-means cells nearest to each query, then rank what was found in float64."""

    def __init__(self, X: np.ndarray, seed: int) -> None:
        import faiss

        self.X = X
        probe = X[:: 1 + len(X) // 1000]
        self._center = np.median(probe, axis=0)
        self._spread = float(np.abs(probe - self._center).mean()) or 1.0
        n_lists = max(1, len(X) // _ROWS_PER_LIST)
        self._index = faiss.index_factory(X.shape[1], f"IVF{n_lists},Flat")
        self._index.nprobe = _LISTS_PROBED
        clustering = self._index.cp
        clustering.seed, clustering.niter = seed, 4
        clustering.min_points_per_centroid, clustering.max_points_per_centroid = 1, 32
        rough = self._rough(X)
        self._index.train(rough)
        self._index.add(rough)

    def _rough(self, X: np.ndarray) -> np.ndarray:
        return ((X - self._center) / self._spread).clip(-1e15, 1e15).astype(np.float32)

    def search(
        self, Q: np.ndarray, own: np.ndarray, k: int, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Near rows for each query, leaving out ``own[i]``. Places not filled are infinite."""
        import faiss

        distances, indices = empty_neighbors(len(Q), k)

        def search_block(block: slice) -> None:
            faiss.omp_set_num_threads(1)
            _, candidates = self._index.search(self._rough(Q[block]), k + _SPARE)
            candidates[candidates == own[block, None]] = -1
            rank_candidates(Q[block], self.X, candidates, distances[block], indices[block])

        for_each_block(search_block, len(Q), 4096, n_jobs)
        return distances, indices
