"""Propagated labels, and what they would be at a labelled row if its label were hidden.

Walks are traced to small groups of labels rather than to classes. Hiding a group then needs no
new solve: the walks that ended there go on to wherever walks leaving the group end.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embedtrust.propagation._solve import Graph, normalize_rows

_N_HELD_OUT = 128
# Each group is a column over all rows, so a very large table can afford only a few.
_MAX_CELLS = 24_000_000
_MAX_STEPS = 10
# The spread of a class's probability is not resolved below the solver's error.
_MIN_VARIANCE = 1e-18


@dataclass(frozen=True)
class Walks:
    """Where random walks end, by group of labelled rows."""

    ends: NDArray[np.float64]  #: rows x groups, after a few steps that ignore the labels
    exits: NDArray[np.float64]  #: labelled rows x groups, for walks that leave those rows
    reached: NDArray[np.bool_]


@dataclass(frozen=True)
class ClassScores:
    """Class columns of the smoothed propagation, each standardised over the reached rows."""

    values: NDArray[np.float64]  #: classes x reached rows
    held_out: NDArray[np.float64]  #: classes x hidden, each with its own label hidden
    held_out_codes: NDArray[np.intp]  #: the hidden labels


def smoothing_steps(codes: NDArray[np.intp]) -> int:
    """Return enough steps to level the spike at each label, but too few to blur dense labels."""
    return min(_MAX_STEPS, round(np.sqrt(len(codes) / np.count_nonzero(codes >= 0))))


def held_out_groups(codes: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Split each class's labels into groups; return each row's group, and which are hidden.

    A held-out group is hidden as a whole. It is one label, or a tenth of a class that has many.
    """
    groups = np.full(len(codes), -1)
    is_held_out: list[bool] = []
    n_classes = codes.max() + 1
    affordable = max(2, _MAX_CELLS // (len(codes) * n_classes))
    for code in range(n_classes):
        members = np.flatnonzero(codes == code)
        size = np.clip(len(members) // 10, 1, _N_HELD_OUT)
        # Every group costs a solve, and a class with many labels gets enough hidden from few.
        wanted = min(-(-_N_HELD_OUT // (n_classes * size)), max(1, _N_HELD_OUT // len(members) * 2))
        if len(members) > affordable:
            wanted = min(wanted, affordable - 1)
        n_groups = min(len(members) // size, wanted)
        # Evenly spaced, because tables are often sorted.
        hidden = np.arange(n_groups * size) * len(members) // (n_groups * size)
        groups[members] = len(is_held_out) + n_groups
        groups[members[hidden]] = len(is_held_out) + np.arange(len(hidden)) % n_groups
        is_held_out += [True] * n_groups + [False] * int(len(hidden) < len(members))
    return groups, np.array(is_held_out)


def group_classes(groups: NDArray[np.intp], codes: NDArray[np.intp]) -> NDArray[np.float64]:
    """Return the groups x classes matrix that says which class each group belongs to."""
    known = codes >= 0
    classes = np.zeros((groups.max() + 1, codes.max() + 1))
    classes[groups[known], codes[known]] = 1
    return classes


def trace_walks(weights: Graph, absorbed: NDArray, known: NDArray[np.bool_], steps: int) -> Walks:
    """Smooth the `absorbed` chances by `steps` steps of the walk."""
    degrees = weights.sum(axis=1)
    isolated = degrees == 0
    step = sparse.diags_array(1 / np.where(isolated, 1, degrees)) @ weights
    ends = absorbed
    for _ in range(steps):
        ends = step @ ends
        ends[isolated] = absorbed[isolated]
    return Walks(ends, step[known] @ absorbed, absorbed.sum(axis=1) > 0)


def hide_label(walks: Walks, label: int, merge: NDArray[np.float64]) -> Walks | None:
    """Hide one label from walks traced to each label, and `merge` the others into groups.

    `merge` is labels x groups, with zeros in the hidden label's row. The result is None if no
    other label reaches that row.
    """
    onward = walks.exits[label] @ merge
    if not onward.any():
        return None
    merge = merge.copy()
    merge[label] = onward / onward.sum()
    return Walks(walks.ends @ merge, np.delete(walks.exits, label, axis=0) @ merge, walks.reached)


def class_scores(
    walks: Walks, codes: NDArray[np.intp], groups: NDArray[np.intp], is_held_out: NDArray[np.bool_]
) -> ClassScores:
    """Standardise each class's column, with all labels and with each held-out group hidden."""
    classes = group_classes(groups, codes)
    ends = walks.ends if walks.reached.all() else walks.ends[walks.reached]
    level = ends.mean(axis=0)
    centred = ends - level
    values = classes.T @ centred.T
    variance = np.mean(values**2, axis=1)

    known = np.flatnonzero(codes >= 0)
    exits = walks.exits.copy()
    exits[np.arange(len(known)), groups[known]] = 0
    onward = normalize_rows(exits @ classes)
    # A label says nothing here if it is its class's only one, or no other label reaches it.
    tested = is_held_out[groups[known]] & (np.bincount(codes[known])[codes[known]] > 1)
    tested &= onward.any(axis=1)
    rows, own = known[tested], groups[known[tested]]

    # Hiding a group adds its column, times `change`, to each class's. The mean and variance
    # of the sum follow from those of its terms.
    change = onward[tested] - classes[own]
    members = sparse.csr_array(
        (np.ones(len(own)), (own, np.arange(len(own)))), (len(level), len(own))
    )
    shared = (members @ change)[own] / np.bincount(own)[own, None]
    covariance = (values @ centred).T[own] / len(centred)
    own_variance = np.einsum("ij,ij->j", centred, centred)[own, None] / len(centred)
    held_variance = variance + 2 * shared * covariance + shared**2 * own_variance
    held_out = (walks.ends[rows] - level) @ classes
    held_out += walks.ends[rows, own, None] * change - level[own, None] * shared

    values /= np.sqrt(np.maximum(variance, _MIN_VARIANCE))[:, None]
    held_out /= np.sqrt(np.maximum(held_variance, _MIN_VARIANCE))
    return ClassScores(values, np.ascontiguousarray(held_out.T), codes[rows])
