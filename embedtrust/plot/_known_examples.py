"""Marking labelled rows on a map by class, and naming them."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from embedtrust._labels import as_labels, is_labelled
from embedtrust._validation import row_ids
from embedtrust.plot._checks import one_per_row
from embedtrust.plot._layout import swatch, wrap
from embedtrust.plot._maps import MapView
from embedtrust.plot._names import MARKER_LAYER, Names
from embedtrust.plot._outlines import middle_row
from embedtrust.plot.palette import INK, class_color

Ids: TypeAlias = ArrayLike | Literal[False] | None

MAX_CIRCLED_ROWS = 100
MAX_MARKED_CLASSES = 30
_MAX_NAMED_ROWS = 50

# Each with the area at which it looks as large as the circle. No blue is a circle and no orange a
# square, as the flags are; and nine shapes with twenty colours repeat no pair.
_SHAPES = list(zip("^Dosvp<h>", [1.2, 0.7, 1, 0.8, 1.2, 1.2, 1.2, 1.1, 1.2], strict=True))


def encode_classes(labels: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return each row's class number, -1 if it is unlabelled, and the sorted class names."""
    codes, classes = _encode(labels, [])
    return codes, [str(name) for name in classes]


def _encode(labels: np.ndarray, first: Sequence[Any]) -> tuple[np.ndarray, list[Any]]:
    """Number the classes in ``first`` in that order, and then any others in sorted order."""
    labels = as_labels(labels)
    known = is_labelled(labels)
    positions, found = pd.factorize(labels[known], sort=True)
    numbers = {name: code for code, name in enumerate(dict.fromkeys([*first, *found]))}
    codes = np.full(len(labels), -1)
    codes[known] = np.array([numbers[name] for name in found], dtype=int)[positions]
    return codes, list(numbers)


class KnownExamples:
    """The labelled rows of a map. If they are many, the middle of each class stands for it."""

    def __init__(
        self,
        view: MapView,
        labels: ArrayLike | None,
        ids: Ids,
        classes: Sequence[Any] = (),
        *,
        colored: bool = True,
    ) -> None:
        self._colored = colored
        self._points, n_rows = view.points, len(view.points)
        codes, self._classes = np.full(n_rows, -1), list(classes)
        if labels is not None:
            codes, self._classes = _encode(one_per_row(labels, n_rows, "labels", object), classes)
        ids = row_ids(labels) if ids is None else ids
        if ids is not None and ids is not False:
            ids = one_per_row(ids, n_rows, "ids", object)

        self._codes = np.where(view.placed, codes, -1)
        self._counts = np.bincount(self._codes + 1, minlength=len(self._classes) + 1)[1:]
        self._rows = np.flatnonzero(self._codes >= 0)
        self._names: dict[int, str] = {}
        self._by_middles = len(self._rows) > MAX_CIRCLED_ROWS
        if np.count_nonzero(self._counts) > MAX_MARKED_CLASSES:
            self._rows = self._rows[:0]
        elif self._by_middles:
            present = np.flatnonzero(self._counts).tolist()
            self._names = {self._middle(code): str(self._classes[code]) for code in present}
            self._rows = np.array(list(self._names))
        elif isinstance(ids, np.ndarray):
            given = self._rows[pd.notna(ids[self._rows])]
            names = {row: name for row in given if (name := _as_text(ids[row]))}
            self._names = names if len(names) <= _MAX_NAMED_ROWS else {}

    @property
    def has_names(self) -> bool:
        """Whether any names will be written."""
        return bool(self._names)

    def room(self) -> np.ndarray:
        """Return points for a frame to take in, so that names fit around a pile at its edge."""
        anchors = self._points[list(self._names)]
        span = np.max(np.nanmax(self._points, axis=0) - np.nanmin(self._points, axis=0))
        crowds = (np.abs(anchors[:, None] - anchors).max(axis=2) <= 0.08 * span).sum(axis=1)
        margins = span * np.minimum(0.05 * crowds, 0.3)[:, None] * [1, 0.5]
        return np.vstack([anchors - margins, anchors + margins])

    def mark(self, ax: Axes, *, only: int | None = None, named: bool = True) -> None:
        """Draw the examples of every class, or of ``only`` one, and name them."""
        rows = self._rows if only is None else self._rows[self._codes[self._rows] == only]
        area = np.clip(10 * ax.bbox.width / ax.figure.dpi, 14, 26)
        for code in np.unique(self._codes[rows]):
            shape, scale = _SHAPES[code % len(_SHAPES)]
            x, y = self._points[rows[self._codes[rows] == code]].T
            dots = ax.scatter(x, y, s=scale * area, marker=shape, facecolors=self._color(code))
            dots.set(
                edgecolor=INK,
                linewidth=area**0.5 / 9,
                path_effects=[withStroke(linewidth=area**0.5 / 3, foreground="white")],
                zorder=MARKER_LAYER + 1 / (1 + len(x)),  # The rarer class on top.
            )
        # The rarer classes' names first, in case there is no room for all.
        rows = rows[np.argsort(self._counts[self._codes[rows]], kind="stable")]
        if named and (chosen := [row for row in rows if row in self._names]):
            names = [self._names[row] for row in chosen]
            Names(ax, self._points[chosen], names, list(map(self._color, self._codes[chosen])))

    def legend_entries(self) -> list[tuple[Artist, str]]:
        """Return an entry for each class that has examples on the map, with their number."""
        present = np.flatnonzero(self._counts).tolist()
        if len(present) > MAX_MARKED_CLASSES:
            return [(swatch("none", INK), f"{len(present):,} classes, not marked")]
        count = "(middle of {:,})" if self._by_middles else "({:,} known)"
        return [
            (
                swatch(_SHAPES[code % len(_SHAPES)][0], self._color(code), edge=INK),
                wrap(self._classes[code], 22) + " " + count.format(self._counts[code]),
            )
            for code in present
        ]

    def _color(self, code: int) -> str:
        return class_color(code) if self._colored else "white"

    def _middle(self, code: int) -> int:
        return middle_row(self._points, np.flatnonzero(self._codes == code))


def _as_text(name: object) -> str:
    parts = name if isinstance(name, tuple) else [name]  # A MultiIndex has tuples.
    return " ".join(p.decode() if isinstance(p, bytes) else str(p) for p in parts).strip()
