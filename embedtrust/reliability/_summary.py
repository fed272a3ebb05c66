"""Flags and scores, group by group."""

from typing import Any

import numpy as np
import pandas as pd

from embedtrust._labels import as_labels
from embedtrust._validation import check_same_order
from embedtrust.reliability._flags import FLAGS


def group_summary(audit: Any, groups: Any) -> pd.DataFrame:
    """One row for each group, the worst first. Missing groups form one of their own."""
    check_same_order(audit.row_names_, groups, "groups")
    shape = audit.scores_.shape
    groups = np.full(shape, "all") if groups is None else as_labels(groups)
    if groups.shape != shape:
        raise ValueError(f"groups has shape {groups.shape}; expected one entry a row, {shape}.")
    rows = pd.DataFrame({"score": audit.scores_, "local": audit.local_scores_})
    of_flags: dict[str, tuple[str, str]] = {}
    if audit.n_permutations_:
        rows = rows.assign(**{name: audit.flags_ == name for name in FLAGS})
        rows["broken"] = rows["trustworthy"] & audit.broken_
        of_flags = {name: (name, "sum") for name in FLAGS}
        of_flags |= {f"{name}_share": (name, "mean") for name in FLAGS}
        of_flags["trustworthy_broken"] = "broken", "sum"
    table = rows.groupby(pd.Series(groups, name="group"), dropna=False, sort=False).agg(
        n=("score", "size"),
        **of_flags,
        mean_score=("score", "mean"),
        mean_local_score=("local", "mean"),
    )
    keys = [key for key in ("trustworthy_share", "dubious_share", "mean_score") if key in table]
    return table.sort_values(keys, ascending=[key != "dubious_share" for key in keys])
