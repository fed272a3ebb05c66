"""How far each row lies from all that the labels cover."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from embedtrust._fields import Fields, Tree
from embedtrust.propagation._borders import near_value
from embedtrust.propagation._evidence import Evidence
from embedtrust.propagation._graph import NewAffinities
from embedtrust.propagation._novel_groups import novel_groups
from embedtrust.propagation._yardstick import Yardstick

# docs/next-labels-method.md says how these were fitted.
DISTANCE_WEIGHT, SCATTER_WEIGHT, STEPS_WEIGHT = 1.6, 3.2, 1.4
USUAL = -4.0  # the log odds of novelty in a well covered row
FAR = -1.0  # the least of nine rows in ten of a novel group
OUTLYING = 2.0  # in a straight line: the least of a row in a group of outliers
GROUP_BONUS = 3.0
_AMPLE_LABELS = 5  # a class: more than this must not make the same row look more novel


@dataclass(frozen=True)
class Novelty:
    """The novelty of the fitted rows, and the way to new rows'."""

    fitted: NDArray[np.float64]
    yardstick: Yardstick | None  #: None if the graph has no features

    def fields(self) -> Tree:
        return {"of_rows": self.fitted, "yardstick": self.yardstick and self.yardstick.fields()}

    @classmethod
    def restore(cls, saved: Fields, n_rows: int, n_axes: int | None) -> "Novelty":
        has_one = saved.has("yardstick")
        yardstick = Yardstick.restore(saved.part("yardstick"), n_axes) if has_one else None
        return cls(saved.floats("of_rows", n_rows), yardstick)

    def of_new(self, new: NewAffinities) -> NDArray[np.float64]:
        """Return the neighbours' mean novelty, or more for a row that lies further out."""
        totals = new.weights.sum(axis=1)
        ones = np.ones(len(totals))
        novelty = np.divide(new.weights @ self.fitted, totals, out=ones, where=totals > 0)
        if self.yardstick is not None and new.points is not None:
            novelty = np.maximum(novelty, expit(self.yardstick.log_odds(new.points)))
        novelty = 1 - (1 - np.minimum(novelty, 1)) * new.typicality
        return np.where(new.duplicate_of >= 0, self.fitted[new.duplicate_of], novelty)


def find_novelty(evidence: Evidence, n_jobs: int | None) -> tuple[Novelty, NDArray[np.intp]]:
    """Return the novelty, and each row's novel group or -1, from calibrated `evidence`."""
    graph, labels, rows, reached = evidence.graph, evidence.labels, evidence.rows, evidence.reached
    assert rows is not None
    assert evidence.landmarks is not None
    known = np.zeros(len(reached))
    np.maximum.at(known, graph.duplicate_of[labels.rows], labels.confidence)
    known = known[graph.duplicate_of]
    free = known == 0 if (known[reached] == 0).any() else np.ones(len(known), dtype=bool)

    along = DISTANCE_WEIGHT * _log_ratio(rows.distances.min(axis=1))
    along += STEPS_WEIGHT * _log_ratio(rows.steps)
    along -= SCATTER_WEIGHT * np.log(rows.propagated.max(axis=1))
    along += USUAL - np.quantile(along[free[reached]], 0.25)
    along -= 2 * np.log(max(1, len(labels.rows) / len(labels.counts) / _AMPLE_LABELS))
    log_odds = np.full(len(reached), np.inf)
    log_odds[reached] = along

    yardstick, places = None, evidence.landmarks.reference
    straight = np.full(len(reached), -np.inf)
    if places is not None and graph.points is not None:
        yardstick = Yardstick.fit(rows, places.rows, free[reached], n_jobs)
        straight = yardstick.log_odds(graph.points, n_jobs)
    log_odds = np.maximum(log_odds, straight)

    groups = novel_groups(evidence, log_odds > FAR, straight > OUTLYING, known > 0, n_jobs)
    novelty = 1 - (1 - expit(log_odds + GROUP_BONUS * (groups >= 0))) * graph.typicality
    return Novelty(novelty * (1 - known), yardstick), groups


def _log_ratio(values: NDArray) -> NDArray[np.float64]:
    return np.log(np.clip(np.minimum(values, 1e50) / near_value(values), 0.05, 1e4))
