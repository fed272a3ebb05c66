"""What the other labels say of each labelled row."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedtrust._labels import deal_folds
from embedtrust.propagation._evidence import Evidence, gather, propagate
from embedtrust.propagation._inference import Inference
from embedtrust.propagation._solve import Walks, random_walks

# Hiding each label in turn costs rows x labels x (labels + 25 x classes). Beyond these limits
# labels are hidden in folds.
_MAX_LABELS = 300
_MAX_WORK = 4e8
_N_FOLDS = 10


class HeldOutLabels(NamedTuple):
    """What the other labels say of each labelled row."""

    rows: NDArray[np.intp]  #: the labelled rows' positions
    codes: NDArray[np.intp]  #: their labels, as positions in ``classes_``
    probabilities: NDArray[np.float64]  #: NaN for a class's only label, which cannot be hidden
    reached: NDArray[np.bool_]  #: whether another label reaches the row
    n_folds: int | None  #: None if the labels were hidden one at a time


def hold_out(
    evidence: Evidence, infer: Callable[[Evidence], Inference], n_jobs: int | None
) -> HeldOutLabels:
    """Hide the labels, one at a time if that is affordable, and `infer` their rows' classes."""
    labels = evidence.labels
    n_labels, n_classes = len(labels.rows), len(labels.counts)
    work = len(evidence.reached) * n_labels * (n_labels + 25 * n_classes)
    singly = n_labels <= _N_FOLDS or (n_labels <= _MAX_LABELS and work <= _MAX_WORK)
    testable = np.flatnonzero(labels.counts[labels.codes] > 1)
    probabilities, reached = np.full((n_labels, n_classes), np.nan), np.zeros(n_labels, dtype=bool)
    for hidden, remaining in (_singly if singly else _in_folds)(evidence, testable, n_jobs):
        probabilities[hidden] = infer(remaining).probabilities[labels.rows[hidden]]
        reached[hidden] = remaining.reached[labels.rows[hidden]]
    order, n_folds = np.argsort(labels.rows), None if singly else _N_FOLDS
    columns = labels.rows[order], labels.codes[order], probabilities[order], reached[order]
    return HeldOutLabels(*columns, n_folds)


def _in_folds(evidence: Evidence, testable: NDArray, n_jobs: int | None) -> Iterator[tuple]:
    labels, calibrate = evidence.labels, evidence.rows is not None
    for hidden in filter(len, deal_folds(testable, labels.codes[testable], _N_FOLDS)):
        yield hidden, propagate(evidence.graph, labels.without(hidden), calibrate, n_jobs)


def _singly(evidence: Evidence, testable: NDArray, n_jobs: int | None) -> Iterator[tuple]:
    """One solve serves all: the walks that stopped at a hidden label go on as if leaving it."""
    graph, labels, calibrate = evidence.graph, evidence.labels, evidence.rows is not None
    nodes = graph.nodes[labels.rows]
    ends, steps = random_walks(graph.weights, labels.stops(graph, np.arange(len(nodes))), n_jobs)
    edges = graph.weights[nodes]
    exits, onward_steps = edges @ ends, edges @ (1 + steps)
    for hidden in testable:
        remaining, onward = labels.without(hidden), np.delete(exits[hidden], hidden)
        if onward.sum() <= 1e-4 * exits[hidden, hidden] or np.sum(nodes == nodes[hidden]) > 1:
            # Hardly a walk gets away, or a duplicate's label takes over, so solve afresh.
            yield hidden, propagate(graph, remaining, calibrate, n_jobs)
            continue
        groups = remaining.groups(len(ends)) if calibrate else remaining.codes
        merge = np.eye(groups.max() + 1)[groups]
        merge = np.insert(merge, hidden, onward @ merge / onward.sum(), axis=0)
        walks = Walks(ends @ merge, steps + ends[:, hidden] * onward_steps[hidden] / onward.sum())
        yield hidden, gather(graph, remaining, groups, walks, calibrate, n_jobs)
