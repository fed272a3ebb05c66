"""One map a column, coloured by its values."""

from collections.abc import Sequence
from typing import Self, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from embedtrust._pipelines import check_pairing, find_step
from embedtrust._validation import row_ids
from embedtrust.plot._coloring import color_by_column
from embedtrust.plot._column_values import Columns, as_columns
from embedtrust.plot._known_examples import Ids, KnownExamples
from embedtrust.plot._layout import (
    PAGE_WIDTH,
    legend_across,
    legend_below,
    legend_columns,
    make_panels,
    stack_maps,
    wrap,
)
from embedtrust.plot._maps import MAP_SHAPE, MapView
from embedtrust.plot.palette import INK
from embedtrust.reliability import EmbeddingReliability

MAX_COLOR_COLUMNS = 36


class ColumnDisplay:
    """One map for each of some columns, coloured by its values.

    Use :meth:`from_estimator` to draw it from a fitted
    :class:`~embedtrust.EmbeddingReliability`. Numbers and dates get a colour scale, which spans
    the 1st to the 99th percentile and is logarithmic for skewed positive values. Text, booleans
    and pandas categories get a colour each. Rows without a value are grey.

    Parameters
    ----------
    embedding : array-like of shape (n_rows, n_dimensions)
        The map. Rows with NaN coordinates are counted in the legend and not drawn.
    color_by : DataFrame, Series or mapping of name to array-like of shape (n_rows,)
        Up to 36 columns. They need not be features of the map.
    labels, ids : array-like of shape (n_rows,), optional
        Known examples to mark, and their names, as for :class:`ReliabilityDisplay`. They are
        white, since colour here means the column. The first panel has the names.
    new : array-like of shape (n_new, n_dimensions), optional
        The coordinates of new rows, drawn as stars.
    axes : (int, int), default=(0, 1)
        The dimensions of the map to draw, across and up.

    Attributes
    ----------
    figure_ : matplotlib.figure.Figure
        The figure, after :meth:`plot`.
    axes_ : ndarray of matplotlib.axes.Axes
        One panel for each column.
    """

    def __init__(
        self,
        embedding: ArrayLike,
        color_by: Columns,
        *,
        labels: ArrayLike | None = None,
        ids: Ids = None,
        new: ArrayLike | None = None,
        axes: tuple[int, int] = (0, 1),
    ) -> None:
        self.embedding = embedding
        self.color_by = color_by
        self.labels = labels
        self.ids = ids
        self.new = new
        self.axes = axes

    @classmethod
    def from_estimator(
        cls,
        reliability: EmbeddingReliability | Pipeline,
        color_by: Columns,
        *,
        labels: ArrayLike | None = None,
        ids: Ids = None,
        new: ArrayLike | None = None,
        axes: tuple[int, int] = (0, 1),
        ax: Axes | Sequence[Axes] | None = None,
    ) -> Self:
        """Draw the figure for a fitted estimator, or a Pipeline that holds one.

        ``ax`` is as for :meth:`plot`, and the other parameters are as for the class.
        """
        step = find_step(reliability, EmbeddingReliability, "reliability")
        check_pairing([step], ids, labels=labels, color_by=color_by)
        reliability = step.estimator
        ids = row_ids(reliability) if ids is None else ids
        display = cls(reliability.embedding_, color_by, labels=labels, ids=ids, new=new, axes=axes)
        return display.plot(ax=ax)

    def plot(self, ax: Axes | Sequence[Axes] | None = None) -> Self:
        """Draw the maps in one Axes for each column, in one Axes divided, or in a new figure."""
        view = MapView(self.embedding, self.new, self.axes)
        columns = as_columns(self.color_by, len(view.points))
        if not 0 < len(columns) <= MAX_COLOR_COLUMNS:
            raise ValueError(
                f"color_by must have 1 to {MAX_COLOR_COLUMNS} columns; got {len(columns):,}."
            )
        known = KnownExamples(view, self.labels, self.ids, colored=False)

        across = min(len(columns), 2 if len(columns) <= 6 else 3)
        width = PAGE_WIDTH if across > 1 else 0.7 * PAGE_WIDTH
        side = width / across - 0.85  # The rest is for a colour scale.
        panels = make_panels(ax, len(columns), columns=across, size=(width, side))
        if ax is None:
            stack_maps(panels, across, side, MAP_SHAPE * side)
        corner = panels[(len(panels) - 1) // across * across]
        view.label_axes(corner)
        shared = known.legend_entries() + view.legend_entries(star=INK)
        for panel, column in zip(panels, columns, strict=True):
            entries = color_by_column(panel, view, column)
            if len(view.new):
                view.star_new_rows(panel, INK)
            known.mark(panel, named=panel is panels[0])
            view.frame_with_title(panel, wrap(column.name, int(side * 13)), known.room())
            if entries := entries + (shared if ax is not None and panel is corner else []):
                legend_below(panel, entries, columns=legend_columns(entries, side + 0.4))

        self.axes_ = np.array(panels)
        self.figure_ = cast("Figure", corner.get_figure(root=True))
        if ax is None:
            legend_across(self.figure_, shared)
            stack_maps(panels, across, side, MAP_SHAPE * side)
        return self
