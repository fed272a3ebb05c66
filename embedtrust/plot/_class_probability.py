"""One map a class, coloured by probability."""

from collections.abc import Sequence
from typing import Self, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from embedtrust._pipelines import check_pairing, find_step
from embedtrust._validation import row_ids
from embedtrust.plot._checks import check_flags, one_per_row
from embedtrust.plot._coloring import color_by_category, color_by_number
from embedtrust.plot._known_examples import MAX_MARKED_CLASSES, Ids, KnownExamples
from embedtrust.plot._layout import (
    PAGE_WIDTH,
    legend_across,
    legend_below,
    make_panels,
    new_figure,
    swatch,
    wrap,
)
from embedtrust.plot._maps import MAP_SHAPE, MapView
from embedtrust.plot.palette import (
    FLAG_COLORS,
    NOVELTY_COLORMAP,
    PROBABILITY_COLORMAP,
    UNREACHED_COLOR,
    class_color,
    class_marker,
    paler,
)
from embedtrust.propagation import PriorWeightedLabelPropagation


class ClassProbabilityDisplay:
    """The most probable class of every row, above one map of probabilities for each class.

    Use :meth:`from_estimator` to draw it from a fitted
    :class:`~embedtrust.PriorWeightedLabelPropagation`. The classes' panels share one scale from
    0 to 1, and the most probable rows are drawn on top.

    Parameters
    ----------
    embedding : array-like of shape (n_rows, n_dimensions)
        The map. Rows with NaN coordinates are counted in the legend and not drawn.
    probabilities : array-like of shape (n_rows, n_classes)
        Each row's class probabilities.
    classes : array-like of shape (n_classes,)
        The names of the classes.
    labels, ids : array-like of shape (n_rows,), optional
        Known examples to mark, and their names, as for :class:`ReliabilityDisplay`.
    novelty : array-like of shape (n_rows,), optional
        From 0 to 1, for a map beside that of the most probable class.
    reached : array-like of bool, optional
        False for rows that no label reaches. They hold only the priors, so they get a colour
        of their own.
    dubious : array-like of bool or of flags, optional
        The rows to cross out: a mask, or ``reliability.flags_`` itself.
    new : array-like of shape (n_new, n_dimensions), optional
        The coordinates of new rows, drawn as stars.
    new_probabilities : array-like of shape (n_new, n_classes), optional
        The probabilities with which to fill the stars; NaN for a row that no label reaches.
    axes : (int, int), default=(0, 1)
        The dimensions of the map to draw, across and up.

    Attributes
    ----------
    figure_ : matplotlib.figure.Figure
        The figure, after :meth:`plot`.
    axes_ : ndarray of matplotlib.axes.Axes
        One panel for each class.
    overview_axes_ : ndarray of matplotlib.axes.Axes
        The panels of the most probable class and of any novelty. Empty if ``ax`` was given, or
        there are over 30 classes.
    colorbar_ : matplotlib.colorbar.Colorbar
        The shared scale.
    """

    def __init__(
        self,
        embedding: ArrayLike,
        probabilities: ArrayLike,
        classes: ArrayLike,
        *,
        labels: ArrayLike | None = None,
        ids: Ids = None,
        novelty: ArrayLike | None = None,
        reached: ArrayLike | None = None,
        dubious: ArrayLike | None = None,
        new: ArrayLike | None = None,
        new_probabilities: ArrayLike | None = None,
        axes: tuple[int, int] = (0, 1),
    ) -> None:
        self.embedding = embedding
        self.probabilities = probabilities
        self.classes = classes
        self.labels = labels
        self.ids = ids
        self.novelty = novelty
        self.reached = reached
        self.dubious = dubious
        self.new = new
        self.new_probabilities = new_probabilities
        self.axes = axes

    @classmethod
    def from_estimator(
        cls,
        propagation: PriorWeightedLabelPropagation | Pipeline,
        embedding: ArrayLike,
        *,
        labels: ArrayLike | None = None,
        ids: Ids = None,
        dubious: ArrayLike | None = None,
        new: ArrayLike | None = None,
        new_probabilities: ArrayLike | None = None,
        axes: tuple[int, int] = (0, 1),
        ax: Axes | Sequence[Axes] | None = None,
    ) -> Self:
        """Draw the figure for a fitted estimator.

        Parameters
        ----------
        propagation : PriorWeightedLabelPropagation, or a Pipeline that holds one
            Fitted.
        embedding : array-like of shape (n_rows, n_dimensions)
            A map of the rows that it was fitted on, in the same order.
        labels, ids, dubious, new, new_probabilities, axes
            As for the class. By default the labels are those that it was fitted with.
        ax : Axes or sequence of Axes, optional
            As for :meth:`plot`.

        Returns
        -------
        ClassProbabilityDisplay
        """
        step = find_step(propagation, PriorWeightedLabelPropagation, "propagation")
        check_pairing([step], ids, embedding=embedding, labels=labels, dubious=dubious)
        propagation = step.estimator
        return cls(
            embedding,
            propagation.label_distributions_,
            propagation.classes_,
            labels=propagation.given_labels_ if labels is None else labels,
            ids=row_ids(propagation) if ids is None else ids,
            novelty=propagation.novelty_ if ax is None else None,
            reached=propagation.reached_,
            dubious=dubious,
            new=new,
            new_probabilities=new_probabilities,
            axes=axes,
        ).plot(ax=ax)

    def plot(self, ax: Axes | Sequence[Axes] | None = None) -> Self:
        """Draw the maps.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            One Axes for each class, or a single one to divide among them; the known examples
            are then named in their classes' panels. By default a new figure is made, with the
            overview on top.

        Returns
        -------
        ClassProbabilityDisplay
        """
        view = MapView(self.embedding, self.new, self.axes)
        n_rows, classes = len(view.points), np.ravel(np.asarray(self.classes, dtype=object))
        probabilities = _check_table(self.probabilities, n_rows, len(classes), "embedding")
        stars: list[str | np.ndarray] = ["white"] * len(classes)
        scale = ScalarMappable(Normalize(0, 1), PROBABILITY_COLORMAP)
        if self.new_probabilities is not None:
            table = _check_table(self.new_probabilities, len(view.new), len(classes), "new")
            colors = PROBABILITY_COLORMAP.with_extremes(bad=UNREACHED_COLOR)
            stars = list(colors(table.T))
        novelty = None
        if self.novelty is not None:
            novelty = one_per_row(self.novelty, n_rows, "novelty", float)
        marks = _Marks(view, self.reached, self.dubious)
        known = KnownExamples(view, self.labels, self.ids, list(classes))

        in_one_line = len(classes) <= (4 if ax is None else 3)
        columns = len(classes) if in_one_line else min(int(np.ceil(len(classes) ** 0.5)), 6)
        side = (PAGE_WIDTH - 0.9) / max(columns, 2)
        titles = [wrap(name, int(side * 13)) for name in classes]
        headroom = 0.26 + 0.14 * max(title.count("\n") for title in titles)
        height = -(-len(classes) // columns) * (MAP_SHAPE * side + headroom) + 0.2
        overview: list[Axes] = []
        area = ax
        if ax is None and len(classes) <= MAX_MARKED_CLASSES:
            overview, area = _new_figure(1 + (novelty is not None), height)
        panels = make_panels(area, len(classes), columns=columns, size=(PAGE_WIDTH, height))
        for column, panel in enumerate(panels):
            order = np.argsort(probabilities[:, column], kind="stable")
            shown = order[(marks.reached & view.placed)[order]]
            view.shade(panel, shown, probabilities[:, column], scale)
            marks.draw(panel, stars[column])
            known.mark(panel, only=column, named=not overview)
            view.frame_with_title(panel, titles[column], None if overview else known.room())

        key = known.legend_entries()
        if overview:
            winners = np.where(marks.reached, probabilities.argmax(axis=1), -1)
            pale_key = _draw_winners(overview[0], view, winners, list(classes))
            key = key or pale_key
            if novelty is not None:
                shades = ScalarMappable(Normalize(0, 1), NOVELTY_COLORMAP)
                color_by_number(overview[1], view, novelty, shades)
        for panel, title in zip(overview, ["Most probable class", "Novelty"], strict=False):
            marks.draw(panel, "white")
            known.mark(panel, named=panel is overview[0])
            view.frame_with_title(panel, title, known.room())

        corner = panels[(len(panels) - 1) // columns * columns]
        view.label_axes(corner)
        self.colorbar_ = corner.figure.colorbar(
            scale, ax=panels, pad=0.02, shrink=min(1, 3.5 / height), aspect=7 * min(height, 3.5)
        )
        self.colorbar_.set_label("Class probability", fontsize="small")
        self.colorbar_.ax.tick_params(labelsize="small")
        self.axes_, self.overview_axes_ = np.array(panels), np.array(overview)
        self.figure_ = cast("Figure", corner.get_figure(root=True))
        entries = key + marks.legend_entries()
        if ax is None:
            legend_across(self.figure_, entries)
        elif entries:
            legend_below(corner, entries, columns=1)
        return self


class _Marks:
    """What every panel shows over its colours: the unreached, dubious and new rows."""

    def __init__(self, view: MapView, reached: ArrayLike | None, dubious: ArrayLike | None) -> None:
        self.view, n_rows = view, len(view.points)
        self.reached = np.ones(n_rows, dtype=bool)
        if reached is not None:
            self.reached = one_per_row(reached, n_rows, "reached", bool)
        self.dubious = None if dubious is None else _dubious_mask(dubious, n_rows)

    def draw(self, ax: Axes, stars: str | np.ndarray) -> None:
        view = self.view
        if not self.reached.all():
            view.scatter(ax, ~self.reached & view.placed, color=UNREACHED_COLOR, marker="s")
        if self.dubious is not None:
            view.cross(ax, self.dubious & view.placed)
        if len(view.new):
            view.star_new_rows(ax, stars)

    def legend_entries(self) -> list[tuple[Artist, str]]:
        entries: list[tuple[Artist, str]] = []
        if self.dubious is not None:
            entries.append(
                (swatch("X", FLAG_COLORS["dubious"]), f"dubious ({self.dubious.sum():,})")
            )
        if unreached := np.sum(~self.reached):
            entries.append((swatch("s", UNREACHED_COLOR), f"reached by no label ({unreached:,})"))
        return entries + self.view.legend_entries(star="white")


def _new_figure(n_overviews: int, height: float) -> tuple[list[Axes], Axes]:
    """Return the overview's panels, and an area beneath them that is ``height`` inches high."""
    top = 3.0 if n_overviews > 1 else 4.0
    figure = new_figure((PAGE_WIDTH, top + height))
    grid = figure.add_gridspec(2, height_ratios=[top, height])
    above = grid[0].subgridspec(1, n_overviews)
    return [figure.add_subplot(above[k]) for k in range(n_overviews)], figure.add_subplot(grid[1])


def _draw_winners(
    ax: Axes, view: MapView, winners: np.ndarray, classes: list[object]
) -> list[tuple[Artist, str]]:
    """Colour the rows by class, paler than the known examples that lie on them."""
    styles = [(class_marker(k), paler(class_color(k), 0.45)) for k in range(len(classes))]
    color_by_category(ax, view, winners, styles)
    return [(swatch(*style), wrap(name, 22)) for style, name in zip(styles, classes, strict=True)]


def _check_table(values: ArrayLike, n_rows: int, n_classes: int, rows_of: str) -> np.ndarray:
    table = np.asarray(values, dtype=float)
    if table.shape != (n_rows, n_classes):
        raise ValueError(
            f"{rows_of} has {n_rows} rows and there are {n_classes} classes, but the "
            f"probabilities have shape {table.shape}."
        )
    return table


def _dubious_mask(dubious: ArrayLike, n_rows: int) -> np.ndarray:
    values = one_per_row(dubious, n_rows, "dubious")
    return values if values.dtype == bool else check_flags(values, n_rows, "dubious") == "dubious"
