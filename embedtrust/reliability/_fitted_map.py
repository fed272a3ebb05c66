"""All that a fit knows of new rows. The estimator and a saved model both answer with this."""

from dataclasses import dataclass

import numpy as np

from embedtrust._fields import Fields, Tree
from embedtrust._neighbors import Matrix
from embedtrust._validation import axis_names
from embedtrust.reliability._flags import flag
from embedtrust.reliability._placement import Placed, Placement
from embedtrust.reliability.islands import OFF_MAP, BrokenRule


@dataclass(frozen=True)
class FittedMap:
    """A map, its rows' results, and the rules by which they were judged."""

    placement: Placement
    scores: np.ndarray
    local_scores: np.ndarray
    broken: np.ndarray
    thresholds: tuple[float, float] | None  #: None without a null
    rule: BrokenRule
    width: float  #: the map's, which is the rule's unit
    islands_checked: bool

    @property
    def features(self) -> Matrix:
        return self.placement.X

    def fields(self) -> Tree:
        return {
            **self.placement.fields(),
            "scores": self.scores,
            "local_scores": self.local_scores,
            "broken": self.broken,
            "thresholds": self.thresholds and np.array(self.thresholds),
            "width": self.width,
            "islands": {"checked": self.islands_checked, **self.rule.fields()},
        }

    @classmethod
    def restore(cls, saved: Fields) -> "FittedMap":
        placement, islands = Placement.restore(saved), saved.part("islands")
        n_rows, width = len(placement.Y), saved.positive("width")
        return cls(
            placement,
            saved.floats("scores", n_rows),
            saved.floats("local_scores", n_rows),
            saved.booleans("broken", n_rows),
            tuple(saved.floats("thresholds", 2)) if saved.has("thresholds") else None,
            BrokenRule.restore(islands, placement.scored.Y / width),
            width,
            islands.choice("checked", (True, False)),
        )

    def columns(self, features: Matrix, placed: Placed | None = None) -> dict[str, np.ndarray]:
        """Each row's coordinates, scores, flag and island, as far as the fit has them."""
        points, duplicate_of, _, far, anchors = placed or self.placement.place(features)
        scores, local_scores = self.scores[duplicate_of], self.local_scores[duplicate_of]
        broken, on_map = self.broken[duplicate_of], np.isfinite(points).all(axis=1)
        islands = np.full(len(points), OFF_MAP)
        among_on_map = self.placement.rows_on_map.searchsorted(duplicate_of[on_map])
        islands[on_map] = self.rule.islands[among_on_map]
        if len(new := np.flatnonzero(duplicate_of < 0)):
            scores[new], local_scores[new] = self.placement.scores(features[new], points[new])
            islands[new], broken[new] = self.rule.place(points[new] / self.width, anchors[new])
        columns = dict(zip(axis_names(points.shape[1]), points.T, strict=True))
        columns |= {"score": scores, "local_score": local_scores}
        if self.thresholds:
            believable = on_map & ~far & ~(broken & self.islands_checked)
            columns["flag"] = flag(np.where(believable, scores, np.nan), self.thresholds)
        columns["far"] = far
        if self.islands_checked:
            columns |= {"island": islands, "cluster": self.rule.clusters_of(islands)}
        return {**columns, "broken": broken}

    def most_central(self, versions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of rows x versions x features: the version of each row that lands amid the others.

        Also returns each version's distance from that one, as a share of the map's width.
        """
        points = self.placement.place(versions.reshape(-1, versions.shape[2])).points / self.width
        points = points.reshape(*versions.shape[:2], -1)
        gaps = np.nan_to_num(np.linalg.norm(points[:, None] - points[:, :, None], axis=3), nan=1e6)
        central = gaps.sum(axis=2).round(9).argmin(axis=1)  # so that rounding settles no tie
        return central, gaps[np.arange(len(gaps)), central]
