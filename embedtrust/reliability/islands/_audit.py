"""The stages in order, for a map on which some rows may have no place."""

import numpy as np
import pandas as pd

from embedtrust._neighbors import Matrix, NeighborIndex
from embedtrust.reliability.islands._broken import N_CLOSEST, OFF_MAP, BrokenRule
from embedtrust.reliability.islands._clusters import Clusters
from embedtrust.reliability.islands._features import N_NEIGHBORS, Features
from embedtrust.reliability.islands._finding import find_islands, map_width
from embedtrust.reliability.islands._groups import compare_groups
from embedtrust.reliability.islands._merging import judge_gaps


class IslandAudit:
    """The islands of the map ``Y``, and what the features ``X`` say about them.

    ``neighbors`` holds each row's nearest other rows in ``X``, however few. Neither is copied.
    Without ``search`` the map counts as one island, which leaves only the cheap test for rows
    far from their neighbours.
    """

    def __init__(
        self,
        X: Matrix,
        Y: np.ndarray,
        neighbors: np.ndarray,
        metric: str = "euclidean",
        n_jobs: int | None = None,
        search: bool = True,
    ) -> None:
        self._X, self._neighbors, self._metric, self._n_jobs = X, neighbors, metric, n_jobs
        self._on_map = on_map = np.isfinite(Y).all(axis=1)
        self.width = map_width(Y[on_map])
        self._Y = Y[on_map] / self.width
        map_index = NeighborIndex(self._Y, n_jobs=n_jobs)

        self._islands = islands = find_islands(Y[on_map]) if search else np.zeros(on_map.sum(), int)
        X, neighbors = self._rows_on_map(N_NEIGHBORS if islands.any() else N_CLOSEST)
        gaps = judge_gaps(Features(X, neighbors, metric, n_jobs), islands) if islands.any() else []
        self._clusters = Clusters(islands, gaps)
        self.rule = BrokenRule.fit(self._Y, map_index, neighbors, islands, self._clusters)

        self.islands, self.broken = np.full(len(Y), OFF_MAP), ~on_map
        self.islands[on_map] = islands
        self.broken[on_map] = self.rule(self._Y, islands, neighbors)
        contacts = np.array([gap.contact for gap in gaps], int).reshape(-1, 2)
        rows = np.flatnonzero(on_map)[contacts]
        self.gaps = pd.DataFrame(
            {
                "first": islands[contacts[:, 0]],
                "second": islands[contacts[:, 1]],
                "verdict": np.array([gap.verdict for gap in gaps], object),
                "first_row": rows[:, 0],
                "second_row": rows[:, 1],
            }
        )

    def _rows_on_map(self, k: int) -> tuple[Matrix, np.ndarray]:
        """Their features and ``k`` neighbours among themselves, searched for only if need be."""
        on_map = self._on_map
        X = self._X if on_map.all() else self._X[on_map]
        neighbors = self._neighbors[on_map, :k]
        if neighbors.shape[1] < min(k, len(neighbors) - 1) or not on_map[neighbors].all():
            return X, NeighborIndex(X, self._metric, self._n_jobs).graph(k)[1]
        return X, (np.cumsum(on_map) - 1)[neighbors]

    def clusters_of(self, islands: np.ndarray) -> np.ndarray:
        return self.rule.clusters_of(islands)

    def summary(self) -> pd.DataFrame:
        return self._clusters.summary()

    def sentence(self) -> str:
        return self._clusters.sentence()

    def compare_groups(self, groups: np.ndarray) -> pd.DataFrame:
        features = Features(*self._rows_on_map(N_NEIGHBORS), self._metric, self._n_jobs)
        return compare_groups(features, self._Y, self._islands, groups[self._on_map])
