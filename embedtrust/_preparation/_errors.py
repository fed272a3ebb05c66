"""Versions of a row that its error bars allow."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from embedtrust._fields import Fields, Tree

N_DRAWS = 128
INTERVAL = 0.9


@dataclass(frozen=True)
class ErrorDraws:
    """Every row gets the same draws, so its result does not depend on the rows beside it."""

    levels: np.ndarray  #: draws x columns: quantiles of each error's distribution
    interval: float = INTERVAL  #: the share of the draws within a probability's interval

    @classmethod
    def for_columns(cls, n_columns: int) -> "ErrorDraws":
        """A Latin hypercube with its mirror image, which needs far fewer draws than chance does."""
        rng, half = np.random.default_rng(0), N_DRAWS // 2
        levels = rng.permuted(np.tile(np.arange(half)[:, None] + 0.5, n_columns), axis=0) / N_DRAWS
        levels = np.where(rng.random(levels.shape) < 0.5, levels, 1 - levels)
        return cls(np.vstack([levels, 1 - levels]))

    def fields(self) -> Tree:
        return {"levels": self.levels, "interval": self.interval}

    @classmethod
    def restore(cls, saved: Fields, n_columns: int) -> "ErrorDraws":
        levels = saved.floats("levels", None, n_columns)
        if levels.min() <= 0 or levels.max() >= 1:
            saved.refuse("levels", "between 0 and 1")
        return cls(levels, saved.number("interval", 0, 1))

    def versions(
        self, values: np.ndarray, errors: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> np.ndarray:
        """Return rows x draws x columns, from Gaussians cut off where valid values end.

        So a value with a log stays positive, even if its error is larger than itself.
        """
        # A wider Gaussian is as flat within the range, and rounding would make it a single value.
        values, errors = values[:, None], np.minimum(errors, 1e6 * (high - low))[:, None]
        spread = np.where(errors > 0, errors, 1)
        with np.errstate(over="ignore"):
            below, above = ndtr((low - values) / spread), ndtr((high - values) / spread)
            drawn = values + errors * ndtri(below + self.levels * (above - below))
        return drawn.clip(np.maximum(low, -1e300), np.minimum(high, 1e300))
