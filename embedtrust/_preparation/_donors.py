"""Multiple imputation: versions of a row with gaps, each completed from a fitted row near it.

A linear regression predicts the missing columns from the others. The donors are the fitted rows
nearest in the columns that the row has and in that prediction. Each gives its own missing values,
moved along the regression to where the row is. These are known as local residual draws. Unlike the
regression alone, the donors keep the data's shape, such as two clusters with a void between.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from embedtrust._fields import Fields, Tree
from embedtrust._preparation._functions import Functions
from embedtrust._threads import for_each_block

MAX_DONORS = 32  # for one row; a table under 1,024 rows gives the square root of its size
# A row needs more than these shares of the columns, and of their variance.
LEAST_COLUMNS = 0.25
LEAST_VARIANCE = 0.1
TOO_LITTLE = "too few features to go on"
_RIDGE = 0.003  # of the mean variance
# The fitted rows are kept as principal components, so that a wide or long table costs little.
_MAX_RANK = 64
_MAX_ROWS = 20_000
_MAX_CELLS = 40_000_000
_MAX_PATCHED_ROWS = 3000
_BLOCK_CELLS = 2**23  # of the scores, as read for all the patterns of gaps in one thread's turn


@dataclass(frozen=True)
class Donors:
    """Fitted rows, as ``scores @ axes.T == (functions(rows) - center) / scale``."""

    functions: Functions
    center: np.ndarray
    scale: np.ndarray
    axes: np.ndarray
    scores: np.ndarray
    variances: np.ndarray  #: of each scaled column
    noise: float  #: the variance of a scaled value about the axes
    bounds: np.ndarray  #: each column's lowest and highest raw value
    whole: np.ndarray  #: which columns hold only whole numbers
    n_donors: int
    least_columns: float = LEAST_COLUMNS
    least_variance: float = LEAST_VARIANCE

    @staticmethod
    def sample(n_rows: int, n_columns: int) -> np.ndarray:
        """The rows to fit on. They are shuffled, so that ties favour no part of a sorted table."""
        most = min(_MAX_ROWS, max(_MAX_CELLS // n_columns, 1000))
        return np.random.default_rng(0).permutation(n_rows)[:most]

    @classmethod
    def fit(
        cls, rows: np.ndarray, functions: Functions, scale: np.ndarray, projected: bool = False
    ) -> "Donors":
        """Learn from `rows` that have been through their `functions`, and may have gaps.

        `projected` says that they were rebuilt from some of their components.
        """
        from sklearn.utils.extmath import randomized_svd

        center = np.nanmean(rows, axis=0)
        scale = scale * (np.nanmax(np.abs(rows - center) / scale) or 1)  # so that squares fit
        scaled = _without_gaps((rows - center) / scale)
        center, scaled = center + scaled.mean(axis=0) * scale, scaled - scaled.mean(axis=0)
        _, lengths, axes = randomized_svd(scaled, min(_MAX_RANK, *scaled.shape), random_state=0)
        rank = int(np.count_nonzero(lengths > 1e-6 * lengths[0])) or 1
        variances = np.where(np.ptp(scaled, axis=0) > 1e-9, scaled.var(axis=0), 0)
        axes = axes[:rank].T
        scores, n_cut = scaled @ axes, np.count_nonzero(variances) - rank
        lost = (variances.sum() - scores.var(axis=0).sum()) / max(n_cut, 1)
        if projected and n_cut:  # all that is known of the lost axes is that they held less
            lost = max(lost, scores[:, -1].var() / 2)
        raw = functions.inverse(rows)
        return cls(
            functions,
            center,
            scale,
            axes,
            scores,
            variances,
            float(max(_RIDGE * variances.mean(), lost, 1e-12)),
            np.column_stack([np.nanmin(raw, axis=0), np.nanmax(raw, axis=0)]),
            _are_whole(raw),
            min(MAX_DONORS, int(len(scaled) ** 0.5)),
        )

    def fields(self) -> Tree:
        return {
            "functions": self.functions.names.tolist(),
            "center": self.center,
            "scale": self.scale,
            "axes": self.axes,
            "scores": self.scores,
            "variances": self.variances,
            "noise": self.noise,
            "bounds": self.bounds,
            "whole": self.whole,
            "donors": self.n_donors,
            "least_columns": self.least_columns,
            "least_variance": self.least_variance,
        }

    @classmethod
    def restore(cls, saved: Fields, n_columns: int) -> "Donors":
        axes, tiny = saved.floats("axes", n_columns, None), np.finfo(float).tiny.item()
        scores = saved.floats("scores", None, axes.shape[1])
        return cls(
            Functions.restore(saved, n_columns),
            saved.floats("center", n_columns),
            saved.floats("scale", n_columns, low=tiny),
            axes,
            scores,
            saved.floats("variances", n_columns, low=0),
            saved.positive("noise"),
            saved.floats("bounds", n_columns, 2),
            saved.booleans("whole", n_columns),
            saved.count("donors", 1, min(len(scores), 1000)),
            saved.number("least_columns", 0, 1),
            saved.number("least_variance", 0, 1),
        )

    def suffice(self, values: np.ndarray) -> np.ndarray:
        """Say which rows have enough to go on."""
        gaps, varies = np.isnan(values), self.variances > 0  # other columns tell nothing
        known, variances = ~gaps[:, varies], self.variances[varies]
        enough = known.sum(axis=1) > self.least_columns * len(variances)
        enough &= known @ variances > self.least_variance * variances.sum()
        return enough | ~gaps.any(axis=1)

    def versions(self, values: np.ndarray, drawn: np.ndarray | None = None) -> np.ndarray:
        """Return rows x versions x columns: one version a donor, or `drawn` with its gaps filled.

        Each row is worked out alone, so that not even rounding depends on its batch.
        """
        if drawn is None:
            drawn = np.repeat(values[:, None], self.n_donors, axis=1)
        gaps, filled = np.isnan(values), drawn.copy()
        by_pattern: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(gaps.any(axis=1)).tolist():
            by_pattern.setdefault(gaps[row].tobytes(), []).append(row)
        patterns = list(by_pattern.values())

        def fill(block: slice) -> None:
            for rows in patterns[block]:
                missing = gaps[rows[0]]
                complete = self._completer(missing)
                for row in rows:
                    scaled = complete(self._scaled(values[row]), self._scaled(drawn[row]))
                    filled[row][:, missing] = self._raw(scaled)[:, missing]

        for_each_block(fill, len(patterns), _BLOCK_CELLS // self.scores.size + 1, None)
        return filled

    def filled(self, values: np.ndarray) -> np.ndarray:
        """Return the rows after their functions, with the mean of their versions in each gap."""
        rows = self.functions.forward(values)
        gappy = np.flatnonzero(np.isnan(values).any(axis=1))
        for block in np.array_split(gappy, 1 + len(gappy) * values.shape[1] // 2**17):
            means = self.functions.forward(self.versions(values[block])).mean(axis=1)
            rows[block] = np.where(np.isnan(rows[block]), means, rows[block])
        return rows

    @cached_property
    def _by_axis(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The scores with one axis a row, their mean squares, and the donors' squared lengths."""
        lengths = np.einsum("ij,ij->i", self.scores @ (self.axes.T @ self.axes), self.scores)
        return self.scores.T.copy(), np.diag(np.mean(self.scores**2, axis=0)), lengths

    def _completer(self, missing: np.ndarray) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """The work that rows with the same gaps share, in the space of the scores."""
        by_axis, spreads, lengths = self._by_axis
        known = self.axes[~missing]
        # The triangle gives the same lengths as the missing columns do, in no more rows than axes.
        unknown = np.asarray(np.linalg.qr(self.axes[missing], mode="r"))
        overlap = known.T @ known
        regression = np.linalg.solve(spreads @ overlap + self.noise * np.eye(len(spreads)), spreads)
        predicted = overlap @ regression.T @ (unknown.T @ unknown) @ regression
        # Swapping the donors' own values for predicted ones costs only as much as is missing.
        own, guessed = np.split(np.vstack([unknown, unknown @ regression @ overlap]) @ by_axis, 2)
        norms = lengths + np.einsum("ij,ij->j", guessed - own, guessed + own)
        # Distances closer than this are equal, and go by the donors' order on any machine.
        grain = 1e-10 * float(np.median(norms)) + 1e-300

        def complete(row: np.ndarray, versions: np.ndarray) -> np.ndarray:
            along = row[~missing] @ known
            with np.errstate(over="ignore"):
                distances = np.rint((norms - 2 * (along + predicted @ along) @ by_axis) / grain)
            last = np.partition(distances, self.n_donors - 1)[self.n_donors - 1]
            near = np.flatnonzero(distances <= last)
            near = near[np.argsort(distances[near], kind="stable")[: self.n_donors]]
            donors = self.scores[np.resize(near, len(versions))]
            moves = (versions[:, ~missing] @ known - donors @ overlap) @ regression.T
            return (donors + moves) @ self.axes.T

        return complete

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return ((self.functions.forward(values) - self.center) / self.scale).clip(-1e100, 1e100)

    def _raw(self, scaled: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            raw = self.functions.inverse(scaled * self.scale + self.center).clip(*self.bounds.T)
        return np.where(self.whole, np.rint(raw), raw)


def _are_whole(raw: np.ndarray) -> np.ndarray:
    """Allow for the rounding of a scaler, but do not take 1e-9, 2e-9... for zeros."""
    nearest = np.rint(raw)
    varied = np.nanmax(nearest, axis=0) > np.nanmin(nearest, axis=0)
    return varied & ~(np.abs(raw - nearest) > 1e-4).any(axis=0)


def _without_gaps(rows: np.ndarray) -> np.ndarray:
    """Return the complete rows or, if they are few, rows patched from their nearest."""
    from sklearn.impute import KNNImputer

    complete = ~np.isnan(rows).any(axis=1)
    if complete.sum() >= min(len(rows) / 2, _MAX_PATCHED_ROWS):
        return rows[complete]
    # One neighbour, since a mean of several would understate the columns' spread.
    imputer = KNNImputer(n_neighbors=1, keep_empty_features=True)
    return imputer.fit_transform(rows[:_MAX_PATCHED_ROWS])
