"""Distance in a straight line from all that the classes cover.

A walk counts edges, and does not see how long they are. This does, in units of the classes' own
scatter, so a row that breaks a correlation between features is far even if each value is usual.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from embedtrust._fields import Fields, Tree
from embedtrust._neighbors import ReferenceRows
from embedtrust._threads import for_each_block
from embedtrust.propagation._borders import class_scatter
from embedtrust.propagation._evidence import RowEvidence

_COVERED = 0.75  # of the rows
_FENCE = 3.0  # interquartile ranges beyond the usual distance


@dataclass(frozen=True)
class Yardstick:
    """Mahalanobis distances to the nearest label or centre of a class."""

    whitening: NDArray[np.float64]
    anchors: ReferenceRows  #: whitened
    fence: float = 0.0  #: the distance beyond which a row is an outlier
    spread: float = 1.0  #: of the fitted rows' distances

    @classmethod
    def fit(
        cls, rows: RowEvidence, places: NDArray, free: NDArray[np.bool_], n_jobs: int | None
    ) -> "Yardstick":
        """Return that of the reached `rows` and the labels' `places`.

        The `free` rows, which have no label, set its scale.
        """
        points, P = rows.points, rows.propagated
        assert points is not None
        # A novel group has the slowest walks, and must not swell the scatter that judges it.
        covered = rows.steps <= np.quantile(rows.steps, _COVERED) * (1 + 1e-6)
        members, near = (P / P.mean(axis=0)).argmax(axis=1)[covered], points[covered]
        centres, within = class_scatter(near, near.T @ near, np.eye(P.shape[1])[members].T)
        whitening = np.linalg.inv(np.linalg.cholesky(within)).T
        centres = centres[np.unique(members)] @ whitening
        radius = float(np.median(cls(whitening, ReferenceRows(centres)).distances(points, n_jobs)))
        bare = cls(whitening, ReferenceRows(np.vstack([centres, places @ whitening])))
        low, median, high = np.quantile(bare.distances(points, n_jobs)[free], [0.25, 0.5, 0.75])
        # However many labels there are, a row near its class's radius is no outlier.
        spread = float(max(high - low, radius / 4, 1e-6))
        fence = float(radius + median) / 2 + _FENCE * spread
        return replace(bare, fence=fence, spread=spread)

    def distances(self, points: NDArray[np.float64], n_jobs: int | None = 1) -> NDArray[np.float64]:
        """Return those of any rows, from their centred features."""
        found = np.empty(len(points))

        def measure(block: slice) -> None:
            found[block] = self.anchors.distances_from(points[block] @ self.whitening).min(axis=1)

        for_each_block(measure, len(points), 1024, n_jobs)
        return found

    def log_odds(self, points: NDArray[np.float64], n_jobs: int | None = 1) -> NDArray[np.float64]:
        """Return the log odds of the rows' novelty, by distance alone: 0 at the fence."""
        return 4 * (self.distances(points, n_jobs) - self.fence) / self.spread

    def fields(self) -> Tree:
        numbers = {"fence": self.fence, "spread": self.spread}
        return {"whitening": self.whitening, "anchors": self.anchors.rows, **numbers}

    @classmethod
    def restore(cls, saved: Fields, n_axes: int | None) -> "Yardstick":
        anchors = ReferenceRows(saved.floats("anchors", None, n_axes))
        numbers = saved.number("fence"), saved.positive("spread")
        return cls(saved.floats("whitening", n_axes, n_axes), anchors, *numbers)
