"""The table of flag counts."""

from typing import Any

import numpy as np
import pandas as pd

from embedtrust._labels import as_labels
from embedtrust._numerics.null import FLAGS


def flag_summary(
    flags: np.ndarray, broken: np.ndarray, scores: np.ndarray, local_scores: np.ndarray, groups: Any
) -> pd.DataFrame:
    """One row for each group, the least trustworthy first. Missing groups form one of their own."""
    groups = np.full(len(flags), "all") if groups is None else as_labels(groups)
    if groups.shape != flags.shape:
        raise ValueError(
            f"groups has shape {groups.shape}; expected one entry a row, {flags.shape}."
        )
    rows = pd.DataFrame({name: flags == name for name in FLAGS})
    rows = rows.assign(broken=rows["trustworthy"] & broken, score=scores, local=local_scores)
    table = rows.groupby(pd.Series(groups, name="group"), dropna=False, sort=False).agg(
        n=("score", "size"),
        **{name: (name, "sum") for name in FLAGS},
        **{f"{name}_share": (name, "mean") for name in FLAGS},
        trustworthy_broken=("broken", "sum"),
        mean_score=("score", "mean"),
        mean_local_score=("local", "mean"),
    )
    worst_first = {"trustworthy_share": True, "dubious_share": False, "mean_score": True}
    return table.sort_values(list(worst_first), ascending=list(worst_first.values()))
