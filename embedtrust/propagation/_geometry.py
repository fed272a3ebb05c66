"""Where rows lie among the labels: how far from each class, and behind which labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse.csgraph import dijkstra

from embedtrust._fields import Fields, Tree
from embedtrust._neighbors import ReferenceRows
from embedtrust._threads import for_each_block
from embedtrust.propagation._graph import PATH_EDGES, NewAffinities, SimilarityGraph, edge_lengths
from embedtrust.propagation._labelling import Labels

# Of more labels than this, a sample stands for all, so that the cost stays linear in the rows.
_MAX_LANDMARKS = 512
_MAX_PATH_LANDMARKS = 64
_MIN_STRAYS = 12  # fewer can be chance


class Bearings(NamedTuple):
    """Rows x classes."""

    distances: NDArray[np.float64]  #: to the class's nearest label
    behind: NDArray[np.bool_]  #: whether another class's label lies between the row and the class


@dataclass(frozen=True)
class Landmarks:
    """Distances to the labels: straight ones if the graph has features, else along its edges."""

    rows: NDArray[np.intp]
    codes: NDArray[np.intp]
    to_classes: NDArray[np.float64]  #: landmarks x classes: to the nearest other label
    places: NDArray[np.float64] | None  #: of all the fitted rows
    paths: NDArray[np.float64] | None  #: or else rows x landmarks: the shortest paths' lengths
    spacings: NDArray[np.float64]  #: to the nearest other label of the same class
    path_edges: int = PATH_EDGES

    @classmethod
    def fit(cls, graph: SimilarityGraph, labels: Labels) -> "Landmarks":
        most = _MAX_PATH_LANDMARKS if graph.points is None else _MAX_LANDMARKS
        kept = (labels.turns < max(2, most // len(labels.counts))) | (len(labels.rows) <= most)
        rows, codes, paths = labels.rows[kept], labels.codes[kept], None
        if graph.places is None:
            paths = dijkstra(graph.lengths, directed=False, indices=graph.nodes[rows]).T
            paths = paths[graph.nodes]
        to_classes, spacings = np.empty((len(rows), len(labels.counts))), np.empty(len(rows))
        landmarks = cls(rows, codes, to_classes, graph.places, paths, spacings)
        between = landmarks._from_fitted(rows) + np.diag(np.full(len(rows), np.inf))
        np.minimum.reduceat(between, np.unique(codes, True)[1], axis=1, out=to_classes)
        spacings[:] = to_classes[np.arange(len(rows)), codes]
        # A label is in no class's way if it is probably wrong, or the two classes are intermixed.
        to_classes[_intermixed(to_classes, codes)[codes]] = np.inf
        to_classes[~labels.believed[kept]] = np.inf
        return landmarks

    def fields(self) -> Tree:
        return {
            "rows": self.rows,
            "classes": self.codes,
            "to_classes": self.to_classes,
            "places": self.places,
            "paths": self.paths,
            "path_edges": self.path_edges,
        }

    @classmethod
    def restore(cls, saved: Fields, n_rows: int, n_classes: int, n_axes: int | None) -> "Landmarks":
        """`n_axes` is that of the rows as points, or None if they are not used as such."""
        rows = saved.integers("rows", None, below=n_rows)
        return cls(
            rows,
            saved.integers("classes", len(rows), below=n_classes),
            saved.floats("to_classes", len(rows), n_classes, finite=False),
            saved.floats("places", n_rows, n_axes) if n_axes else None,
            None if n_axes else saved.floats("paths", n_rows, len(rows), finite=False),
            np.full(len(rows), np.inf),  # only a fit needs them
            saved.count("path_edges", 1, 10_000),
        )

    @cached_property
    def reference(self) -> ReferenceRows | None:
        """The labels' places, if the graph has features."""
        return None if self.places is None else ReferenceRows(self.places[self.rows])

    def of_fitted(self, n_rows: int, n_jobs: int | None) -> Bearings:
        """Return the bearings of the fitted rows."""
        shape = n_rows, self.to_classes.shape[1]
        found = Bearings(np.empty(shape), np.empty(shape, dtype=bool))

        def measure(block: slice) -> None:
            found.distances[block], found.behind[block] = self._bearings(self._from_fitted(block))

        for_each_block(measure, n_rows, 1024, n_jobs)
        return found

    def of_new(self, new: NewAffinities, rows: NDArray[np.intp]) -> Bearings:
        """Return the bearings of some new rows, each of which has an edge to a fitted row."""
        edges = new.weights[rows]
        if self.reference is not None and self.places is not None:
            places = edges @ self.places / edges.sum(axis=1)[:, None]
            return self._bearings(self.reference.distances_from(places))
        assert self.paths is not None
        edges = edge_lengths(edges, self.path_edges)
        onward = edges.data[:, None] + self.paths[edges.indices]
        return self._bearings(np.minimum.reduceat(onward, edges.indptr[:-1]))

    def spacing_ranks(self, distances: NDArray, winners: NDArray[np.intp]) -> NDArray[np.float64]:
        """Rank each label's distance to the next of its class among those of the class's rows.

        Returns classes x 2: the mean rank, from 0 to 1, and how many labels it is worth. It is a
        half if the labels are a random sample, and less if they huddle.
        """
        found = np.zeros((distances.shape[1], 2))
        for code in range(len(found)):
            own = np.sort(distances[(winners == code) & (distances[:, code] > 0), code])
            spacings = self.spacings[(self.codes == code) & np.isfinite(self.spacings)]
            if len(own) and len(spacings):
                rank = np.searchsorted(own, spacings * (1 - 1e-6)).mean() / len(own)
                found[code] = rank, 1 / (1 / len(own) + 1 / len(spacings))
        return found

    def _from_fitted(self, rows: NDArray[np.intp] | slice) -> NDArray[np.float64]:
        if self.reference is None or self.places is None:
            assert self.paths is not None
            return self.paths[rows]
        return self.reference.distances_from(self.places[rows])

    def _bearings(self, distances: NDArray[np.float64]) -> Bearings:
        return Bearings(
            *_take_bearings(np.ascontiguousarray(distances), self.codes, self.to_classes)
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
