"""What the page shows of each row beyond the results, as further columns of its table."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embedtrust.model_selection import check_same_fit
from embedtrust.plot import one_per_row
from embedtrust.propagation import PriorWeightedLabelPropagation
from embedtrust.reliability import EmbeddingReliability
from embedtrust.report._rows import Rows


def add_details(
    rows: Rows,
    reliability: EmbeddingReliability,
    propagation: PriorWeightedLabelPropagation | None,
    *,
    groups: ArrayLike | None,
    held_out: Any,
    sensitivity: Any,
    suggestions: pd.DataFrame | None,
) -> None:
    """Give the fitted rows their groups, held-out results and so on, as far as there are any."""
    if hasattr(reliability, "flags_"):
        rows.add({"null_percentile": pd.Series(reliability.null_percentiles_)}, "reliability")
    if propagation is not None:
        _check_belong(propagation, held_out, sensitivity, suggestions)
        novel, labels = pd.Series(propagation.novel_groups_), pd.Series(propagation.given_labels_)
        rows.add({"novel_group": novel[novel >= 0], "fitted_label": labels}, "propagation")
    if groups is not None:
        groups = one_per_row(groups, len(rows.fitted), "groups", object)
        rows.add({"group": pd.Series(groups, dtype=object)}, "groups")
    if held_out is not None:
        hidden = held_out.rows.set_index("position")
        shown = hidden[["predicted", "probability", "p_label"]]
        rows.add(shown.add_prefix("held_out_"), "held_out")
    if sensitivity is not None:
        changed = sensitivity.rows.astype({"alternative": object})
        rows.add(changed[["alternative", "p_low", "p_high"]].add_prefix("prior_"), "sensitivity")
    if suggestions is not None:
        ranked = suggestions.assign(rank=np.arange(len(suggestions), dtype=float)).set_index("row")
        rows.add(ranked[["rank", "reason"]].add_prefix("suggestion_"), "suggestions")


def _check_belong(
    model: PriorWeightedLabelPropagation, held_out: Any, sensitivity: Any, suggestions: Any
) -> None:
    """Raise if any of these results is another classifier's."""
    if held_out is not None:
        check_same_fit(held_out.fit_record, model, "held_out", "leave_one_out")
    if sensitivity is not None:
        check_same_fit(sensitivity.fit_record, model, "sensitivity", "prior_sensitivity")
    if suggestions is None:
        return
    if np.isin(suggestions["row"], np.flatnonzero(model.label_confidence_)).any():
        raise ValueError(
            "suggestions names a row that the propagation already has a label for. Call "
            "suggest_labels on this one."
        )
    check_same_fit(suggestions.attrs.get("fit_record"), model, "suggestions", "suggest_labels")
