"""Which points on a map can be believed: embed, score, null, thresholds, flags."""

from embedtrust.reliability._estimator import EmbeddingReliability
from embedtrust.reliability._procedure import check_audit
from embedtrust.reliability._scoring import reliability_scores
from embedtrust.reliability._summary import group_summary
from embedtrust.reliability._tears import LOST_SHARE
from embedtrust.reliability._workers import Task, Workers
