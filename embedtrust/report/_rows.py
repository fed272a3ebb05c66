"""Everything that the page says about each row, fitted and new, in one place."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embedtrust._propagation import PriorWeightedLabelPropagation
from embedtrust._reliability import EmbeddingReliability
from embedtrust._validation import check_ids, check_same_order, row_names
from embedtrust.plot._checks import as_coordinates, one_per_row
from embedtrust.plot._known_examples import encode_classes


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
    if propagation is not None and len(propagation.reached_) != n_fitted:
        raise ValueError(
            "reliability and propagation must be fitted on the same rows; they have "
            f"{n_fitted} and {len(propagation.reached_)}."
        )
    if X_new is None and (new_ids is not None or X_new_propagation is not None):
        raise ValueError("new_ids and X_new_propagation describe X_new, which was not given.")

    check_ids(reliability.row_names_, ids)
    check_ids(row_names(X_new), new_ids)
    check_same_order(reliability.row_names_, labels, "labels")
    check_same_order(reliability.row_names_, groups, "groups")
    check_same_order(row_names(X_new), X_new_propagation, "X_new_propagation")
    if propagation is not None:
        check_same_order(reliability.row_names_, propagation, "the propagation's X")

    table = _fitted_table(reliability, ids, labels, groups)
    coordinates, neighbors = as_coordinates(reliability.embedding_), reliability.neighbors_
    if X_new is not None:
        placed = reliability.place(X_new).reset_index(drop=True)
        placed["id"] = _names(new_ids, len(placed), "new_ids", "new")
        n_dimensions = coordinates.shape[1]
        table = pd.concat([table, placed.iloc[:, n_dimensions:]], ignore_index=True)
        coordinates = np.vstack([coordinates, placed.iloc[:, :n_dimensions]])
        neighbors = np.vstack([neighbors, reliability.kneighbors(X_new)])

    probabilities = pd.DataFrame(index=table.index)
    if propagation is not None:
        new = X_new if X_new_propagation is None else X_new_propagation
        probabilities, table["predicted"] = _classify(propagation, new, len(table))
    return Rows(table, n_fitted, coordinates, neighbors, probabilities)


def summarise_groups(reliability: EmbeddingReliability, groups: ArrayLike) -> pd.DataFrame:
    """Return one row for each group, worst first: by its flags or, with no null, its scores."""
    if hasattr(reliability, "flags_"):
        summary = reliability.summary(groups)
    else:
        scores = pd.DataFrame({"wide": reliability.scores_, "local": reliability.local_scores_})
        summary = (
            scores.groupby(np.asarray(groups, dtype=object), dropna=False, sort=False)
            .agg(
                n=("wide", "size"), mean_score=("wide", "mean"), mean_local_score=("local", "mean")
            )
            .sort_values("mean_score")
        )
    return summary.set_axis(["no group" if pd.isna(name) else str(name) for name in summary.index])


def _fitted_table(
    reliability: EmbeddingReliability,
    ids: ArrayLike | None,
    labels: ArrayLike | None,
    groups: ArrayLike | None,
) -> pd.DataFrame:
    n_rows = len(reliability.scores_)
    table = pd.DataFrame(
        {
            "id": _names(ids, n_rows, "ids", "row"),
            "score": reliability.scores_,
            "local_score": reliability.local_scores_,
            "broken": reliability.broken_,
        }
    )
    if hasattr(reliability, "flags_"):
        table["flag"] = reliability.flags_
        table["percentile"] = reliability.null_percentiles_
        if reliability.n_repeats > 1:
            table["stability"] = reliability.flag_stability_
    if labels is not None:
        table["label"] = _categories(*encode_classes(one_per_row(labels, n_rows, "labels", object)))
    if groups is not None:
        table["group"] = _categories(
            *pd.factorize(one_per_row(groups, n_rows, "groups", object), sort=True)
        )
    return table


def _classify(
    propagation: PriorWeightedLabelPropagation, X_new: ArrayLike | None, n_rows: int
) -> tuple[pd.DataFrame, pd.Categorical]:
    """Return the probabilities and the classes, both missing where no label reaches."""
    probabilities, reached = propagation.label_distributions_, propagation.reached_
    predicted = propagation.transduction_
    if X_new is not None:
        probabilities = np.vstack([probabilities, propagation.predict_proba(X_new)])
        reached = np.concatenate([reached, propagation.reaches(X_new)])
        predicted = np.concatenate([predicted, propagation.predict(X_new)])
    if len(reached) != n_rows:
        n_fitted = len(propagation.reached_)
        raise ValueError(
            f"X_new_propagation must have the {n_rows - n_fitted} rows of X_new; "
            f"got {len(reached) - n_fitted}."
        )
    codes = np.where(reached, pd.Index(propagation.classes_).get_indexer(predicted), -1)
    names = [str(name) for name in propagation.classes_]
    table = pd.DataFrame(np.where(reached[:, None], probabilities, np.nan), columns=names)
    return table, _categories(codes, names)


def _categories(codes: np.ndarray, names: ArrayLike) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype=object))


def _names(ids: ArrayLike | None, n_rows: int, name: str, default: str) -> list[str]:
    if ids is None:
        return [f"{default} {position}" for position in range(n_rows)]
    return [str(value) for value in one_per_row(ids, n_rows, name, object)]
