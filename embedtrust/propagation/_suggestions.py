"""The rows to label next, each with its reason."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from embedtrust.propagation._field import choose_rows
from embedtrust.propagation._findings import Findings
from embedtrust.propagation._graph import make_kernel, strongest_edges
from embedtrust.propagation._solve import normalize_rows

# A row is between two classes if the other has this much of the winner's probability, and wins some
# of the rows within a short walk. Far from the labels, every class gets some probability.
_RIVAL, _NEARBY, _WALK = 0.2, 0.01, 8


def first_labels(
    settings: dict[str, Any], X: Any, known: NDArray, allowed: NDArray[np.bool_], n: int
) -> pd.DataFrame:
    """Choose rows before there are two classes to tell apart, when all are equally in doubt."""
    graph = make_kernel(settings).fit(X)
    rows, nearest = choose_rows(graph, known, np.ones(len(known)), allowed, n)
    sizes = np.bincount(nearest + 1, minlength=len(rows) + 1)[1:]
    reasons = [
        f"typical of {size:,} rows with no label among them" if size > 1 else "a further sample"
        for size in sizes
    ]
    return pd.DataFrame({"row": rows, "reason": pd.array(reasons, dtype=object)})


def next_labels(
    findings: Findings, probabilities: NDArray, classes: NDArray, allowed: NDArray[np.bool_], n: int
) -> pd.DataFrame:
    """Choose rows by what their labels would do for those whose class is in doubt."""
    evidence, groups = findings.evidence, findings.groups
    known = np.bincount(evidence.labels.rows, evidence.labels.confidence, len(groups))
    doubt = 1 - probabilities.max(axis=1) * evidence.reached
    rows, nearest = choose_rows(evidence.graph, known, doubt, allowed, n)

    winners = probabilities.argmax(axis=1)
    around = np.eye(len(classes))[winners]
    edges = strongest_edges(evidence.graph.weights)
    for _ in range(_WALK):
        around = normalize_rows(edges @ around)
    reasons = []
    for turn, row in enumerate(rows):
        first, rivals = winners[row], probabilities[row] * (around[row] >= _NEARBY)
        rivals[first] = 0
        if groups[row] >= 0:
            again = "another part of " if groups[row] in groups[rows[:turn]] else ""
            reason = f"{again}an unlabelled cluster of {np.sum(groups == groups[row]):,} rows"
        elif not evidence.reached[row]:
            reason = "no label reaches it"
        elif rivals.max() >= _RIVAL * probabilities[row, first]:
            reason = f"between {classes[first]} and {classes[rivals.argmax()]}"
        elif (size := np.sum((nearest == turn) & (winners == first))) > 1:
            reason = f"typical of {size:,} rows called {classes[first]}, with no label among them"
        else:
            reason = f"a further check of {classes[first]}"
        reasons.append(reason)
    return pd.DataFrame({"row": rows, "reason": pd.array(reasons, dtype=object)})
