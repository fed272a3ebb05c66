"""Put new rows on an existing map, from their nearest fitted rows alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from embedtrust._neighbors import Matrix, NeighborIndex
from embedtrust.reliability._scored_map import ScoredMap, Scores
from embedtrust.reliability._scores import UNDEFINED_SCORE

N_ANCHORS = 10
FAR_FACTOR = 1.5
FAR_QUANTILE = 0.99
_CLOSE = 0.3  # of the usual distance from a row to its nearest neighbour
_SAMPLE_ROWS = 1000
_LEVELS = np.linspace(0.02, 0.98, 17)


class Placed(NamedTuple):
    points: np.ndarray
    duplicate_of: np.ndarray  # the fitted row that each row equals, or -1
    close_to: np.ndarray  # the same, within a wider tolerance
    far: np.ndarray
    anchors: np.ndarray  # each row's nearest, counted among the rows on the map


def anchored_points(distances: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """The weighted geometric median of each row's anchors, of shape (rows, anchors, axes).

    Unlike a mean, it stays with the weightier side when the anchors lie on two islands.
    """
    tiny = np.finfo(float).tiny
    weights = (np.maximum(distances[:, :1], tiny) / np.maximum(distances, tiny)) ** 4
    pull = weights
    for _ in range(8):  # Weiszfeld's iteration; a fixed count keeps rows independent
        points = (pull[..., None] * anchors).sum(axis=1) / pull.sum(axis=1, keepdims=True)
        gaps = np.linalg.norm(anchors - points[:, None], axis=2)
        gaps /= np.maximum(gaps.max(axis=1, keepdims=True), tiny)
        pull = weights / np.maximum(gaps, 1e-3)
    return points


class Placement:
    """Places rows on the map ``Y`` of the rows ``X``, some of which may be off it."""

    def __init__(self, scored: ScoredMap, X: Matrix, Y: np.ndarray, fitted: Scores) -> None:
        self._scored, self._X, self._Y = scored, X, Y
        on_map = np.isfinite(Y).all(axis=1)
        self.rows_on_map = np.flatnonzero(on_map)
        self._all_rows = None
        if not on_map.all():
            self._all_rows = NeighborIndex(X, scored.settings.metric, scored.n_jobs)

        # Some fitted rows stand in for new ones: each is placed from the others alone.
        rows = np.arange(0, len(scored.Y), 1 + len(scored.Y) // _SAMPLE_ROWS)
        distances, indices = scored.index.query(scored.X[rows], N_ANCHORS, rows)
        radii = distances[distances[:, -1] > 0, -1]
        self.far_distance = FAR_FACTOR * np.quantile(radii, FAR_QUANTILE) if len(radii) else 0.0
        distinct = scored.index.duplicates(distances, indices) < 0
        self._shifts = []
        if distinct.sum() >= 2 * len(_LEVELS):
            rows = rows[distinct]
            points = anchored_points(distances[distinct], scored.Y[indices[distinct]])
            placed = scored.scores(scored.X[rows], points, rows)
            for as_placed, as_fitted in zip(placed[:2], fitted[:2], strict=True):
                before = np.quantile(as_placed, _LEVELS)
                after = np.quantile(as_fitted[self.rows_on_map[rows]], _LEVELS)
                self._shifts.append((before, after - before))

    def scores(self, Q: Matrix, points: np.ndarray) -> Sequence[np.ndarray]:
        """The scores and local scores of new rows, on the same footing as the fitted rows'.

        Placing a row among its neighbours can flatter it, or be cruder than the reducer. The
        shift that takes the stand-ins' quantiles to those of their fitted scores undoes both.
        """
        found = self._scored.scores(Q, points)[:2]
        for scores, shift in zip(found, self._shifts, strict=False):
            defined = scores != UNDEFINED_SCORE
            scores[defined] = np.clip(scores + np.interp(scores, *shift), -1, 1)[defined]
        return found

    def place(self, Q: Matrix) -> Placed:
        index = self._scored.index
        distances, indices = index.query(Q, N_ANCHORS)
        if self._all_rows is None:
            duplicate_of = index.duplicates(distances, indices)
        else:
            duplicate_of = self._all_rows.duplicates(*self._all_rows.query(Q, 1))
        points = anchored_points(distances, self._scored.Y[indices])
        points[duplicate_of >= 0] = self._Y[duplicate_of[duplicate_of >= 0]]
        close = (duplicate_of < 0) & (distances[:, 0] <= _CLOSE * index.spacing)
        close_to = np.where(close, self.rows_on_map[indices[:, 0]], duplicate_of)
        return Placed(
            points,
            duplicate_of,
            close_to,
            (distances[:, 0] > self.far_distance) & (duplicate_of < 0),
            indices,
        )

    def is_whole_table(self, placed: Placed) -> bool:
        """Whether these are the fitted rows again, all of them and in their order.

        Each need only be close: randomised PCA earlier in a Pipeline moves its own training rows
        by a tenth of their spacing between ``fit_transform`` and ``transform``.
        """
        if len(placed.close_to) != len(self._Y) or (placed.close_to < 0).any():
            return False
        return not abs(self._X[placed.close_to] - self._X).sum()
