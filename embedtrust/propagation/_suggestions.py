"""The rows to label next, each with its reason."""

from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from embedtrust.propagation._field import choose_rows
from embedtrust.propagation._findings import Findings
from embedtrust.propagation._graph import make_kernel
from embedtrust.propagation._solve import normalize_rows

# A row is between two classes if the other has this much of the winner's probability, and wins some
# of the rows within a short walk. Far from the labels, every class gets some probability.
_RIVAL, _NEARBY, _WALK = 0.2, 0.01, 8
# A new class is worth more than its rows, so a novel group gets this turn if it has had none.
_NOVEL_TURN = 9


def first_labels(
    settings: dict[str, Any], X: Any, known: NDArray, allowed: NDArray[np.bool_], n: int
) -> pd.DataFrame:
    """Choose rows before there are two classes to tell apart, when all are equally in doubt."""
    graph = make_kernel(settings).fit(X)
    chosen = choose_rows(graph.neighbors or graph, known, np.ones(len(known)), allowed)
    return _table(
        {
            row: f"speaks for {served.sum():,} rows" if served.sum() > 1 else "a further sample"
            for row, served in islice(chosen, n)
        }
    )


def next_labels(
    findings: Findings, probabilities: NDArray, classes: NDArray, allowed: NDArray[np.bool_], n: int
) -> pd.DataFrame:
    """Choose rows by what their labels would do for those whose class is in doubt."""
    evidence, groups = findings.evidence, findings.groups
    graph, winners = evidence.graph, probabilities.argmax(axis=1)
    known = np.bincount(evidence.labels.rows, evidence.labels.confidence, len(groups))
    doubt = 1 - probabilities.max(axis=1) * evidence.reached
    around = np.eye(len(classes))[winners]
    for _ in range(_WALK):
        around = normalize_rows(graph.edges @ around)
    reasons: dict[int, str] = {}

    def reason(row: int, served: NDArray[np.bool_]) -> str:
        own, rivals = winners[row], probabilities[row] * (around[row] >= _NEARBY)
        rivals[own] = 0
        if groups[row] >= 0:
            again = "another part of " if groups[row] in groups[list(reasons)] else ""
            return f"{again}an unlabelled cluster of {np.sum(groups == groups[row]):,} rows"
        if not evidence.reached[row]:
            return "no label reaches it"
        if rivals.max() >= _RIVAL * probabilities[row, own]:
            return f"between {classes[own]} and {classes[rivals.argmax()]}"
        if (size := np.sum(served & (winners == own))) > 1:
            return f"speaks for {size:,} rows called {classes[own]} better than any label"
        return f"a further check of {classes[own]}"

    for row, served in choose_rows(graph, known, doubt, allowed):
        if len(reasons) == _NOVEL_TURN and (groups[list(reasons)] < 0).all():
            for novel in findings.typical_first(allowed & (known == 0))[:1]:
                reasons[novel] = reason(novel, served)
        if len(reasons) < n and graph.duplicate_of[row] not in graph.duplicate_of[list(reasons)]:
            reasons[row] = reason(row, served)
        if len(reasons) == n:
            break
    return _table(reasons)


def _table(reasons: dict[int, str]) -> pd.DataFrame:
    rows = np.array(list(reasons), dtype=np.intp)
    return pd.DataFrame({"row": rows, "reason": pd.array(list(reasons.values()), dtype=object)})
