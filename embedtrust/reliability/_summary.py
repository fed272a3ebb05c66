"""Flags and scores, group by group."""

from typing import Any

import numpy as np
import pandas as pd

from embedtrust._labels import as_labels
from embedtrust._validation import check_same_order
from embedtrust.reliability._flags import FLAGS

MAX_COMPARED_GROUPS = 50  # in a report or a run, since the pairs grow as the square


def check_groups(audit: Any, groups: Any) -> np.ndarray:
    """One group for each of the audit's rows."""
    check_same_order(audit.row_names_, groups, "groups")
    shape = audit.scores_.shape
    groups = np.full(shape, "all") if groups is None else as_labels(groups)
    if groups.shape != shape:
        raise ValueError(f"groups has shape {groups.shape}; expected one entry a row, {shape}.")
    return groups


def group_summary(audit: Any, groups: Any) -> pd.DataFrame:
    """One row for each group, the worst first. Missing groups form one of their own."""
    groups = check_groups(audit, groups)
    rows = pd.DataFrame(
        {"score": audit.scores_, "local": audit.local_scores_, "broken": audit.broken_}
    )
    of_flags: dict[str, tuple[str, str]] = {}
    if audit.n_permutations_:
        rows = rows.assign(**{name: audit.flags_ == name for name in FLAGS})
        rows["both"] = rows["trustworthy"] & audit.broken_
        of_flags = {name: (name, "sum") for name in FLAGS}
        of_flags |= {f"{name}_share": (name, "mean") for name in FLAGS}
        of_flags["trustworthy_broken"] = "both", "sum"
    table = rows.groupby(pd.Series(groups, name="group"), dropna=False, sort=False).agg(
        n=("score", "size"),
        **of_flags,
        mean_score=("score", "mean"),
        mean_local_score=("local", "mean"),
        broken=("broken", "sum"),
    )
    keys = [key for key in ("trustworthy_share", "dubious_share", "mean_score") if key in table]
    return table.sort_values(keys, ascending=[key != "dubious_share" for key in keys])


def comparable_pairs(audit: Any, groups: Any) -> pd.DataFrame | None:
    """``compare_groups``, or None without islands, or with too few or too many groups."""
    if not hasattr(audit, "islands_"):
        return None
    n_groups = pd.Series(check_groups(audit, groups)[audit.islands_ >= 0]).nunique()
    return audit.compare_groups(groups) if 2 <= n_groups <= MAX_COMPARED_GROUPS else None


def misleading_pairs(pairs: pd.DataFrame, most: int = 5) -> dict[str, str]:
    """The false gaps and the false neighbours among the pairs of ``compare_groups``, in words."""
    kinds = {
        "False gaps": ("joined", "apart", "joined in the data, apart on the map"),
        "False neighbours": ("separate", "touching", "separate in the data, touching on the map"),
    }
    said = {}
    for kind, (in_data, on_map, meaning) in kinds.items():
        found = pairs[(pairs["in_data"] == in_data) & (pairs["on_map"] == on_map)]
        names = [f"{a} and {b}" for a, b in zip(found["first"], found["second"], strict=True)]
        more = [f"{len(names) - most:,} more"] * (len(names) > most)
        listed = f"{'; '.join(names[:most] + more)} ({meaning})"
        said[kind] = listed if names else "none found between whole groups"
        if n := int(((pairs["in_data"] == "undecided") & (pairs["on_map"] == on_map)).sum()):
            said[kind] += (
                f"; the data cannot tell for {n:,} pair{'s' * (n > 1)} {on_map} on the map"
            )
    return said
