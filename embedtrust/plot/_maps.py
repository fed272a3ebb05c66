"""Drawing rows on a map."""

from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from embedtrust.plot._layout import swatch
from embedtrust.plot._palette import FLAG_COLORS, INK

# Past this many rows the points become one image inside a PDF or SVG; text stays vector.
MAX_VECTOR_ROWS = 5_000
_SHADES = 40


def as_coordinates(embedding: ArrayLike, name: str = "embedding") -> np.ndarray:
    """Return the coordinates as floats, with a row that is not finite all NaN."""
    points = np.array(embedding, dtype=np.float64)
    if points.ndim != 2 or not points.shape[1]:
        raise ValueError(f"{name} must have shape (rows, dimensions); got {points.shape}.")
    points[~np.isfinite(points).all(axis=1)] = np.nan
    return points


def one_per_row(values: ArrayLike, n_rows: int, name: str, dtype: Any = None) -> np.ndarray:
    """Return the values as an array, having checked that there is one for each row."""
    array = np.asarray(values, dtype=dtype)
    if array.shape != (n_rows,):
        raise ValueError(
            f"{name} must have one entry for each of the {n_rows} rows; got shape {array.shape}."
        )
    return array


def check_flags(flags: ArrayLike, n_rows: int, name: str) -> np.ndarray:
    """Return one flag for each row, having checked that each is one of the three."""
    checked = one_per_row(flags, n_rows, name, str)
    if unknown := np.setdiff1d(checked, list(FLAG_COLORS)).tolist():
        raise ValueError(f"{name} holds {unknown[0]!r}; the flags are {list(FLAG_COLORS)}.")
    return checked


def at_least_two_dimensions(points: np.ndarray) -> np.ndarray:
    """Spread a one-dimensional map into a band, so that its rows can be told apart."""
    if points.shape[1] > 1:
        return points
    span = np.ptp(points[np.isfinite(points)]) or 1.0
    # Multiples of the golden ratio fill the band evenly, with no random state.
    return np.column_stack([points, np.arange(len(points)) * 0.6180339887 % 1 * span / 4])


class MapView:
    """The fitted rows and any new rows, seen along one pair of the map's axes."""

    def __init__(self, embedding: ArrayLike, new: ArrayLike | None, axes: tuple[int, int]) -> None:
        fitted = as_coordinates(embedding)
        n_dimensions = fitted.shape[1]
        added = fitted[:0] if new is None else as_coordinates(new, "new")
        if added.shape[1] != n_dimensions:
            raise ValueError(
                f"new must be coordinates on the map, with {n_dimensions} columns, as transform "
                f"returns them; got {added.shape[1]} columns."
            )
        points = at_least_two_dimensions(np.vstack([fitted, added]))
        valid = range(points.shape[1])
        if (
            np.shape(axes) != (2,)
            or axes[0] == axes[1]
            or not all(isinstance(axis, Integral) and axis in valid for axis in axes)
        ):
            raise ValueError(
                f"axes must be two different dimensions out of {list(valid)}; got {axes!r}."
            )
        self.points, self.new = np.split(points[:, list(axes)], [len(fitted)])
        self.placed = ~np.isnan(fitted[:, 0])
        self.axis_labels = [
            f"Map dimension {axis + 1}" if axis < n_dimensions else "(spread for legibility)"
            for axis in axes
        ]

    def marker_area(self, ax: Axes) -> float:
        """Return an area, in square points, at which the rows neither merge nor vanish."""
        width = ax.bbox.width / ax.figure.dpi * 72
        return float(np.clip(0.3 * width**2 / len(self.points), 0.5, 16))

    def scatter(self, ax: Axes, rows: np.ndarray, **style: Any) -> None:
        """Draw some of the fitted rows, chosen by mask or position."""
        style = {"s": self.marker_area(ax), "linewidths": 0, **style}
        ax.scatter(*self.points[rows].T, rasterized=len(self.points) > MAX_VECTOR_ROWS, **style)
        ax.set_aspect("equal", adjustable="datalim")

    def shade(self, ax: Axes, rows: np.ndarray, values: np.ndarray, scale: ScalarMappable) -> None:
        """Colour rows by value; ``rows`` lists them by rising or falling value, last on top."""
        if len(rows) <= MAX_VECTOR_ROWS:
            self.scatter(ax, rows, c=values[rows], cmap=scale.cmap, norm=scale.norm)
            return
        # Matplotlib stamps markers of one colour many times faster than it draws mixed ones.
        shades = np.rint(np.asarray(scale.norm(values[rows])) * _SHADES) / _SHADES
        for run in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(shades)) + 1):
            self.scatter(ax, rows[run], color=scale.cmap(shades[run[0]]))

    def cross(self, ax: Axes, rows: np.ndarray) -> None:
        """Cross out dubious rows, larger when there are so few that they could be missed."""
        area = self.marker_area(ax)
        area = float(np.clip(120 * area / max(rows.sum(), 1), 2 * area, 4 * area + 14))
        # The white edge keeps a cross apart from dark points when its red cannot be seen.
        edge = {"edgecolors": "white", "linewidths": 0.3 if area > 6 else 0}
        self.scatter(ax, rows, s=area, marker="X", facecolors=FLAG_COLORS["dubious"], **edge)

    def star_new_rows(self, ax: Axes, fill: str | np.ndarray) -> None:
        """Draw the new rows as stars, in one colour or one each."""
        area = float(np.clip(800 / len(self.new), 14, 80))
        ax.scatter(
            *self.new.T,
            s=area,
            marker="*",
            edgecolors=INK,
            linewidths=area**0.5 / 12,
            zorder=5,
            rasterized=len(self.new) > MAX_VECTOR_ROWS,
            facecolors=fill,
            path_effects=[withStroke(linewidth=area**0.5 / 4, foreground="white")],
        )

    def legend_entries(self, star: str) -> list[tuple[Artist, str]]:
        """Return entries that count the new rows, and the rows that cannot be drawn."""
        counts = [
            (swatch("*", star, edge=INK, size=8), "new", len(self.new)),
            (swatch("none", INK), "no coordinates", np.count_nonzero(~self.placed)),
        ]
        return [(symbol, f"{name} ({count:,})") for symbol, name, count in counts if count]
