"""Marking labelled rows on a map, by class."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from embedtrust._labels import is_labelled
from embedtrust.plot._layout import swatch, wrap
from embedtrust.plot._palette import INK

MAX_CIRCLED_ROWS = 100
MAX_MARKED_CLASSES = 30

_OUTLINES = [(shape, color) for color in (INK, "#d62fb4") for shape in "os^Dvp<d>h"]


def encode_classes(labels: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return each row's class number, -1 if it is unlabelled, and the sorted class names."""
    known = is_labelled(labels)
    codes = np.full(len(labels), -1)
    codes[known], classes = pd.factorize(labels[known], sort=True)
    return codes, [str(name) for name in classes]


def mark_known_examples(
    ax: Axes, points: np.ndarray, labels: np.ndarray
) -> list[tuple[Artist, str]]:
    """Outline each labelled row or, if they are many, number the middle of each class.

    Returns the entries for the legend.
    """
    codes, classes = encode_classes(labels)
    if len(classes) > MAX_MARKED_CLASSES:
        return [(swatch("none", INK), f"{len(classes):,} classes, not marked")]
    few = (codes >= 0).sum() <= MAX_CIRCLED_ROWS and len(classes) <= len(_OUTLINES)
    mark = _outline if few else _number
    placed = ~np.isnan(points[:, 0])
    return [
        (mark(ax, points[placed & (codes == code)], code), wrap(name, 22))
        for code, name in enumerate(classes)
    ]


def _outline(ax: Axes, points: np.ndarray, code: int) -> Artist:
    shape, color = _OUTLINES[code]
    ax.scatter(
        *points.T,
        s=42,
        marker=shape,
        facecolors="none",
        edgecolors=color,
        linewidths=0.9,
        path_effects=[withStroke(linewidth=2, foreground="white")],
        zorder=4,
    )
    return swatch(shape, "none", edge=color, size=6)


def _number(ax: Axes, points: np.ndarray, code: int) -> Artist:
    number = str(code + 1)
    if len(points):
        # On a member, since the median of a class in two islands may lie between them.
        x, y = points[np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()]
        disc = {"boxstyle": "circle,pad=0.2", "fc": "white", "ec": INK, "lw": 0.6, "alpha": 0.9}
        ax.text(x, y, number, ha="center", va="center", size=7, color=INK, bbox=disc, zorder=4)
    return swatch(f"${number}$", INK, size=2.5 + 3 * len(number))
