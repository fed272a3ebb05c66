"""Marking labelled rows on a map, by class."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from embedtrust._labels import as_labels, is_labelled
from embedtrust.plot._layout import LITERAL, swatch, wrap
from embedtrust.plot.palette import INK

MAX_CIRCLED_ROWS = 100
MAX_MARKED_CLASSES = 30
_MAX_TAG_LENGTH = 3

_OUTLINES = [(shape, color) for color in (INK, "#d62fb4") for shape in "os^Dvp<d>h"]


def encode_classes(labels: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return each row's class number, -1 if it is unlabelled, and the sorted class names."""
    labels = as_labels(labels)
    known = is_labelled(labels)
    codes = np.full(len(labels), -1)
    codes[known], classes = pd.factorize(labels[known], sort=True)
    return codes, [str(name) for name in classes]


def mark_known_examples(
    ax: Axes, points: np.ndarray, labels: np.ndarray
) -> list[tuple[Artist, str]]:
    """Outline each labelled row or, if they are many, tag the middle of each class.

    A short name is its own tag, and longer ones get numbers. Returns the entries for the legend.
    """
    codes, classes = encode_classes(labels)
    if len(classes) > MAX_MARKED_CLASSES:
        return [(swatch("none", INK), f"{len(classes):,} classes, not marked")]
    members = [points[(codes == code) & ~np.isnan(points[:, 0])] for code in range(len(classes))]
    if (codes >= 0).sum() <= MAX_CIRCLED_ROWS and len(classes) <= len(_OUTLINES):
        symbols = [_outline(ax, rows, code) for code, rows in enumerate(members)]
    elif all(len(name) <= _MAX_TAG_LENGTH for name in classes):
        _tag(ax, members, classes)
        return []
    else:
        numbers = [str(code + 1) for code in range(len(classes))]
        _tag(ax, members, numbers)
        symbols = [swatch(f"${number}$", INK, size=2.5 + 3 * len(number)) for number in numbers]
    return [(symbol, wrap(name, 22)) for symbol, name in zip(symbols, classes, strict=True)]


def _outline(ax: Axes, points: np.ndarray, code: int) -> Artist:
    shape, color = _OUTLINES[code]
    ax.scatter(
        points[:, 0],
        points[:, 1],
        s=42,
        marker=shape,
        facecolors="none",
        edgecolors=color,
        linewidths=0.9,
        path_effects=[withStroke(linewidth=2, foreground="white")],
        zorder=4 + 1 / (2 + len(points)),  # The rarer class on top.
    )
    return swatch(shape, "none", edge=color, size=6)


def _tag(ax: Axes, members: list[np.ndarray], tags: list[str]) -> None:
    """Write each tag on its class's most central member that no earlier tag covers."""
    clearance = 0.05 * max(ax.dataLim.size)
    halo = [withStroke(linewidth=2, foreground="white")]
    taken: list[np.ndarray] = []
    for points, tag in zip(members, tags, strict=True):
        if not len(points):
            continue
        covered = np.zeros(len(points), dtype=bool)
        for spot in taken:
            covered |= np.abs(points - spot).max(axis=1) < clearance
        off_centre = np.hypot(*(points - np.median(points, axis=0)).T)
        taken.append(points[np.lexsort([off_centre, covered])[0]])
        # A class that its own tag would hide gets the tag beside it.
        shift = -7 if np.median(off_centre) < clearance / 3 else 0
        text = ax.annotate(tag, tuple(taken[-1]), (shift, 0), textcoords="offset points", **LITERAL)
        text.set(
            ha="center", va="center", size=7, weight="bold", color=INK, path_effects=halo, zorder=4
        )
