"""A fitted classifier's results by class and by novel group, as tables and in words."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from embedtrust.propagation._evidence import Evidence
from embedtrust.propagation._findings import Findings
from embedtrust.propagation._inference import Inference

_NAMED_GROUPS = 3


def class_table(evidence: Evidence, inference: Inference, threshold: float) -> pd.DataFrame:
    """One line a class: its labels, its prior, and the rows that it wins."""
    labels, reached, probabilities = evidence.labels, evidence.reached, inference.probabilities
    winners = probabilities[reached].argmax(axis=1)
    confident = (probabilities > threshold) & reached[:, None]
    confident[labels.rows] = False
    return pd.DataFrame(
        {
            "labelled": labels.counts,
            "prior": inference.priors,
            "most_probable_share": np.bincount(winners, minlength=len(labels.counts))
            / len(reached),
            "confident_share": confident.sum(axis=0) / max(len(reached) - len(labels.rows), 1),
        }
    )


def group_table(
    findings: Findings, predicted: NDArray[Any], names: pd.Index | None
) -> pd.DataFrame:
    """One line a novel group, from the largest."""
    rows, reached = findings.typical_first(), findings.given.reached
    members = pd.DataFrame(
        {
            "row": rows,
            "novelty": findings.novelty.fitted[rows],
            "predicted": np.where(reached[rows], predicted[rows].astype(object), np.array(None)),
        }
    )
    table = members.groupby(findings.groups[rows]).agg(
        rows=("row", "size"),
        novelty=("novelty", "median"),
        predicted=("predicted", lambda classes: next(iter(classes.mode()), None)),
        typical_row=("row", "first"),
    )
    if names is not None:
        table["typical_row"] = names[table["typical_row"]].to_flat_index()
    return table.rename_axis("group")


def describe_groups(groups: pd.DataFrame) -> str | None:
    """Put a `group_table` into words; None if it is empty."""
    if groups.empty:
        return None
    named = [
        f"{group.rows:,} rows around row {group.typical_row} "
        + ("(unreached)" if pd.isna(group.predicted) else f"(called {group.predicted})")
        for group in groups.head(_NAMED_GROUPS).itertuples()
    ]
    if len(rest := groups["rows"].iloc[_NAMED_GROUPS:]):
        named.append(f"{rest.sum():,} rows in {len(rest):,} more")
    subject = "One group is" if len(groups) == 1 else f"{len(groups):,} groups are"
    return (
        f"{subject} far from every label: {'; '.join(named)}. Such a group may be a class that has "
        "no label, so label one of its rows before you believe its class."
    )
