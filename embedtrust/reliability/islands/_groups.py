"""The user's own groups, pair by pair: in the data, and on the map."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import shortest_path
from scipy.spatial import KDTree

from embedtrust._neighbors import NeighborIndex
from embedtrust.reliability.islands._features import Features
from embedtrust.reliability.islands._finding import MIN_ROWS, SPACING_ROWS
from embedtrust.reliability.islands._gaps import judge_gap

PAIR_COLUMNS = ["first", "second", "in_data", "on_map", "via", "density", "evidence"]
BORDER_ROWS = 3  # of each group, beside the other: one or two may be there by accident
STRAY_SHARE = 1 / 4  # a row with fewer of its own group around it makes no border
# Of each of two groups, take the share of rows that are nearer the other than their own. The two
# shares add up to 1 if the groups are mixed at random, whatever their sizes, and to 0 if apart.
MINGLED = 1 / 2


def compare_groups(
    features: Features, Y: np.ndarray, islands: np.ndarray, groups: np.ndarray
) -> pd.DataFrame:
    """One line for each pair of groups; rows without a group are left out."""
    codes, names = pd.factorize(groups, sort=True)
    if len(names) < 2:
        raise ValueError(f"groups must hold two groups or more on the map; got {len(names)}.")
    rows = [np.flatnonzero(codes == code) for code in range(len(names))]
    pairs = combinations(range(len(names)), 2)
    gaps = {(i, j): judge_gap(features, rows[i], rows[j]) for i, j in pairs}
    joined = np.zeros((len(names), len(names)))
    for pair, gap in gaps.items():
        joined[pair] = gap.verdict == "joined"
    previous = shortest_path(joined, directed=False, return_predecessors=True)[1]
    # Copies would fill each other's neighbourhoods, and ties would favour the table's order.
    kept = np.unique(np.column_stack([features.original, codes, Y]), axis=0, return_index=True)[1]
    points = Y[kept] - np.median(Y, axis=0)
    points += 1e-6 * np.random.default_rng(0).random(points.shape)
    shown = points, islands[kept], codes[kept], len(names)
    on_map = np.where(_bordering(*shown) | _mingled(*shown), "touching", "apart").tolist()

    def via(i: int, j: int) -> str:
        between, step = [], previous[j, i]
        while step >= 0 and step != j:
            between.append(str(names[step]))
            step = previous[j, step]
        return ", ".join(between)

    return pd.DataFrame(
        [
            (names[i], names[j], gap.verdict, on_map[i][j], via(i, j), gap.density, gap.evidence)
            for (i, j), gap in gaps.items()
        ],
        columns=PAIR_COLUMNS,
    )


def _bordering(Y: np.ndarray, islands: np.ndarray, codes: np.ndarray, n_groups: int) -> np.ndarray:
    """Whether each of two groups has rows beside the other, on one island."""
    rows = np.flatnonzero(codes >= 0)
    distances, near = NeighborIndex(Y[rows], n_jobs=1).graph(2 * MIN_ROWS)
    near, own = rows[near], codes[rows]
    stray = np.zeros(len(codes), bool)
    stray[rows] = (codes[near] == own[:, None]).mean(axis=1) < STRAY_SHARE
    # A group that is scattered as a whole does touch those that it lies among.
    stray[rows] &= (np.bincount(own, stray[rows]) < np.bincount(own) / 2)[own]
    beside = (islands[near] == islands[rows, None]) & ~stray[near] & ~stray[rows, None]
    # A small group has others among its nearest however far off they are. So they must lie within
    # its own extent, or be among the very nearest on the whole map.
    whole = KDTree(Y)
    for code in np.flatnonzero(np.bincount(own) <= near.shape[1]):
        members = own == code
        points = Y[rows[members]]
        extent = np.linalg.norm(points - points[:, None], axis=2).max()
        spacing = whole.query(points, [min(SPACING_ROWS + 1, len(Y))])[0]
        beside[members] &= distances[members] <= np.maximum(extent, spacing) * (1 + 1e-9)
    meets = np.zeros((len(rows), n_groups), bool)
    meets[np.nonzero(beside)[0], codes[near][beside]] = True
    counts = np.array([meets[own == code].sum(axis=0) for code in range(n_groups)])
    enough = counts >= np.bincount(own).clip(max=BORDER_ROWS)[:, None]
    return enough & enough.T


def _mingled(Y: np.ndarray, islands: np.ndarray, codes: np.ndarray, n_groups: int) -> np.ndarray:
    """Whether two groups are scattered through each other, however many rows lie among them."""
    Y, islands, codes = Y[codes >= 0], islands[codes >= 0], codes[codes >= 0]
    members = [np.flatnonzero(codes == code) for code in range(n_groups)]
    trees = [KDTree(Y[rows]) for rows in members]
    to_own = np.zeros(len(Y))  # a group of one row mingles with none
    for rows, tree in zip(members, trees, strict=True):
        if len(rows) > 1:
            to_own[rows] = tree.query(Y[rows], 2)[0][:, 1]
    counts = np.zeros((n_groups, n_groups))
    for code, (rows, tree) in enumerate(zip(members, trees, strict=True)):
        distances, nearest = tree.query(Y)
        nearer = (distances < to_own) & (islands[rows[nearest]] == islands)
        counts[code] = np.bincount(codes, nearer)
    shares = counts / np.bincount(codes)
    return (shares + shares.T >= MINGLED) & (counts + counts.T >= BORDER_ROWS)
