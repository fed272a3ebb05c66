"""Similarity graphs over the fitted rows, and the edges of new rows to them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from embedtrust._fields import Fields, Tree
from embedtrust._neighbors import METRICS, NeighborIndex, ReferenceRows, dense, holds_distances
from embedtrust.propagation._affinities import (
    DECAY,
    as_neighbors,
    content_order,
    fingerprints,
    neighbor_weights,
    settle_ties,
    ties_with_next,
    typicality,
)
from embedtrust.propagation._solve import MAX_DENSE_ROWS, Graph

BATCH_SIZE = 4096
SMOOTHING_STEPS = 8
# Rows tied for the last place are sought among this many times the number of neighbours.
_TIE_MARGIN = 3
# Below this a weight's reciprocal, or its product with another, leaves the range of a float.
_SMALLEST_WEIGHT = 1e-300
_MAX_FEATURES = 1024  # with more, a covariance costs more than the graph
PATH_EDGES = 30  # a row's strongest, which are all that shortest paths need of a dense graph


@dataclass(frozen=True)
class SimilarityGraph:
    """How the fitted rows relate to each other."""

    weights: Graph  #: symmetric, with an empty diagonal
    typicality: NDArray[np.float64]  #: from 1, among other rows, to 0, far from them all
    nodes: NDArray[np.intp]  #: the row that stands for each one: itself, or a duplicate's first
    ranks: NDArray[np.intp]  #: an order of the rows that follows from their values
    duplicate_of: NDArray[np.intp]  #: the first row that each one equals, which may be itself
    points: NDArray[np.float64] | None = None  #: the centred features, if they can be used
    neighbors: "SimilarityGraph | None" = None  #: the rows' neighbour graph, unless this is it

    @cached_property
    def places(self) -> NDArray[np.float64] | None:
        """Each row's mean position after a few steps of a walk.

        In many dimensions most of a distance is noise, which this averages away.
        """
        places = self.points
        if places is None:
            return None
        step = sparse.diags_array(1 / self.weights.sum(axis=1)) @ self.weights
        for _ in range(SMOOTHING_STEPS):
            places = step @ places
        return places[self.nodes]

    @cached_property
    def edges(self) -> sparse.csr_array:
        """Sparse weights as they are; of dense ones, the edges that either end needs most."""
        if sparse.issparse(self.weights):
            return self.weights
        strongest = _thinned(self.weights)
        return strongest.maximum(strongest.T)

    @cached_property
    def lengths(self) -> sparse.csr_array:
        """The edges' lengths, for distances along the graph."""
        return edge_lengths(self.weights)


@dataclass(frozen=True)
class NewAffinities:
    """How new rows relate to the fitted ones."""

    weights: Graph  #: new rows x fitted rows
    typicality: NDArray[np.float64]
    duplicate_of: NDArray[np.intp]  #: the first fitted row that each one equals, or -1
    points: NDArray[np.float64] | None = None


def _thinned(weights: Graph, n_edges: int = PATH_EDGES) -> sparse.csr_array:
    kept = sparse.csr_array(weights, copy=True)
    kept.eliminate_zeros()
    for row in np.flatnonzero(np.diff(kept.indptr) > n_edges):
        values = kept.data[kept.indptr[row] : kept.indptr[row + 1]]
        values[values < np.partition(values, -n_edges)[-n_edges] * (1 - 1e-9)] = 0
    kept.eliminate_zeros()
    return kept


def edge_lengths(weights: Graph, n_edges: int = PATH_EDGES) -> sparse.csr_array:
    """Return lengths that grow as Gaussian weights fall, for each row's strongest edges."""
    lengths = _thinned(weights, n_edges)
    lengths.data = np.sqrt(1 - np.log(np.minimum(lengths.data, 1)))
    lengths.indices, lengths.indptr = lengths.indices.astype("i4"), lengths.indptr.astype("i4")
    return lengths


class NeighborKernel:
    """A sparse graph of each row's nearest neighbours.

    Only distinct rows compete to be neighbours; a duplicate hangs on its first occurrence.
    Otherwise a row's many duplicates would be its only neighbours, and no label would reach it.
    The search holds them in an order that follows from their values, which settles tied distances.
    """

    def __init__(self, n_neighbors: int, metric: str, n_jobs: int | None, random_state: Any):
        self.n_neighbors = n_neighbors
        self.decay, self.tie_margin = DECAY, _TIE_MARGIN
        self.centre: Any = None
        self.search = {"metric": metric, "n_jobs": n_jobs, "random_state": random_state}

    def fit(self, X: Any) -> SimilarityGraph:
        """Relate the rows of `X` to each other."""
        distances, typical, ranks = self._index_rows(X)
        duplicate_of = self.distinct[ranks]
        weights = neighbor_weights(distances, self.graph, self.graph, self.decay) / 2
        later = np.flatnonzero(duplicate_of != np.arange(self.n_rows))
        tails = np.append(np.repeat(self.distinct, self.graph.shape[1]), later)
        heads = np.append(self.distinct[self.graph], duplicate_of[later])
        weights = np.append(weights, np.ones(len(later)))
        edges = tails.astype(np.int32), heads.astype(np.int32)  # SciPy keeps the type in every copy
        directed = sparse.csr_array((weights, edges), (self.n_rows, self.n_rows))
        points = self.index.as_points(X) if X.shape[1] <= _MAX_FEATURES else None
        if points is not None:
            self.centre = points.mean(axis=0)
            points -= self.centre
        return SimilarityGraph(
            directed + directed.T, typical, duplicate_of, ranks, duplicate_of, points
        )

    def relate(self, X: Any) -> NewAffinities:
        """Relate new rows to the fitted ones."""
        k = self.graph.shape[1]
        distances, indices = settle_ties(*self.index.query(X, self.tie_margin * k), k)
        duplicate_of = self.index.duplicates(distances, indices)
        return NewAffinities(
            self._new_weights(X, distances, indices),
            typicality(distances[:, 0], self.radii[indices]),
            np.where(duplicate_of >= 0, self.distinct[duplicate_of], -1),
            None if self.centre is None else self.index.as_points(X) - self.centre,
        )

    @property
    def features(self) -> Any:
        """The fitted rows."""
        return self.index.rows[self.kinds]

    def fields(self) -> Tree:
        return {
            "metric": self.index.metric,
            "features": dense(self.features),
            "distinct_rows": self.distinct,
            "kinds": self.kinds,
            "duplicate_distance": self.index.duplicate_distance,
            "neighbors": self.graph,
            "radii": self.radii,
            "tie_margin": self.tie_margin,
            "decay": self.decay,
            "centre": self.centre,
            "rbf_width": None,
        }

    @staticmethod
    def restore(saved: Fields) -> "NeighborKernel":
        """Return a kernel, of either kind, that can relate new rows as the saved one did."""
        X, metric = saved.floats("features", None, None), saved.choice("metric", METRICS)
        distinct = saved.integers("distinct_rows", None, below=len(X))
        graph = saved.integers("neighbors", len(distinct), None, below=len(distinct))
        if graph.shape[1] >= len(distinct):
            saved.refuse("neighbors", "fewer than the distinct rows")
        settings = graph.shape[1], metric, None, None
        kernel = NeighborKernel(*settings)
        if saved.has("rbf_width"):
            kernel = RbfKernel("auto", *settings)
            kernel.reference, kernel.width = ReferenceRows(X, metric), saved.positive("rbf_width")
        kernel.n_rows, kernel.distinct, kernel.graph = len(X), distinct, graph
        kernel.kinds = saved.integers("kinds", len(X), below=len(distinct))
        # An approximate search would tie the answers to one version of its code.
        kernel.index = NeighborIndex(X[distinct], metric, exact_limit=np.inf)
        kernel.index.duplicate_distance = saved.number("duplicate_distance")
        kernel.radii = saved.floats("radii", len(distinct), low=0)
        kernel.decay, kernel.tie_margin = saved.number("decay"), saved.count("tie_margin", 1, 100)
        if saved.has("centre"):
            if (point := kernel.index.as_points(X[:1])) is None:
                saved.refuse("centre", f"null for the metric {metric}")
            kernel.centre = saved.floats("centre", point.shape[1])
        return kernel

    def recall(self) -> float:
        """Return the share of rows' nearest neighbours that the graph's search found."""
        return self.index.recall(self.graph.shape[1] + 1)

    def settings(self) -> dict[str, Any]:
        """Return the settings as they took effect."""
        return {"n_neighbors": self.graph.shape[1], "exact": self.index.exact}

    def _index_rows(self, X: Any) -> tuple[NDArray, NDArray, NDArray]:
        """Return distinct rows' neighbour distances, and all rows' typicality and ranks."""
        self.n_rows = X.shape[0]
        self.distinct, kinds = content_order(X)
        if len(self.distinct) == 1:
            raise ValueError(
                f"All {self.n_rows} rows of X are identical; expected rows that differ."
            )
        rows, self.kinds = X[self.distinct], kinds
        self.index = NeighborIndex(rows, **self.search)
        distances, self.graph = self._nearest(rows, min(self.n_neighbors, len(self.distinct) - 1))
        self.radii = distances[:, -1].copy()
        typical = typicality(distances[:, 0], self.radii[self.graph])
        return distances, typical[kinds], kinds

    def _nearest(self, rows: Any, k: int) -> tuple[NDArray, NDArray]:
        """Find k neighbours a row, settling ties in a way that no change of units disturbs."""
        distances, indices = self.index.graph(k + 1)
        tied = ties_with_next(distances)
        # Where every tie is exact, the search has already put them in the index's order.
        if distances.shape[1] > k and np.diff(distances)[tied].any():
            unsure = np.flatnonzero(tied[:, -1])
            for start in range(0, len(unsure), BATCH_SIZE):
                batch = unsure[start : start + BATCH_SIZE]
                far, others = self.index.query(rows[batch], _TIE_MARGIN * k + 1)
                far[others == batch[:, None]] = np.inf
                distances[batch, :k], indices[batch, :k] = settle_ties(far, others, k)
        return np.ascontiguousarray(distances[:, :k]), np.ascontiguousarray(indices[:, :k])

    def _new_weights(self, X: Any, distances: NDArray, indices: NDArray) -> Graph:
        weights = neighbor_weights(distances, indices, self.graph, self.decay)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        return sparse.csr_array(
            (weights.ravel(), self.distinct[indices.ravel()], starts), (len(indices), self.n_rows)
        )


class RbfKernel(NeighborKernel):
    """The dense graph ``exp(-gamma * distance**2)``; neighbours only set scales."""

    def __init__(self, gamma: Any, *neighbor_settings: Any):
        super().__init__(*neighbor_settings)
        self.gamma = gamma

    def fit(self, X: Any) -> SimilarityGraph:
        """Relate the rows of `X` to each other."""
        _check_dense_size(X.shape[0], "kernel='rbf'", "kernel='knn'")
        near = super().fit(X)
        self.centre = None  # the classes follow from the affinities alone
        self.reference = ReferenceRows(X.copy(), self.index.metric)
        self.width = _natural_width(self.radii) if self.gamma == "auto" else self.gamma**-0.5
        weights = self._gaussian(X)
        np.fill_diagonal(weights, 0)
        return replace(
            near, weights=weights, nodes=np.arange(self.n_rows), points=None, neighbors=near
        )

    def fields(self) -> Tree:
        return super().fields() | {"rbf_width": float(self.width)}

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"gamma": 1 / float(self.width) / float(self.width)}

    def _new_weights(self, X: Any, distances: NDArray, indices: NDArray) -> Graph:
        return self._gaussian(X)

    def _gaussian(self, X: Any) -> NDArray[np.float64]:
        weights = self.reference.distances_from(X)
        weights /= self.width
        np.square(np.minimum(weights, 100, out=weights), out=weights)
        np.exp(np.negative(weights, out=weights), out=weights)
        weights[weights < _SMALLEST_WEIGHT] = 0
        return weights


class PrecomputedKernel:
    """The user's own affinities, averaged with their transpose."""

    def __init__(self, n_neighbors: int):
        self.n_neighbors = n_neighbors

    def fit(self, X: Any) -> SimilarityGraph:
        """Relate the rows of `X` to each other."""
        if X.shape[0] != X.shape[1]:
            raise ValueError(
                f"kernel='precomputed' expects a square matrix of affinities, got shape {X.shape}."
            )
        if not sparse.issparse(X):
            _check_dense_size(X.shape[0], "A dense precomputed kernel", "a sparse matrix")
        if holds_distances(X):
            raise ValueError(
                "kernel='precomputed' expects affinities, which are large for similar rows, but X "
                "looks like distances. Pass the features with kernel='knn', or turn each distance "
                "d into an affinity such as exp(-(d / width)**2)."
            )
        self.unit = float(X.max()) or 1.0
        keys, self.distinct = np.unique(fingerprints(X), return_index=True)
        self.keys = pd.Index(keys)
        weights = self._rescale(X)
        weights = (weights + weights.T) / 2
        weights = weights - sparse.diags_array(weights.diagonal())
        self.degrees = weights.sum(axis=1)
        ranks = np.unique(self.degrees, return_inverse=True)[1]
        rows = np.arange(len(ranks))
        graph = SimilarityGraph(weights, self._typicality(weights), rows, ranks, rows)
        near, typical = as_neighbors(_thinned(weights, self.n_neighbors))
        # A narrow kernel misleads the one measure, and a graph without distances the other.
        typical = np.maximum(typical, graph.typicality)
        return replace(graph, neighbors=replace(graph, weights=near, typicality=typical))

    def relate(self, X: Any) -> NewAffinities:
        """Relate new rows, given as their affinities to the fitted ones."""
        weights = self._rescale(X)
        found = self.keys.get_indexer(fingerprints(X))
        duplicate_of = np.where(found >= 0, self.distinct[found], -1)
        # Having no ties at all does not make a row the same as an isolated fitted one.
        duplicate_of[weights.sum(axis=1) == 0] = -1
        return NewAffinities(weights, self._typicality(weights), duplicate_of)

    def recall(self) -> float:
        """Return 1, since nothing was searched for."""
        return 1.0

    def settings(self) -> dict[str, Any]:
        """Return the settings as they took effect: it has none."""
        return {}

    def _rescale(self, X: Any) -> Graph:
        if X.min() < 0:
            raise ValueError(
                f"Negative values in data: kernel='precomputed' expects affinities, got {X.min()}."
            )
        weights = (sparse.csr_array(X) if sparse.issparse(X) else X).astype(np.float64) / self.unit
        return weights * (weights >= _SMALLEST_WEIGHT)

    def _typicality(self, weights: Graph) -> NDArray[np.float64]:
        """Fall below 1 once a row's total affinity is under a hundredth of its neighbours'."""
        totals = weights.sum(axis=1)
        typical = weights @ self.degrees / np.where(totals > 0, totals, 1)
        return np.divide(
            100 * totals, typical, out=np.ones(len(totals)), where=100 * totals < typical
        )


def make_kernel(settings: dict[str, Any]) -> NeighborKernel | PrecomputedKernel:
    """Return the kernel that a classifier's parameters name."""
    if settings["kernel"] == "precomputed":
        return PrecomputedKernel(settings["n_neighbors"])
    search = [settings[name] for name in ("n_neighbors", "metric", "n_jobs", "random_state")]
    if settings["kernel"] == "rbf":
        return RbfKernel(settings["gamma"], *search)
    return NeighborKernel(*search)


def natural_gamma(X: Any, n_neighbors: int, metric: str) -> float:
    """Return what ``gamma="auto"`` comes to for the rows of `X`."""
    _check_dense_size(X.shape[0], "kernel='rbf'", "kernel='knn'")
    distances, _ = NeighborIndex(X[content_order(X)[0]], metric).graph(n_neighbors)
    return _natural_width(distances[:, -1]) ** -2


def _natural_width(radii: NDArray) -> float:
    """An edge as long as the typical neighbourhood radius gets the weight exp(-4)."""
    return float(np.median(radii[radii > 0]) / 2) if radii.any() else 1.0


def _check_dense_size(n_rows: int, subject: str, remedy: str) -> None:
    if n_rows > MAX_DENSE_ROWS:
        raise ValueError(
            f"{subject} takes at most {MAX_DENSE_ROWS:,} rows, got {n_rows:,}. Use {remedy}."
        )
