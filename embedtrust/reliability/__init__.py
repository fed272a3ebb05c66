"""Which points on a map can be believed: embed, score, null, thresholds, islands, flags."""

from typing import TYPE_CHECKING

from embedtrust._lazy import on_first_use
from embedtrust.reliability._fitted_map import FittedMap
from embedtrust.reliability.islands import PAIR_COLUMNS

if TYPE_CHECKING:
    from embedtrust.reliability._estimator import EmbeddingReliability
    from embedtrust.reliability._procedure import check_audit
    from embedtrust.reliability._scoring import reliability_scores
    from embedtrust.reliability._summary import (
        MAX_COMPARED_GROUPS,
        comparable_pairs,
        group_summary,
        misleading_pairs,
    )
    from embedtrust.reliability._workers import Task, Workers

__getattr__ = on_first_use(
    __name__,
    _estimator=["EmbeddingReliability"],
    _procedure=["check_audit"],
    _scoring=["reliability_scores"],
    _summary=["MAX_COMPARED_GROUPS", "comparable_pairs", "group_summary", "misleading_pairs"],
    _workers=["Task", "Workers"],
)
