"""The one table of each row's results, from which the files, the report and ``obs`` are made."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from embedtrust._validation import axis_names, check_same_order, row_names
from embedtrust.propagation import Classified

if TYPE_CHECKING:
    from embedtrust.propagation import PriorWeightedLabelPropagation
    from embedtrust.reliability import EmbeddingReliability


def result_table(
    audit: "EmbeddingReliability",
    classifier: "PriorWeightedLabelPropagation | None" = None,
    X_new: Any = None,
    X_new_propagation: Any = None,
) -> pd.DataFrame:
    """One line for each fitted row and then each new one, with the columns that apply.

    Those are the coordinates, ``score``, ``local_score``, ``flag``, ``flag_stability``,
    ``null_percentile``, ``island``, ``cluster``, ``broken``, ``far``, ``predicted``,
    ``p_<class>`` and ``novelty``. A row that no label reaches has no ``predicted``, and the priors
    as its probabilities.
    """
    table = pd.DataFrame(audit.embedding_, columns=axis_names(audit.embedding_.shape[1]))
    table["score"], table["local_score"] = audit.scores_, audit.local_scores_
    if audit.n_permutations_:
        table["flag"] = audit.flags_
        if audit.n_repeats > 1:
            table["flag_stability"] = audit.flag_stability_
        table["null_percentile"] = audit.null_percentiles_
    if hasattr(audit, "islands_"):
        table["island"], table["cluster"] = audit.islands_, audit.clusters_
    table["broken"] = audit.broken_
    if X_new is not None:
        table = pd.concat([table, audit.place(X_new)], ignore_index=True)
    if classifier is None:
        return table

    check_same_order(audit.row_names_, classifier, "the propagation's X")
    check_same_order(row_names(X_new), X_new_propagation, "X_new_propagation")
    probabilities, reached = classifier.label_distributions_, classifier.reached_
    novelty = classifier.novelty_
    if len(reached) != len(audit.scores_):
        raise ValueError(
            "reliability and propagation must be fitted on the same rows; they have "
            f"{len(audit.scores_)} and {len(reached)}."
        )
    if X_new is not None:
        X = X_new if X_new_propagation is None else X_new_propagation
        if (given := np.shape(X)[0]) != (n_new := len(table) - len(reached)):
            raise ValueError(f"X_new_propagation must have the {n_new} rows of X_new; got {given}.")
        probabilities = np.vstack([probabilities, classifier.predict_proba(X)])
        reached = np.concatenate([reached, classifier.reaches(X)])
        novelty = np.concatenate([novelty, classifier.novelty(X)])
    found = Classified(probabilities, reached, novelty)
    return table.join(pd.DataFrame(class_columns(classifier.classes_.tolist(), found)))


def class_columns(classes: Sequence[Any], found: Classified) -> dict[str, Any]:
    """Return the columns ``predicted``, ``p_<class>`` and ``novelty``."""
    codes = np.where(found.reached, found.probabilities.argmax(axis=1), -1)
    return {
        "predicted": pd.Categorical.from_codes(codes, pd.Index(classes, object)),
        **{f"p_{name}": p for name, p in zip(classes, found.probabilities.T, strict=True)},
        "novelty": found.novelty,
    }
