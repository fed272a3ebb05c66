"""Drawing rows on a map."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from numpy.typing import ArrayLike

from embedtrust.plot._checks import as_coordinates, check_axes
from embedtrust.plot._layout import as_typed, swatch
from embedtrust.plot.palette import FLAG_COLORS, INK, MUTED

# Past this many rows the points become one image inside a PDF or SVG; text stays vector.
MAX_VECTOR_ROWS = 5_000
# Height over width.
MAP_SHAPE = 0.85
_SHADES = 40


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
        check_axes(axes, points.shape[1])
        self.points, self.new = np.split(points[:, list(axes)], [len(fitted)])
        self.placed = ~np.isnan(fitted[:, 0])
        self.axis_labels = [
            f"Map dimension {axis + 1}" if axis < n_dimensions else "(spread for legibility)"
            for axis in axes
        ]

    def marker_area(self, ax: Axes) -> float:
        """Return an area, in square points, at which the rows neither merge nor vanish."""
        width = ax.bbox.width / ax.figure.dpi * 72
        return float(np.clip(0.3 * width**2 / len(self.points), 0.25, 16))

    def scatter(self, ax: Axes, rows: np.ndarray, **style: Any) -> None:
        """Draw some of the fitted rows, chosen by mask or position."""
        style = {"s": self.marker_area(ax), "linewidths": 0, **style}
        ax.scatter(*self.points[rows].T, rasterized=len(self.points) > MAX_VECTOR_ROWS, **style)

    def in_turns(self, chosen: np.ndarray) -> list[np.ndarray]:
        """Deal rows into layers. On a crowded map, one colour drawn last would seem commonest."""
        rows = np.flatnonzero(chosen)
        turns = min(1 + len(rows) // 400, 20)
        return [rows[turn::turns] for turn in range(turns)]

    def frame(self, ax: Axes, room: np.ndarray | None = None) -> None:
        """Show every row, and any further points of ``room``, on one scale for both axes."""
        everything = np.vstack([self.points, self.new, *([] if room is None else [room])])
        low, high = np.nanmin(everything, axis=0), np.nanmax(everything, axis=0)
        box = np.array([1, MAP_SHAPE])
        half = 0.55 * box * (np.max((high - low) / box) or 1)
        xlim, ylim = np.transpose([(low + high) / 2 - half, (low + high) / 2 + half])
        ax.set(xlim=xlim, ylim=ylim, aspect="equal", anchor="N")

    def frame_with_title(self, ax: Axes, title: str, room: np.ndarray | None = None) -> None:
        """Frame one of several panels of the same map, which need no ticks."""
        self.frame(ax, room)
        as_typed(ax.set_title(title, fontsize="small"))
        ax.set(xticks=[], yticks=[])
        ax.spines[:].set(color=MUTED, linewidth=0.5)

    def label_axes(self, ax: Axes) -> None:
        """Name the dimensions, on one of several panels."""
        ax.set_xlabel(self.axis_labels[0], fontsize="x-small")
        ax.set_ylabel(self.axis_labels[1], fontsize="x-small")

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
        area = float(np.clip(250 * area / max(rows.sum(), 1), 1.6 * area, 4 * area + 14))
        # The white edge keeps a cross apart from dark points when its red cannot be seen.
        edge = {"edgecolors": "white", "linewidths": 0.3 if area > 6 else 0}
        color = FLAG_COLORS["dubious"]
        self.scatter(ax, rows, s=area, marker="X", facecolors=color, zorder=2, **edge)

    def star_new_rows(self, ax: Axes, fill: str | np.ndarray) -> None:
        """Draw the new rows as stars, in one colour or one each."""
        area = float(np.clip(800 / len(self.new), 10, 90))
        x, y = self.new.T
        style: dict[str, Any] = {"edgecolors": INK, "linewidths": area**0.5 / 16}
        style.update(zorder=5, rasterized=len(self.new) > MAX_VECTOR_ROWS)
        # On a white disc, since a star would vanish among rows of its own colour.
        ax.scatter(x, y, s=1.5 * area, facecolors="white", **style)
        ax.scatter(x, y, s=area, facecolors=fill, marker="*", **style)

    def legend_entries(self, star: str) -> list[tuple[Artist, str]]:
        """Return entries that count the new rows, and the rows that cannot be drawn."""
        counts = [
            (swatch("*", star, edge=INK, size=8), "new", len(self.new)),
            (swatch("none", INK), "no coordinates", np.count_nonzero(~self.placed)),
        ]
        return [(symbol, f"{name} ({count:,})") for symbol, name, count in counts if count]
