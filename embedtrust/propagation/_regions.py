"""A coarse graph of a few hundred regions, on which dense algebra is cheap at any size of table."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from embedtrust.propagation._graph import SimilarityGraph


class Regions(NamedTuple):
    """Sets of rows that the graph binds tightly."""

    of_rows: NDArray[np.intp]  #: each row's region
    weights: NDArray[np.float64]  #: regions x regions, with an empty diagonal


def coarsen(graph: SimilarityGraph, n_regions: int) -> Regions:
    """Merge rows into about `n_regions`, of similar size, keeping small separate clusters apart.

    In each round, the half of the regions that are most strongly drawn to a neighbour join it.
    """
    order = np.argsort(graph.ranks, kind="stable")  # so that no tie goes by the table's order
    of_rows = np.argsort(order)
    weights = graph.edges[order][:, order]
    sizes: NDArray = np.ones(len(order))
    volumes = weights.sum(axis=1)
    while len(sizes) > n_regions:
        n_joining = min(len(sizes) // 2, len(sizes) - n_regions)
        merged = (
            _join(weights, sizes, volumes, n_joining) if weights.nnz else _pool(sizes, n_regions)
        )
        of_rows = merged[of_rows]
        sizes, volumes = np.bincount(merged, sizes), np.bincount(merged, volumes)
        tails, heads = np.repeat(merged, np.diff(weights.indptr)), merged[weights.indices]
        between = tails != heads
        edges = weights.data[between], (tails[between], heads[between])
        weights = sparse.csr_array(edges, shape=(len(sizes), len(sizes)))
    return Regions(of_rows, weights.toarray())


def _join(weights: sparse.csr_array, sizes: NDArray, volumes: NDArray, n_joining: int) -> NDArray:
    """Return each region's number after those most drawn to a neighbour have joined it."""
    n, counts, heads = len(sizes), np.diff(weights.indptr), weights.indices
    tails = np.repeat(np.arange(n), counts)
    draw = weights.data / volumes[tails] + weights.data / volumes[heads]
    draw = (draw / (sizes[tails] + sizes[heads])).astype(np.float32)  # rounding must not decide
    strongest, partners = np.full(n, -1, dtype=np.float32), np.arange(n)
    strongest[counts > 0] = np.maximum.reduceat(draw, weights.indptr[:-1][counts > 0])
    best = draw == strongest[tails]
    partners[tails[best]] = n
    np.minimum.at(partners, tails[best], heads[best])
    joining = np.argsort(-strongest, kind="stable")[:n_joining]
    links = sparse.csr_array((np.ones(n_joining), (joining, partners[joining])), shape=(n, n))
    return connected_components(links, directed=False)[1]


def _pool(sizes: NDArray, n_regions: int) -> NDArray:
    """Of pieces that no edge joins, keep the largest, and deal the rest out among the last few."""
    places = np.argsort(np.argsort(-sizes, kind="stable"))
    half = n_regions // 2
    return np.where(places < half, places, half + (places - half) % (n_regions - half))
