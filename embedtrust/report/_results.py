"""The table of results for a caller who has none ready, in the form of ``results.csv``."""

from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from embedtrust._results import result_table
from embedtrust._validation import check_ids, check_same_order
from embedtrust.plot import encode_classes, one_per_row
from embedtrust.propagation import PriorWeightedLabelPropagation
from embedtrust.reliability import EmbeddingReliability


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
    check_ids(reliability.row_names_, ids)
    check_same_order(reliability.row_names_, labels, "labels")
    n_fitted = len(reliability.scores_)
    table = result_table(reliability, propagation, X_new, X_new_propagation)
    new_names = _names(new_ids, len(table) - n_fitted, "new_ids", "new")
    table.insert(0, "id", _names(ids, n_fitted, "ids", "row") + new_names)
    if labels is not None:
        codes, classes = encode_classes(one_per_row(labels, n_fitted, "labels", object))
        table["label"] = pd.Series(pd.Categorical.from_codes(codes, pd.Index(classes, object)))
    far = table.pop("far").eq(True) if "far" in table else False
    unreached = table["predicted"].isna() if "predicted" in table else False
    states = pd.DataFrame({"new": table.index >= n_fitted, "far": far, "unreached": unreached})
    table["status"] = states.dot(states.columns + ";").str.rstrip(";").replace("", "ok")
    return table.drop(columns="null_percentile", errors="ignore")


def _names(ids: ArrayLike | None, n_rows: int, name: str, default: str) -> list[str]:
    if ids is None:
        return [f"{default} {position}" for position in range(n_rows)]
    return [str(value) for value in one_per_row(ids, n_rows, name, object)]
