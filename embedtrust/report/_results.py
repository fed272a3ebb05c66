"""The table of results for a caller who has none ready, in the form of ``results.csv``."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embedtrust._results import result_table
from embedtrust._validation import row_ids
from embedtrust.plot import encode_classes, one_per_row
from embedtrust.propagation import PriorWeightedLabelPropagation
from embedtrust.reliability import EmbeddingReliability
from embedtrust.saved import result_lines


def build_results(
    reliability: EmbeddingReliability,
    propagation: PriorWeightedLabelPropagation | None,
    X_new: Any,
    X_new_propagation: Any,
    *,
    ids: ArrayLike | None,
    new_ids: ArrayLike | None,
    labels: ArrayLike | None,
) -> pd.DataFrame:
    """Place and classify any new rows, and give every row its id, label and status."""
    ids = row_ids(reliability, propagation, labels) if ids is None else ids
    if labels is None and propagation is not None:
        labels = propagation.given_labels_
    n_fitted = len(reliability.scores_)
    table = result_table(reliability, propagation, X_new, X_new_propagation)
    names = _names(ids, n_fitted, "ids", "row")
    names += _names(new_ids, len(table) - n_fitted, "new_ids", "new")
    parts = [_lines(table[:n_fitted].drop(columns="far", errors="ignore"), labels, are_new=False)]
    if X_new is not None:
        parts.append(_lines(table[n_fitted:], None, are_new=True))
    results = pd.concat(parts, ignore_index=True).drop(columns="problem")
    results.insert(0, "id", names)
    return results


def _lines(table: pd.DataFrame, labels: Any, *, are_new: bool) -> pd.DataFrame:
    """Return the lines of rows that were all kept, with nothing wrong or missing."""
    if labels is not None:
        codes, classes = encode_classes(one_per_row(labels, len(table), "labels", object))
        labels = pd.Categorical.from_codes(codes, pd.Index(classes, object))
    kept, blank = np.ones(len(table), dtype=bool), np.full(len(table), "", dtype=object)
    columns = {name: column.values for name, column in table.items()}
    missing = blank if are_new else None
    return pd.DataFrame(result_lines(columns, kept, blank, ~kept, labels, missing))


def _names(ids: ArrayLike | None, n_rows: int, name: str, default: str) -> list[str]:
    if ids is None:
        return [f"{default} {position}" for position in range(n_rows)]
    return [str(value) for value in one_per_row(ids, n_rows, name, object)]
