"""How far each row lies from all that the labels cover."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from embedtrust._fields import Fields, Tree
from embedtrust._neighbors import ReferenceRows
from embedtrust._threads import for_each_block
from embedtrust.propagation._borders import near_value
from embedtrust.propagation._evidence import Evidence
from embedtrust.propagation._graph import NewAffinities
from embedtrust.propagation._novel_groups import novel_groups

# docs/next-labels.md says how these were fitted.
DISTANCE_WEIGHT, SCATTER_WEIGHT, STEPS_WEIGHT = 0.8, 1.6, 0.7
MIDPOINT = 2.0  # the remoteness at which novelty is one half
FAR = 1.5  # that of nine rows in ten of a novel group
GROUP_BONUS = 1.5
_AMPLE_LABELS = 5  # a class: more than this must not make the same row look more remote
_UNREACHED = 15.0


@dataclass(frozen=True)
class Yardstick:
    """Remoteness in a straight line, which sees what a walk does not: how long its edges are."""

    labels: ReferenceRows  #: their places
    middle: float  #: the distance to the nearest of them at which remoteness is 0
    unit: float
    midpoint: float = MIDPOINT

    def remoteness(self, points: NDArray[np.float64], n_jobs: int | None = 1) -> NDArray:
        """Return that of any rows, from their centred features."""
        return (_nearest(self.labels, points, n_jobs) - self.middle) / self.unit


@dataclass(frozen=True)
class Novelty:
    """The novelty of the fitted rows, and the way to new rows'."""

    fitted: NDArray[np.float64]
    yardstick: Yardstick | None  #: None if the graph has no features

    def fields(self) -> Tree:
        line = self.yardstick
        yardstick = line and {
            "places": line.labels.rows,
            "middle": line.middle,
            "unit": line.unit,
            "midpoint": line.midpoint,
        }
        return {"of_rows": self.fitted, "yardstick": yardstick}

    @classmethod
    def restore(cls, saved: Fields, n_rows: int, n_axes: int | None) -> "Novelty":
        fitted = saved.floats("of_rows", n_rows)
        if not saved.has("yardstick"):
            return cls(fitted, None)
        line = saved.part("yardstick")
        labels = ReferenceRows(line.floats("places", None, n_axes))
        numbers = line.number("middle"), line.positive("unit"), line.number("midpoint")
        return cls(fitted, Yardstick(labels, *numbers))

    def of_new(self, new: NewAffinities) -> NDArray[np.float64]:
        """Return the neighbours' mean novelty, or more for a row that lies further out."""
        totals = new.weights.sum(axis=1)
        ones = np.ones(len(totals))
        novelty = np.divide(new.weights @ self.fitted, totals, out=ones, where=totals > 0)
        if self.yardstick is not None and new.points is not None:
            remoteness = self.yardstick.remoteness(new.points)
            novelty = np.maximum(novelty, _squash(remoteness, self.yardstick.midpoint))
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
    discount = np.log(max(1, len(labels.rows) / len(labels.counts) / _AMPLE_LABELS))

    along = DISTANCE_WEIGHT * _log_ratio(rows.distances.min(axis=1))
    along += STEPS_WEIGHT * _log_ratio(rows.steps)
    along -= SCATTER_WEIGHT * np.log(rows.propagated.max(axis=1))
    remoteness, steps = np.full(len(reached), _UNREACHED), np.full(len(reached), np.inf)
    remoteness[reached] = along - np.quantile(along[free[reached]], 0.25) - discount
    steps[reached] = rows.steps

    yardstick = distances = None
    if (places := evidence.landmarks.reference) is not None and graph.points is not None:
        distances = _nearest(places, graph.points, n_jobs)
        low, median, high = np.quantile(distances[free], [0.25, 0.5, 0.75])
        if spread := max(high - low, median / 4):
            yardstick = Yardstick(places, median + spread * (1 + discount / 2), spread / 2)
            remoteness = np.maximum(remoteness, (distances - yardstick.middle) / yardstick.unit)

    groups = novel_groups(evidence, steps, remoteness > FAR, known > 0, distances)
    novelty = 1 - (1 - _squash(remoteness + GROUP_BONUS * (groups >= 0))) * graph.typicality
    return Novelty(np.where(reached, novelty * (1 - known), 1), yardstick), groups


def _squash(remoteness: NDArray, midpoint: float = MIDPOINT) -> NDArray[np.float64]:
    return expit(2 * (remoteness - midpoint))


def _log_ratio(values: NDArray) -> NDArray[np.float64]:
    return np.log(np.clip(np.minimum(values, 1e50) / near_value(values), 0.05, 1e4))


def _nearest(labels: ReferenceRows, points: NDArray, n_jobs: int | None) -> NDArray[np.float64]:
    distances = np.empty(len(points))

    def measure(block: slice) -> None:
        distances[block] = labels.distances_from(points[block]).min(axis=1)

    for_each_block(measure, len(points), 1024, n_jobs)
    return distances
