"""Panels, legends and users' text."""

import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Any, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.font_manager import findfont, fontManager, get_font
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Bbox

# Inches: two columns of a journal, so that the type needs no scaling on the page.
PAGE_WIDTH = 7.2

# Matplotlib would otherwise read a label such as "$5-$10" as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def new_figure(size: tuple[float, float]) -> Figure:
    """Return an empty figure of ``size`` inches."""
    # Imported here because the report, which brings its own Axes, needs no GUI backend.
    import matplotlib.pyplot as plt

    return plt.figure(figsize=size, dpi=200, layout="constrained")


def make_panels(
    ax: Axes | Sequence[Axes] | np.ndarray | None,
    count: int,
    *,
    columns: int,
    size: tuple[float, float],
) -> list[Axes]:
    """Return ``count`` panels: in a new figure, inside one Axes, or the ones given."""
    rows = -(-count // columns)
    if ax is None:
        figure = new_figure(size)
        cells = figure.add_gridspec(rows, columns)
        return [figure.add_subplot(cells[cell]) for cell in range(count)]

    given = list(np.ravel(np.asarray(ax, dtype=object)))
    if not all(isinstance(panel, Axes) for panel in given):
        raise TypeError(f"ax must be a Matplotlib Axes or a sequence of them; got {ax!r}.")
    if len(given) == count:
        return given
    area = given[0].get_subplotspec() if len(given) == 1 else None
    if area is None:
        raise ValueError(f"ax must be one subplot to divide, or {count} Axes; got {len(given)}.")
    given[0].set_axis_off()
    grid = area.subgridspec(rows, columns)
    return [given[0].figure.add_subplot(grid[cell]) for cell in range(count)]


def stack_maps(panels: list[Axes], across: int, width: float, height: float) -> None:
    """Set panels of a size in inches in rows, and fit the figure's height to all they carry.

    Constrained layout does not settle when long legends hang from panels of a fixed shape.
    """
    figure = cast("Figure", panels[0].figure)
    figure.set_layout_engine("none")
    gap = 0.1
    level = gap + sum(legend.get_window_extent().height for legend in figure.legends) / figure.dpi
    bottoms: list[float] = []
    for start in reversed(range(0, len(panels), across)):
        row = [(ax.get_tightbbox() or ax.bbox, ax.bbox) for ax in panels[start : start + across]]
        # Text is a little taller at a low resolution.
        level += gap + 1.06 * max(inner.y0 - outer.y0 for outer, inner in row) / figure.dpi
        bottoms.insert(0, level)
        level += height + max(outer.y1 - inner.y1 for outer, inner in row) / figure.dpi
    figure.set_figheight(level + gap)
    for cell, ax in enumerate(panels):
        left = 0.25 + cell % across * (figure.get_figwidth() - 0.1) / across
        inches = Bbox.from_bounds(left, bottoms[cell // across], width, height)
        ax.set_position(inches.transformed(figure.dpi_scale_trans - figure.transFigure))


def style_axes(ax: Axes, xlabel: str, ylabel: str) -> None:
    """Label the axes and drop the top and right of the frame."""
    ax.set_xlabel(xlabel, fontsize="small", **LITERAL)
    ax.set_ylabel(ylabel, fontsize="small", **LITERAL)
    ax.tick_params(labelsize="small")
    ax.spines[["top", "right"]].set_visible(False)


def as_typed(text: Text) -> None:
    """Show a user's text as it is, with other installed fonts for any script that its own lacks."""
    text.set(**LITERAL)
    own = get_font(findfont(text.get_fontproperties()))
    lacking = [
        char for char in text.get_text() if char != "\n" and not own.get_char_index(ord(char))
    ]
    others = dict.fromkeys(filter(None, map(_font_with, lacking)))
    text.set_fontfamily([*text.get_fontfamily(), *others])


@cache
def _font_with(char: str) -> str | None:
    for font in sorted(fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name)):
        # Matplotlib's last resort has every character, but only as a box.
        plain = font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
        if plain and get_font(font.fname).get_char_index(ord(char)):
            return font.name
    return None


def wrap(text: object, width: int) -> str:
    """Fit a name into three lines, so that a long one cannot squeeze out its panel."""
    return textwrap.fill(str(text), width, max_lines=3, placeholder="…")


def swatch(marker: str, color: str, *, edge: str = "none", size: float = 5.5) -> Line2D:
    """Return a legend symbol, of a size that does not shrink with the map's points."""
    return Line2D([], [], ls="none", marker=marker, ms=size, mfc=color, mec=edge, mew=0.9)


def legend_below(
    owner: Axes | FigureBase, entries: Sequence[tuple[Artist, str]], *, columns: int
) -> None:
    """Put a legend under a panel or a whole figure, where it hides no data."""
    place: dict[str, Any] = {"loc": "outside lower center"}
    if isinstance(owner, Axes):
        clear_of_labels = 4.4 if len(owner.get_xticks()) else 2.2 if owner.get_xlabel() else 0.6
        place = {
            "loc": "upper center",
            "bbox_to_anchor": (0.5, 0),
            "borderaxespad": clear_of_labels,
        }
    legend = owner.legend(
        [symbol for symbol, _ in entries],
        [label for _, label in entries],
        ncols=columns,
        fontsize=7.5,
        frameon=False,
        borderpad=0,
        columnspacing=1.2,
        handletextpad=0.5,
        **place,
    )
    for text in legend.get_texts():
        as_typed(text)


def legend_across(figure: Figure, entries: Sequence[tuple[Artist, str]]) -> None:
    """Lengthen a figure by a legend along its foot."""
    if entries:
        columns = legend_columns(entries, figure.get_figwidth())
        legend_below(figure, entries, columns=columns)
        figure.set_figheight(figure.get_figheight() + legend_height(entries, columns))


def legend_columns(entries: Sequence[tuple[Artist, str]], width: float) -> int:
    """Return the number of columns with which a legend fits into ``width`` inches."""
    longest = max((len(line) for _, label in entries for line in label.split("\n")), default=0)
    return max(1, min(len(entries), int(width / (0.38 + 0.058 * longest))))


def legend_height(entries: Sequence[tuple[Artist, str]], columns: int) -> float:
    """Return the inches that a legend needs at most."""
    lines = max((label.count("\n") + 1 for _, label in entries), default=0)
    return (0.03 + 0.135 * lines) * -(-len(entries) // columns)


def side_by_side(
    left: list[tuple[Artist, str]], right: list[tuple[Artist, str]]
) -> list[tuple[Artist, str]]:
    """Join two lists so that each takes its own column of a two-column legend."""
    blank: list[tuple[Artist, str]] = [(swatch("none", "none"), "")]
    if not left:
        return right
    return left + blank * (len(right) - len(left)) + right + blank * (len(left) - len(right))
