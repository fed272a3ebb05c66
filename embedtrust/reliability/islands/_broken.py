"""Find the rows that the map has parted from their true neighbours."""

from dataclasses import dataclass

import numpy as np

from embedtrust._fields import Fields, Tree
from embedtrust._neighbors import NeighborIndex
from embedtrust.reliability.islands._clusters import Clusters
from embedtrust.reliability.islands._merging import SMALL_ISLAND

OFF_MAP = -1  # the island and the cluster of a row without finite coordinates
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


@dataclass(frozen=True)
class BrokenRule:
    """The rule for one map ``Y``, in units of its width. It serves fitted and new rows alike."""

    Y: np.ndarray
    map_index: NeighborIndex
    islands: np.ndarray
    #: One entry an island:
    cluster_of: np.ndarray
    small_and_real: np.ndarray
    detached: np.ndarray

    far: float
    very_far: float
    wide_tear: float
    n_closest: int = N_CLOSEST
    beyond_nearest: float = BEYOND_NEAREST
    lost_share: float = LOST_SHARE
    torn_share: float = TORN_SHARE

    @classmethod
    def fit(
        cls,
        Y: np.ndarray,
        map_index: NeighborIndex,
        neighbors: np.ndarray,
        islands: np.ndarray,
        clusters: Clusters,
    ) -> "BrokenRule":
        closest = neighbors[:, :N_CLOSEST]
        distances = _distances(Y, Y, closest)
        unusual = UNUSUAL * float(np.median(np.median(distances, axis=1)))
        each = range(len(clusters.sizes))
        separate = np.array([clusters.verdict(island)[0] == "separate" for island in each])
        rule = cls(
            Y,
            map_index,
            islands,
            clusters.cluster_of,
            small_and_real=separate & (clusters.sizes < SMALL_ISLAND),
            detached=np.zeros(len(each), bool),
            far=max(FAR, unusual),
            very_far=max(VERY_FAR, unusual),
            wide_tear=UNUSUAL_TEAR * float(np.quantile(distances, 0.9)),
        )
        rule.detached[:] = [rule._is_detached(i, closest, distances, unusual) for i in each]
        return rule

    def fields(self) -> Tree:
        return {
            "of_rows": self.islands,
            "clusters": self.cluster_of,
            "small_and_real": self.small_and_real,
            "detached": self.detached,
            "far": self.far,
            "very_far": self.very_far,
            "wide_tear": self.wide_tear,
            "closest": self.n_closest,
            "beyond_nearest": self.beyond_nearest,
            "lost_share": self.lost_share,
            "torn_share": self.torn_share,
        }

    @classmethod
    def restore(cls, saved: Fields, Y: np.ndarray) -> "BrokenRule":
        cluster_of = saved.integers("clusters", None, below=len(Y))
        return cls(
            Y,
            NeighborIndex(Y, exact_limit=np.inf),
            saved.integers("of_rows", len(Y), below=len(cluster_of)),
            cluster_of,
            saved.booleans("small_and_real", len(cluster_of)),
            saved.booleans("detached", len(cluster_of)),
            saved.number("far"),
            saved.number("very_far"),
            saved.number("wide_tear"),
            saved.count("closest", 1, 1000),
            saved.number("beyond_nearest"),
            saved.number("lost_share", 0, 1),
            saved.number("torn_share", 0, 1),
        )

    def clusters_of(self, islands: np.ndarray) -> np.ndarray:
        """The cluster to which each of these islands belongs."""
        return np.where(islands == OFF_MAP, OFF_MAP, self.cluster_of[islands])

    def place(self, points: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """New rows' islands, and whether they are broken."""
        islands = np.zeros(len(points), int)
        if len(self.cluster_of) > 1:
            islands = self.islands[self.map_index.query(points, 1)[1][:, 0]]
        return islands, self(points, islands, near)

    def __call__(self, points: np.ndarray, islands: np.ndarray, near: np.ndarray) -> np.ndarray:
        """Whether rows are far from their neighbours, beside a tear, or on a detached island."""
        near = near[:, : self.n_closest]
        distances = _distances(self.Y, points, near)
        suspect = (distances > self.far).mean(axis=1) >= self.torn_share
        if suspect.any():
            radii = self.beyond_nearest * self._radii(points[suspect])
            distances[suspect] *= distances[suspect] > radii
        elsewhere = self.islands[near] != islands[:, None]
        lost = distances > np.where(elsewhere, self.far, self.very_far)
        wide = distances > self.wide_tear
        parted = (lost.mean(axis=1) >= self.lost_share) | ((lost & wide).mean(axis=1) >= 0.5)
        # A small real cluster has too few rows to fill its own neighbourhoods.
        parted = np.where(self.small_and_real[islands], lost.all(axis=1), parted)
        same_cluster = self.cluster_of[self.islands[near]] == self.cluster_of[islands, None]
        torn = elsewhere & same_cluster & wide & (distances > self.very_far)
        return parted | (torn.mean(axis=1) >= self.torn_share) | self.detached[islands]

    def _radii(self, points: np.ndarray) -> np.ndarray:
        """The distance on the map that holds each point's closest rows, as a column."""
        return self.map_index.query(points, self.n_closest + 1)[0][:, -1:]  # one may be itself

    def _is_detached(
        self, island: int, closest: np.ndarray, distances: np.ndarray, unusual: float
    ) -> bool:
        """Whether the island is, as a whole, a piece of a larger one that the map carried off."""
        rest = self.cluster_of == self.cluster_of[island]
        rows = self.islands == island
        if island == rest.argmax() or rows.mean() > MAX_DETACHED:
            return False
        rest[island] = False
        outside = rest[self.islands[closest[rows]]]
        if outside.mean() < SOME_OUTSIDE:
            return False
        if (distances[rows] > self._radii(self.Y[rows]))[outside].mean() < 0.5:
            return False  # they are its nearest on the map as well
        low, median = np.quantile(distances[rows][outside], [0.1, 0.5])
        return bool(low > self.far or (outside.mean() > MOST_OUTSIDE and median > unusual / 2))


def _distances(Y: np.ndarray, points: np.ndarray, near: np.ndarray) -> np.ndarray:
    return np.column_stack([np.linalg.norm(Y[rows] - points, axis=1) for rows in near.T])
