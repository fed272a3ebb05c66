"""Put new rows on an existing map, from their nearest fitted rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from embedtrust._fields import Fields, Tree
from embedtrust._neighbors import METRICS, Matrix, NeighborIndex, dense
from embedtrust._settings import MIN_NEIGHBORS
from embedtrust.reliability._scored_map import Neighborhoods, ScoredMap, Scores
from embedtrust.reliability._scores import UNDEFINED_SCORE

N_ANCHORS = 10
ANCHOR_POWER = 4.0  # an anchor's weight falls as this power of its distance
FAR_FACTOR = 1.5
FAR_QUANTILE = 0.99
_CLOSE = 0.3  # of the usual distance from a row to its nearest neighbour
_SAMPLE_ROWS = 1000
_LEVELS = np.linspace(0.02, 0.98, 17)


class Placed(NamedTuple):
    points: np.ndarray
    duplicate_of: np.ndarray  # the fitted row that each row equals, or -1
    nearest: np.ndarray  # the distance to its first anchor
    far: np.ndarray
    anchors: np.ndarray  # each row's nearest, counted among the rows on the map


def anchored_points(
    distances: np.ndarray, anchors: np.ndarray, power: float = ANCHOR_POWER
) -> np.ndarray:
    """The weighted geometric median of each row's anchors, of shape (rows, anchors, axes).

    Unlike a mean, it stays with the weightier side when the anchors lie on two islands.
    """
    tiny = np.finfo(float).tiny
    weights = (np.maximum(distances[:, :1], tiny) / np.maximum(distances, tiny)) ** power
    pull = weights
    for _ in range(8):  # Weiszfeld's iteration; a fixed count keeps rows independent
        points = (pull[..., None] * anchors).sum(axis=1) / pull.sum(axis=1, keepdims=True)
        gaps = np.linalg.norm(anchors - points[:, None], axis=2)
        gaps /= np.maximum(gaps.max(axis=1, keepdims=True), tiny)
        pull = weights / np.maximum(gaps, 1e-3)
    return points


@dataclass(frozen=True)
class Placement:
    """Places rows on the map ``Y`` of the rows ``X``, some of which may be off it."""

    X: Matrix
    Y: np.ndarray
    scored: ScoredMap  #: the rows on the map
    far_distance: float
    #: For the score and the local score: quantiles of placed rows', and what to add at each.
    shifts: np.ndarray | None
    n_anchors: int = N_ANCHORS
    anchor_power: float = ANCHOR_POWER

    @classmethod
    def fit(cls, scored: ScoredMap, X: Matrix, Y: np.ndarray, fitted: Scores) -> "Placement":
        """Let some fitted rows stand in for new ones: each is placed from the others alone."""
        rows = np.arange(0, len(scored.Y), 1 + len(scored.Y) // _SAMPLE_ROWS)
        distances, indices = scored.index.query(scored.X[rows], N_ANCHORS, rows)
        radii = distances[distances[:, -1] > 0, -1]
        far_distance = FAR_FACTOR * float(np.quantile(radii, FAR_QUANTILE)) if len(radii) else 0.0
        distinct = scored.index.duplicates(distances, indices) < 0
        if distinct.sum() < 2 * len(_LEVELS):
            return cls(X, Y, scored, far_distance, None)
        rows = rows[distinct]
        points = anchored_points(distances[distinct], scored.Y[indices[distinct]])
        before = np.quantile(scored.scores(scored.X[rows], points, rows)[:2], _LEVELS, axis=1).T
        after = np.quantile(np.array(fitted[:2])[:, _on_map(Y)[rows]], _LEVELS, axis=1).T
        return cls(X, Y, scored, far_distance, np.stack([before, after - before], axis=1))

    def fields(self) -> Tree:
        sizes = self.scored.neighborhoods
        return {
            "metric": self.scored.index.metric,
            "features": dense(self.X),
            "coordinates": self.Y,
            "duplicate_distance": self._all_rows.duplicate_distance,
            "far_distance": self.far_distance,
            "anchors": self.n_anchors,
            "anchor_power": self.anchor_power,
            "neighborhood": sizes.size,
            "local_neighborhood": sizes.local_size,
            "reference_rows": sizes.reference_rows,
            "listed": sizes.listed,
            "score_shifts": self.shifts,
        }

    @classmethod
    def restore(cls, saved: Fields) -> "Placement":
        X = saved.floats("features", None, None)
        Y = saved.floats("coordinates", len(X), None, finite=False)
        rows = _on_map(Y)
        reference = saved.integers("reference_rows", None, below=len(rows))
        if (np.diff(reference) <= 0).any():
            saved.refuse("reference_rows", "ascending")
        sizes = Neighborhoods(
            saved.count("neighborhood", MIN_NEIGHBORS, len(reference) - 1),
            saved.count("local_neighborhood", MIN_NEIGHBORS, len(rows) - 1),
            reference,
            saved.choice("listed", (True, False)),
        )
        # An approximate search would tie the answers to one version of its code.
        metric = saved.choice("metric", METRICS)
        on_map = slice(None) if len(rows) == len(Y) else rows
        placement = cls(
            X,
            Y,
            ScoredMap(X[on_map], Y[on_map], metric, sizes, None, exact_limit=np.inf),
            saved.number("far_distance"),
            saved.floats("score_shifts", 2, 2, None) if saved.has("score_shifts") else None,
            saved.count("anchors", 1, 1000),
            saved.number("anchor_power", 0, 100),
        )
        placement._all_rows.duplicate_distance = saved.number("duplicate_distance")
        return placement

    @cached_property
    def rows_on_map(self) -> np.ndarray:
        return _on_map(self.Y)

    @cached_property
    def _all_rows(self) -> NeighborIndex:
        whole = len(self.rows_on_map) == len(self.Y)
        return self.scored.index if whole else self.scored.index_of(self.X)

    def scores(self, Q: Matrix, points: np.ndarray) -> Sequence[np.ndarray]:
        """The scores and local scores of new rows, on the same footing as the fitted rows'.

        Placing a row among its neighbours can flatter it, or be cruder than the reducer. The
        shift that takes the stand-ins' quantiles to those of their fitted scores undoes both.
        """
        found = self.scored.scores(Q, points)[:2]
        for scores, shift in zip(found, () if self.shifts is None else self.shifts, strict=False):
            defined = scores != UNDEFINED_SCORE
            scores[defined] = np.clip(scores + np.interp(scores, *shift), -1, 1)[defined]
        return found

    def place(self, Q: Matrix) -> Placed:
        index, everywhere = self.scored.index, self._all_rows
        distances, indices = found = index.query(Q, self.n_anchors)
        same = everywhere.duplicates(*(found if everywhere is index else everywhere.query(Q, 1)))
        points = anchored_points(distances, self.scored.Y[indices], self.anchor_power)
        points[same >= 0] = self.Y[same[same >= 0]]
        far = (distances[:, 0] > self.far_distance) & (same < 0)
        return Placed(points, same, distances[:, 0], far, indices)

    def is_whole_table(self, placed: Placed) -> bool:
        """Whether these are the fitted rows again, all of them and in their order.

        Each need only be close: randomised PCA earlier in a Pipeline moves its own training rows
        by a tenth of their spacing between ``fit_transform`` and ``transform``.
        """
        close = (placed.duplicate_of < 0) & (placed.nearest <= _CLOSE * self.scored.index.spacing)
        close_to = np.where(close, self.rows_on_map[placed.anchors[:, 0]], placed.duplicate_of)
        if len(close_to) != len(self.Y) or (close_to < 0).any():
            return False
        return not abs(self.X[close_to] - self.X).sum()


def _on_map(Y: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.isfinite(Y).all(axis=1))
