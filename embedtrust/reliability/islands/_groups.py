"""The user's own groups, pair by pair: in the data, and on the map."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import shortest_path

from embedtrust._neighbors import NeighborIndex
from embedtrust.reliability.islands._features import Features
from embedtrust.reliability.islands._finding import MIN_ROWS
from embedtrust.reliability.islands._gaps import judge_gap

PAIR_COLUMNS = ["first", "second", "in_data", "on_map", "via", "density", "evidence"]
BORDER_ROWS = 3  # of each group, beside the other: one or two may be there by accident
STRAY_SHARE = 1 / 4  # a row with fewer of its own group around it makes no border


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
    on_map = np.where(_touching(Y, islands, codes, len(names)), "touching", "apart").tolist()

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


def _touching(Y: np.ndarray, islands: np.ndarray, codes: np.ndarray, n_groups: int) -> np.ndarray:
    """Whether each of two groups has rows beside the other, on one island."""
    rows = np.flatnonzero(codes >= 0)
    near = rows[NeighborIndex(Y[rows], n_jobs=1).graph(2 * MIN_ROWS)[1]]
    own = codes[rows]
    stray = np.zeros(len(codes), bool)
    stray[rows] = (codes[near] == own[:, None]).mean(axis=1) < STRAY_SHARE
    # A group that is scattered as a whole does touch those that it lies among.
    stray[rows] &= (np.bincount(own, stray[rows]) < np.bincount(own) / 2)[own]
    beside = (islands[near] == islands[rows, None]) & ~stray[near] & ~stray[rows, None]
    meets = np.zeros((len(rows), n_groups), bool)
    meets[np.nonzero(beside)[0], codes[near][beside]] = True
    counts = np.array([meets[own == code].sum(axis=0) for code in range(n_groups)])
    enough = counts >= np.bincount(own).clip(max=BORDER_ROWS)[:, None]
    return enough & enough.T
