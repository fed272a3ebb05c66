"""Clusters of rows that are far from every label.

Walks from such a cluster all take long to reach a label. So rows are added to a growing graph from
the slowest down, and a piece of it is a cluster once most of the edges that led out of it have
turned inwards. One side of a labelled class can close by chance, and so can all of it but its
labels, so a piece must also stand apart from the other rows. Outliers that lie together are a group
too, however loosely they are bound.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from embedtrust.propagation._evidence import Evidence, RowEvidence
from embedtrust.propagation._yardstick import Yardstick

MIN_ROWS = 5
_FAR_SHARE = 0.9
_MAX_LEAK = 0.1  # of a group's edges, by weight
_CLOSURE = 0.4  # of the most that led out of it as it grew
# In standard deviations within the classes. A class's own rows can lie this far from its labels,
_LEAST_DISTANCE = 2.5
_LEAK_PER_DISTANCE = 0.006  # and chance closes off a part of it nearly this well.


def novel_groups(
    evidence: Evidence, far: NDArray, outlying: NDArray, labelled: NDArray, n_jobs: int | None
) -> NDArray[np.intp]:
    """Return each row's group, numbered from the largest, or -1."""
    graph, steps = evidence.graph, np.full(len(far), np.inf)
    assert evidence.rows is not None
    steps[evidence.reached] = evidence.rows.steps
    edges = graph.edges
    order = np.lexsort((graph.ranks, -np.log1p(steps).astype(np.float32)))
    order = order[~labelled[order]]
    tops = _sweep(
        order, edges.indptr.astype(np.intp), edges.indices.astype(np.intp), edges.data, far
    )
    found = _standing_apart(evidence, tops, n_jobs)
    strays = outlying & ~labelled
    strays[np.concatenate([np.empty(0, int), *found])] = False
    found += _linked(np.flatnonzero(strays), edges)
    groups = np.full(len(steps), -1)
    for number, rows in enumerate(sorted(found, key=lambda r: (-len(r), graph.ranks[r].min()))):
        groups[rows] = number
    return groups


def _members(tops: NDArray) -> list[NDArray]:
    rows = np.flatnonzero(tops >= 0)
    rows = rows[np.argsort(tops[rows], kind="stable")]
    return np.split(rows, np.unique(tops[rows], return_index=True)[1])[1:]


def _linked(rows: NDArray[np.intp], edges: sparse.csr_array) -> list[NDArray]:
    """Return the sets of enough `rows` that are neighbours, or share one."""
    near = edges[rows]
    pieces = connected_components(near @ near.T + near[:, rows], directed=False)[1]
    return [rows[piece] for piece in _members(pieces) if len(piece) >= MIN_ROWS]


def _standing_apart(evidence: Evidence, tops: NDArray, n_jobs: int | None) -> list[NDArray]:
    """Return the pieces that lie beyond the classes. The nearer one lies, the less it may leak."""
    graph, pieces, rest = evidence.graph, _members(tops), tops[evidence.reached] < 0
    assert evidence.rows is not None
    assert evidence.landmarks is not None
    distances = np.full(len(tops), _LEAST_DISTANCE)  # without features, closure alone decides
    if pieces and graph.places is not None:
        # A large piece would draw a class's centre to itself, and swell the scatter that judges it.
        others = RowEvidence._make(np.asarray(values)[rest] for values in evidence.rows)
        yardstick = Yardstick.fit(others, graph.places[evidence.landmarks.rows], rest[rest], n_jobs)
        distances[tops >= 0] = yardstick.distances(graph.places[tops >= 0], n_jobs)

    def stands_apart(rows: NDArray) -> bool:
        edges, distance = graph.edges[rows], np.median(distances[rows])
        leak = edges.data[tops[edges.indices] != tops[rows[0]]].sum() / edges.data.sum()
        return leak == 0 or (distance >= _LEAST_DISTANCE and leak < _LEAK_PER_DISTANCE * distance)

    return list(filter(stands_apart, pieces))


@njit(cache=True, nogil=True)
def _sweep(
    order: NDArray, indptr: NDArray, indices: NDArray, weights: NDArray, far: NDArray
) -> NDArray:
    """Return for each row the last one added to its group, or -1.

    Each array holds, at a row, the figure of the piece that this row completed. Of nested groups,
    the one with the most rows for its leak is kept.
    """
    n = len(far)
    parent, root = np.full(n, -1), np.full(n, -1)
    size, n_far = np.ones(n), far.astype(np.float64)
    volume, cut, widest, merit, best = (
        np.zeros(n),
        np.zeros(n),
        np.zeros(n),
        np.zeros(n),
        np.zeros(n),
    )
    for i in order:
        root[i] = i
        for edge in range(indptr[i], indptr[i + 1]):
            j = indices[edge]
            volume[i] += weights[edge]
            cut[i] += weights[edge] if root[j] < 0 else -weights[edge]
            while root[j] >= 0 and root[j] != j:
                root[j] = root[root[j]]
                j = root[j]
            if root[j] >= 0 and j != i:
                root[j] = parent[j] = i
                size[i], n_far[i] = size[i] + size[j], n_far[i] + n_far[j]
                volume[i], cut[i] = volume[i] + volume[j], cut[i] + cut[j]
                widest[i], best[i] = max(widest[i], widest[j]), max(best[i], best[j])
        widest[i] = max(widest[i], cut[i])
        closed = cut[i] < min(_CLOSURE * widest[i], _MAX_LEAK * volume[i])
        if closed and size[i] >= MIN_ROWS and n_far[i] >= _FAR_SHARE * size[i]:
            merit[i] = size[i] / (cut[i] / volume[i] + 1e-3)
            best[i] = max(best[i], merit[i])
    tops = np.full(n, -1)
    for i in order[::-1]:
        tops[i] = tops[parent[i]] if parent[i] >= 0 else -1
        if tops[i] < 0 and merit[i] >= best[i] > 0:
            tops[i] = i
    return tops
