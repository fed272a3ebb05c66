"""Choose which gaps to test, merging islands as they turn out to be joined."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from embedtrust._neighbors import dense
from embedtrust.reliability.islands._features import N_NEIGHBORS, Features
from embedtrust.reliability.islands._gaps import Gap, judge_gap
from embedtrust.reliability.islands._verdicts import Verdict

PARTNERS = 3  # each group is tested against this many others, so that tests grow with the islands
SMALL_ISLAND = 2 * N_NEIGHBORS  # rows: fewer are little more than one neighbourhood


def judge_gaps(features: Features, islands: np.ndarray) -> list[Gap]:
    """The gaps over which islands were merged, and then those between the groups that are left."""
    sizes = np.bincount(islands)
    group = np.arange(len(sizes))
    known: dict[tuple[bytes, bytes], Gap] = {}

    def between(first: np.ndarray, second: np.ndarray) -> Gap:
        key = first.tobytes(), second.tobytes()
        if key not in known:
            rows = np.flatnonzero(first[islands]), np.flatnonzero(second[islands])
            known[key] = judge_gap(features, *rows)
        return known[key]

    # Each test sees the merges before it, so that one small island cannot join two real clusters.
    merged: list[Gap] = []
    left: list[Gap] = []
    for too_small in 0, SMALL_ISLAND:
        n_merged = -1
        while n_merged < len(merged):
            n_merged, left = len(merged), []
            for i, j in _likeliest_pairs(features, group[islands]):
                if group[i] == group[j]:
                    continue
                first, second = group == group[i], group == group[j]
                gap = between(first, second)
                small = min(sizes @ first, sizes @ second) < too_small
                if gap.verdict == "joined" or (gap.verdict == "undecided" and small):
                    merged.append(gap)
                    group[second] = group[i]
                else:
                    left.append(gap)

    # A small island is too few rows to judge by. Try again with all that has since been merged.
    for position, gap in enumerate(merged):
        if gap.verdict == "undecided":
            others = merged[:position] + merged[position + 1 :]
            part = components(islands, others, "joined", "undecided")
            i, j = part[islands[list(gap.contact)]]
            merged[position] = between(part == i, part == j)
    return merged + left


def components(islands: np.ndarray, gaps: list[Gap], *verdicts: Verdict) -> np.ndarray:
    """A label for each island, shared across every gap that has one of the verdicts."""
    n = islands.max() + 1
    rows = np.array([gap.contact for gap in gaps if gap.verdict in verdicts], int).reshape(-1, 2)
    graph = sparse.coo_array((np.ones(len(rows)), tuple(islands[rows].T)), shape=(n, n))
    return connected_components(graph, directed=False)[1]


def _likeliest_pairs(features: Features, groups: np.ndarray) -> list[tuple[int, int]]:
    """Each group with those most linked to it, or else nearest; the strongest pairs first."""
    names, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    n = len(names)
    pairs = n * codes[:, None] + codes[features.neighbors]
    links = np.bincount(pairs.ravel(), minlength=n * n).reshape(n, n)
    strength = np.sqrt(links * links.T + links + links.T) / np.minimum.outer(sizes, sizes)
    means = sparse.csr_array((1 / sizes[codes], (codes, np.arange(len(codes))))) @ features.points
    products = dense(means @ means.T)
    distance = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
    first, second = np.triu_indices(n, 1)
    order = np.lexsort((distance[first, second], -strength[first, second]))
    first, second = first[order], second[order]
    rank = np.zeros((n, n))
    rank[first, second] = rank[second, first] = 1 + np.arange(len(order))
    chosen = rank <= np.sort(rank)[:, [min(PARTNERS, n - 1)]]
    chosen |= minimum_spanning_tree(rank).toarray() > 0  # or a set of groups might go untested
    keep = (chosen | chosen.T)[first, second]
    return list(zip(names[first[keep]], names[second[keep]], strict=True))
