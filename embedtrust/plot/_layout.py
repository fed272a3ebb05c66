"""Panels, legends and users' text."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D

# Inches: two columns of a journal, so that the type needs no scaling on the page.
PAGE_WIDTH = 7.2

# Matplotlib would otherwise read a label such as "$5-$10" as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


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
        # Imported here because the report, which brings its own Axes, needs no GUI backend.
        import matplotlib.pyplot as plt

        figure = plt.figure(figsize=size, dpi=200, layout="constrained")
        return [figure.add_subplot(rows, columns, cell + 1) for cell in range(count)]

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


def style_axes(ax: Axes, xlabel: str, ylabel: str) -> None:
    """Label the axes and drop the top and right of the frame."""
    ax.set_xlabel(xlabel, fontsize="small", **LITERAL)
    ax.set_ylabel(ylabel, fontsize="small", **LITERAL)
    ax.tick_params(labelsize="small")
    ax.spines[["top", "right"]].set_visible(False)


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
        clear_of_labels = 4.4 if len(owner.get_xticks()) else 2.2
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
        text.set(**LITERAL)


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
