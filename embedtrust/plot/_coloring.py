"""Colouring a map by one column, of numbers or of categories."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar

from embedtrust.plot._column_values import color_scale
from embedtrust.plot._layout import swatch, wrap
from embedtrust.plot._maps import MapView
from embedtrust.plot.palette import (
    ABSENT_COLOR,
    CLASS_COLORS,
    MUTED,
    SCORE_COLORMAP,
    class_color,
    class_marker,
)


def color_by_column(ax: Axes, view: MapView, column: pd.Series) -> list[tuple[Artist, str]]:
    """Colour the rows, over grey ones that have no value, and return the legend's entries."""
    entries: list[tuple[Artist, str]] = []
    present = column.notna().to_numpy()
    if (missing := ~present & view.placed).any():
        view.scatter(ax, missing, color=ABSENT_COLOR)
        entries.append((swatch("o", ABSENT_COLOR), f"no value ({missing.sum():,})"))
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = np.where(view.placed, column.cat.codes.to_numpy(int), -1)
        return _draw_commonest(ax, view, codes, list(column.cat.categories)) + entries
    if (shown := present & view.placed).any():
        is_date = column.dtype.kind == "M"
        values = dates.date2num(column.to_numpy()) if is_date else column.to_numpy()
        scale = ScalarMappable(color_scale(values[shown]), SCORE_COLORMAP)
        bar = color_by_number(ax, view, values, scale)
        if is_date:
            bar.locator = dates.AutoDateLocator()
            bar.formatter = dates.ConciseDateFormatter(bar.locator)
    return entries


def color_by_number(ax: Axes, view: MapView, values: np.ndarray, scale: ScalarMappable) -> Colorbar:
    """Colour the rows that have a value, with no value favoured, and add the scale."""
    shown = np.isfinite(values) & view.placed
    clipped = np.clip(values, scale.norm.vmin, scale.norm.vmax)
    for rows in view.in_turns(shown):
        view.shade(ax, rows[np.argsort(values[rows], kind="stable")], clipped, scale)
    below, above = (values < clipped)[shown].any(), (values > clipped)[shown].any()
    return add_colorbar(ax, scale, ["neither", "min", "max", "both"][below + 2 * above])


def add_colorbar(ax: Axes, scale: ScalarMappable, extend: str = "neither") -> Colorbar:
    """Put a colour scale beside a panel."""
    bar = ax.figure.colorbar(scale, cax=ax.inset_axes((1.02, 0, 0.035, 1)), extend=extend)
    bar.ax.tick_params(labelsize="small", which="both")
    bar.ax.yaxis.get_offset_text().set(size="small", ha="left")
    return bar


def color_by_category(
    ax: Axes, view: MapView, codes: np.ndarray, styles: Sequence[tuple[str, str]]
) -> None:
    """Draw rows in the marker and colour of their codes, with none favoured; -1 is left out."""
    for rows in view.in_turns((codes >= 0) & view.placed):
        for code in np.unique(codes[rows]):
            marker, color = styles[code]
            view.scatter(ax, rows[codes[rows] == code], marker=marker, color=color)


def _draw_commonest(
    ax: Axes, view: MapView, codes: np.ndarray, names: list[object]
) -> list[tuple[Artist, str]]:
    """Give a colour each to as many categories as there are colours, and pool the rarer ones."""
    counts = np.bincount(codes + 1, minlength=len(names) + 1)[1:]
    kept = np.sort(np.argsort(-counts, kind="stable")[: len(CLASS_COLORS)])
    slots = pd.Index(kept).get_indexer(codes)
    styles = [(class_marker(slot), class_color(slot)) for slot in range(len(kept))]
    entries: list[tuple[Artist, str]] = [
        (swatch(*style), f"{wrap(names[code], 18)} ({counts[code]:,})")
        for style, code in zip(styles, kept, strict=True)
    ]
    if (others := (codes >= 0) & (slots < 0)).any():
        view.scatter(ax, others, color=MUTED)
        entries.append((swatch("o", MUTED), f"{len(names) - len(kept):,} more ({others.sum():,})"))
    color_by_category(ax, view, slots, styles)
    return entries
