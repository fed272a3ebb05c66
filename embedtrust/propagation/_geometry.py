"""Where rows lie among the labels: how far from each class, and behind which labels."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse.csgraph import dijkstra

from embedtrust._neighbors import ReferenceRows
from embedtrust._threads import for_each_block
from embedtrust.propagation._graph import NewAffinities, SimilarityGraph, edge_lengths
from embedtrust.propagation._labelling import Labels

# Of more labels than this, a sample stands for all, so that the cost stays linear in the rows.
_MAX_LANDMARKS = 512
_MAX_PATH_LANDMARKS = 64
_MIN_STRAYS = 12  # fewer can be chance


class Bearings(NamedTuple):
    """Rows x classes."""

    distances: NDArray[np.float64]  #: to the class's nearest label
    behind: NDArray[np.bool_]  #: whether another class's label lies between the row and the class


class Landmarks:
    """Distances to the labels: straight ones if the graph has features, else along its edges."""

    def __init__(self, graph: SimilarityGraph, labels: Labels) -> None:
        most = _MAX_PATH_LANDMARKS if graph.points is None else _MAX_LANDMARKS
        kept = (labels.turns < max(2, most // len(labels.counts))) | (len(labels.rows) <= most)
        rows, self._codes, self._places = labels.rows[kept], labels.codes[kept], graph.places
        #: The labels' places, if the graph has features.
        self.reference = None if graph.places is None else ReferenceRows(graph.places[rows])
        if graph.places is None:
            self._paths = dijkstra(graph.lengths, directed=False, indices=graph.nodes[rows]).T
            self._paths = self._paths[graph.nodes]
        between = self._from_fitted(rows) + np.diag(np.full(len(rows), np.inf))
        self._to_classes = np.minimum.reduceat(between, np.unique(self._codes, True)[1], axis=1)
        self._spacings = self._to_classes[np.arange(len(rows)), self._codes]
        # A label is in no class's way if it is probably wrong, or the two classes are intermixed.
        self._to_classes[_intermixed(self._to_classes, self._codes)[self._codes]] = np.inf
        self._to_classes[labels.confidence[kept] <= 0.5] = np.inf

    def of_fitted(self, n_rows: int, n_jobs: int | None) -> Bearings:
        """Return the bearings of the fitted rows."""
        shape = n_rows, self._to_classes.shape[1]
        found = Bearings(np.empty(shape), np.empty(shape, dtype=bool))

        def measure(block: slice) -> None:
            found.distances[block], found.behind[block] = self._bearings(self._from_fitted(block))

        for_each_block(measure, n_rows, 1024, n_jobs)
        return found

    def of_new(self, new: NewAffinities, rows: NDArray[np.intp]) -> Bearings:
        """Return the bearings of some new rows, each of which has an edge to a fitted row."""
        edges = new.weights[rows]
        if self.reference is not None and self._places is not None:
            places = edges @ self._places / edges.sum(axis=1)[:, None]
            return self._bearings(self.reference.distances_from(places))
        edges = edge_lengths(edges)
        onward = edges.data[:, None] + self._paths[edges.indices]
        return self._bearings(np.minimum.reduceat(onward, edges.indptr[:-1]))

    def spacing_ranks(self, distances: NDArray, winners: NDArray[np.intp]) -> NDArray[np.float64]:
        """Rank each label's distance to the next of its class among those of the class's rows.

        Returns classes x 2: the mean rank, from 0 to 1, and how many labels it is worth. It is a
        half if the labels are a random sample, and less if they huddle.
        """
        found = np.zeros((distances.shape[1], 2))
        for code in range(len(found)):
            own = np.sort(distances[(winners == code) & (distances[:, code] > 0), code])
            spacings = self._spacings[(self._codes == code) & np.isfinite(self._spacings)]
            if len(own) and len(spacings):
                rank = np.searchsorted(own, spacings * (1 - 1e-6)).mean() / len(own)
                found[code] = rank, 1 / (1 / len(own) + 1 / len(spacings))
        return found

    def _from_fitted(self, rows: NDArray[np.intp] | slice) -> NDArray[np.float64]:
        if self.reference is None or self._places is None:
            return self._paths[rows]
        return self.reference.distances_from(self._places[rows])

    def _bearings(self, distances: NDArray[np.float64]) -> Bearings:
        return Bearings(
            *_take_bearings(np.ascontiguousarray(distances), self._codes, self._to_classes)
        )


def _intermixed(to_classes: NDArray, codes: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Say which pairs of classes have many labels nearer to the other class than to their own."""
    own = to_classes[np.arange(len(codes)), codes]
    members = np.eye(to_classes.shape[1])[codes].T
    strays, sizes = members @ (to_classes < own[:, None] * (1 - 1e-6)), members.sum(axis=1)
    return strays + strays.T >= np.maximum(_MIN_STRAYS, (sizes + sizes[:, None]) / 4)


@njit(cache=True, nogil=True)
def _take_bearings(distances: NDArray, codes: NDArray, to_classes: NDArray) -> tuple:
    """A label lies between a row and a class if the angle that they make at it is obtuse."""
    nearest = np.full((len(distances), to_classes.shape[1]), np.inf)
    behind = np.zeros(nearest.shape, dtype=np.bool_)
    for i in range(len(distances)):
        for j, code in enumerate(codes):
            nearest[i, code] = min(nearest[i, code], distances[i, j])
        farthest = nearest[i].max()
        for j in range(len(codes)):
            if distances[i, j] < farthest:
                for c in range(nearest.shape[1]):
                    # The margin keeps rounding from settling the right angles of whole numbers.
                    by_label = (distances[i, j] ** 2 + to_classes[j, c] ** 2) * (1 + 1e-6)
                    behind[i, c] |= by_label < nearest[i, c] ** 2
    return nearest, behind
