"""Find the rows that the map has parted from their true neighbours."""

import numpy as np

from embedtrust._neighbors import NeighborIndex
from embedtrust.reliability.islands._clusters import Clusters
from embedtrust.reliability.islands._merging import SMALL_ISLAND

N_CLOSEST = 10  # the neighbours that say where a row belongs; they also place a new row

# Distances on the map, as shares of its width:
FAR = 0.2  # for a neighbour on another island
VERY_FAR = 1 / 3  # for one on the same island, whose inner layout may mean little
# Neither is under this many times the distance at which the median row has its neighbours. A map
# of noise keeps no row beside them, and that is for the null to judge.
UNUSUAL = 5
# UMAP tears noise of a few dimensions all over. So a row that keeps some neighbours is broken only
# by a tear this many times as wide as the distance within which 90% of all neighbours lie.
UNUSUAL_TEAR = 2
# An outlier is far from its neighbours on a perfect map too. So they must also lie this many times
# as far off as the row's nearest on the map.
BEYOND_NEAREST = 1.5

LOST_SHARE = 0.9  # of the neighbours: with so many far off, a row is misplaced, not on an edge
TORN_SHARE = 0.4  # of the neighbours, across a false gap: a row on the very edge has half
# Of all the neighbours of a joined island's rows, the share on the rest of its cluster:
SOME_OUTSIDE = 0.08  # with fewer, only the island's edge is broken
MOST_OUTSIDE = 2 / 3  # with more, they need be only half as far off as is unusual
MAX_DETACHED = 1 / 4  # of all rows: a larger island is a part of the map in its own right


class BrokenRule:
    """The rule for one map ``Y``, in units of its width. It serves fitted and new rows alike."""

    def __init__(
        self,
        Y: np.ndarray,
        map_index: NeighborIndex,
        neighbors: np.ndarray,
        islands: np.ndarray,
        clusters: Clusters,
    ) -> None:
        self._map_index = map_index
        self._Y, self._islands, self._cluster_of = Y, islands, clusters.cluster_of
        closest = neighbors[:, :N_CLOSEST]
        distances = self._distances(Y, closest)
        self._unusual = unusual = UNUSUAL * float(np.median(np.median(distances, axis=1)))
        self._wide_tear = UNUSUAL_TEAR * float(np.quantile(distances, 0.9))
        self._far, self._very_far = max(FAR, unusual), max(VERY_FAR, unusual)
        each = range(len(clusters.sizes))
        separate = np.array([clusters.verdict(island)[0] == "separate" for island in each])
        self._small_and_real = separate & (clusters.sizes < SMALL_ISLAND)
        self._detached = np.array([self._is_detached(i, closest, distances) for i in each])

    def __call__(self, points: np.ndarray, islands: np.ndarray, near: np.ndarray) -> np.ndarray:
        """Whether rows are far from their neighbours, beside a tear, or on a detached island."""
        near = near[:, :N_CLOSEST]
        distances = self._distances(points, near)
        suspect = (distances > self._far).mean(axis=1) >= TORN_SHARE
        if suspect.any():
            radii = BEYOND_NEAREST * self._radii(points[suspect])
            distances[suspect] *= distances[suspect] > radii
        elsewhere = self._islands[near] != islands[:, None]
        lost = distances > np.where(elsewhere, self._far, self._very_far)
        wide = distances > self._wide_tear
        parted = (lost.mean(axis=1) >= LOST_SHARE) | ((lost & wide).mean(axis=1) >= 0.5)
        # A small real cluster has too few rows to fill its own neighbourhoods.
        parted = np.where(self._small_and_real[islands], lost.all(axis=1), parted)
        same_cluster = self._cluster_of[self._islands[near]] == self._cluster_of[islands, None]
        torn = elsewhere & same_cluster & wide & (distances > self._very_far)
        return parted | (torn.mean(axis=1) >= TORN_SHARE) | self._detached[islands]

    def _distances(self, points: np.ndarray, near: np.ndarray) -> np.ndarray:
        return np.column_stack([np.linalg.norm(self._Y[rows] - points, axis=1) for rows in near.T])

    def _radii(self, points: np.ndarray) -> np.ndarray:
        """The distance on the map that holds each point's closest rows, as a column."""
        return self._map_index.query(points, N_CLOSEST + 1)[0][:, -1:]  # one may be itself

    def _is_detached(self, island: int, closest: np.ndarray, distances: np.ndarray) -> bool:
        """Whether the island is, as a whole, a piece of a larger one that the map carried off."""
        rest = self._cluster_of == self._cluster_of[island]
        rows = self._islands == island
        if island == rest.argmax() or rows.mean() > MAX_DETACHED:
            return False
        rest[island] = False
        outside = rest[self._islands[closest[rows]]]
        if outside.mean() < SOME_OUTSIDE:
            return False
        if (distances[rows] > self._radii(self._Y[rows]))[outside].mean() < 0.5:
            return False  # they are its nearest on the map as well
        low, median = np.quantile(distances[rows][outside], [0.1, 0.5])
        return bool(
            low > self._far or (outside.mean() > MOST_OUTSIDE and median > self._unusual / 2)
        )
