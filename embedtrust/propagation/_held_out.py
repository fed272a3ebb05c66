"""The evidence at each labelled row when its own label is hidden."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedtrust._labels import deal_folds
from embedtrust.propagation._graph import SimilarityGraph
from embedtrust.propagation._inference import Evidence, propagate
from embedtrust.propagation._solve import absorption
from embedtrust.propagation._walks import (
    class_scores,
    held_out_groups,
    hide_label,
    smoothing_steps,
    trace_walks,
)

# Hiding each label in turn costs rows x labels**2. Beyond these limits labels go in folds.
_MAX_LABELS = 300
_MAX_WORK = 1e9
_N_FOLDS = 10


class HeldOutLabels(NamedTuple):
    """What the other labels say of each labelled row."""

    rows: NDArray[np.intp]  #: the labelled rows' positions
    codes: NDArray[np.intp]  #: their labels, as positions in ``classes_``
    probabilities: NDArray[np.float64]  #: NaN for a class's only label, which cannot be hidden
    reached: NDArray[np.bool_]  #: whether another label reaches the row
    n_folds: int | None  #: None if the labels were hidden one at a time


def fold_count(codes: NDArray[np.intp]) -> int | None:
    """Return the number of folds in which labels are hidden, or None for one at a time."""
    n_labels = np.count_nonzero(codes >= 0)
    return None if n_labels <= _MAX_LABELS and len(codes) * n_labels**2 <= _MAX_WORK else _N_FOLDS


def hide_labels(
    graph: SimilarityGraph, codes: NDArray[np.intp], calibrate: bool, n_jobs: int | None
) -> Iterator[tuple[NDArray[np.intp], Evidence]]:
    """Yield hidden rows and the evidence without their labels. A class keeps its only label."""
    is_known = codes >= 0
    known = np.flatnonzero(is_known)
    testable = known[np.bincount(codes[known])[codes[known]] > 1]
    if n_folds := fold_count(codes):
        for hidden in deal_folds(testable, codes[testable], n_folds):
            yield hidden, propagate(graph, _without(codes, hidden), calibrate, n_jobs)
        return

    position = np.where(is_known, np.cumsum(is_known) - 1, -1)
    steps = smoothing_steps(_without(codes, testable[:1])) if calibrate else 0
    absorbed = absorption(graph.weights, position, n_jobs)
    all_walks = trace_walks(graph.weights, absorbed, is_known, steps)
    for row in testable:
        remaining = _without(codes, row)
        groups, is_held_out = held_out_groups(remaining)
        columns = (groups if calibrate else remaining)[is_known]
        merge = (columns[:, None] == np.arange(columns.max() + 1)).astype(float)
        walks = hide_label(all_walks, position[row], merge)
        if walks is None:
            # Its whole component is left unreached, which a fresh solve accounts for.
            yield row, propagate(graph, remaining, calibrate, n_jobs)
        else:
            scores = class_scores(walks, remaining, groups, is_held_out) if calibrate else None
            yield row, Evidence(graph, remaining, walks.ends, walks.reached, scores)


def _without(codes: NDArray[np.intp], rows: NDArray[np.intp]) -> NDArray[np.intp]:
    remaining = codes.copy()
    remaining[rows] = -1
    return remaining
