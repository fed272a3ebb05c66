"""Which points on a map can be believed: embed, score, null, thresholds, islands, flags."""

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
from embedtrust.reliability.islands import PAIR_COLUMNS
