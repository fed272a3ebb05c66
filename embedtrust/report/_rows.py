"""Everything that the page says about each row, fitted and new, in one place."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embedtrust._results import result_table
from embedtrust._validation import check_ids, check_same_order, row_names
from embedtrust.plot import as_coordinates, encode_classes, one_per_row
from embedtrust.propagation import PriorWeightedLabelPropagation
from embedtrust.reliability import EmbeddingReliability


@dataclass(frozen=True)
class Rows:
    """The fitted rows, then the new ones; ``table`` has only the columns that apply."""

    table: pd.DataFrame
    n_fitted: int
    coordinates: np.ndarray
    neighbors: np.ndarray
    probabilities: pd.DataFrame

    @property
    def new(self) -> pd.DataFrame:
        return self.table.iloc[self.n_fitted :]


def collect_rows(
    reliability: EmbeddingReliability,
    propagation: PriorWeightedLabelPropagation | None,
    *,
    ids: ArrayLike | None,
    labels: ArrayLike | None,
    groups: ArrayLike | None,
    X_new: ArrayLike | None,
    new_ids: ArrayLike | None,
    X_new_propagation: ArrayLike | None,
) -> Rows:
    """Check the per-row arguments, and place and classify any new rows."""
    n_fitted = len(reliability.scores_)
    if X_new is None and (new_ids is not None or X_new_propagation is not None):
        raise ValueError("new_ids and X_new_propagation describe X_new, which was not given.")

    check_ids(reliability.row_names_, ids)
    check_ids(row_names(X_new), new_ids)
    check_same_order(reliability.row_names_, labels, "labels")
    check_same_order(reliability.row_names_, groups, "groups")

    table = result_table(reliability, propagation, X_new, X_new_propagation)
    coordinates = as_coordinates(table.iloc[:, : reliability.embedding_.shape[1]])
    new_names = _names(new_ids, len(table) - n_fitted, "new_ids", "new")
    table["id"] = _names(ids, n_fitted, "ids", "row") + new_names
    if labels is not None:
        labels = one_per_row(labels, n_fitted, "labels", object)
        table["label"] = _categories(*encode_classes(labels))
    if groups is not None:
        groups = one_per_row(groups, n_fitted, "groups", object)
        table["group"] = _categories(*pd.factorize(groups, sort=True))
    neighbors = reliability.neighbors_
    if X_new is not None:
        neighbors = np.vstack([neighbors, reliability.kneighbors(X_new)])
    probabilities = table[[] if propagation is None else propagation.get_feature_names_out()]
    if propagation is not None:
        probabilities = probabilities.where(table["predicted"].notna(), axis=0)
    return Rows(table, n_fitted, coordinates, neighbors, probabilities)


def _categories(codes: np.ndarray, names: ArrayLike) -> pd.Series:
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(names, dtype=object)))


def _names(ids: ArrayLike | None, n_rows: int, name: str, default: str) -> list[str]:
    if ids is None:
        return [f"{default} {position}" for position in range(n_rows)]
    return [str(value) for value in one_per_row(ids, n_rows, name, object)]
