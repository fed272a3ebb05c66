"""One map a class, coloured by probability."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from embedtrust._validation import check_same_order
from embedtrust.plot._checks import check_flags, final_step, one_per_row
from embedtrust.plot._layout import LITERAL, PAGE_WIDTH, legend_below, make_panels, swatch, wrap
from embedtrust.plot._maps import MAP_SHAPE, MapView
from embedtrust.plot.palette import FLAG_COLORS, MUTED, PROBABILITY_COLORMAP, UNREACHED_COLOR
from embedtrust.propagation import PriorWeightedLabelPropagation


class ClassProbabilityDisplay:
    """One map for each class, coloured by that class's probability.

    Use :meth:`from_estimator` to draw it from a fitted
    :class:`~embedtrust.PriorWeightedLabelPropagation`. All panels share one scale from 0 to 1,
    and the most probable rows are drawn on top.

    Parameters
    ----------
    embedding : array-like of shape (n_rows, n_dimensions)
        The map. Rows with NaN coordinates are counted in the legend and not drawn.
    probabilities : array-like of shape (n_rows, n_classes)
        Each row's class probabilities.
    classes : array-like of shape (n_classes,)
        The names of the classes.
    reached : array-like of bool, optional
        False for rows that no label reaches. They hold only the priors, so they get a colour
        of their own.
    dubious : array-like of bool or of flags, optional
        The rows to cross out: a mask, or ``reliability.flags_`` itself.
    new : array-like of shape (n_new, n_dimensions), optional
        The coordinates of new rows, drawn as stars.
    new_probabilities : array-like of shape (n_new, n_classes), optional
        The probabilities with which to fill the stars.
    axes : (int, int), default=(0, 1)
        The dimensions of the map to draw, across and up.

    Attributes
    ----------
    figure_ : matplotlib.figure.Figure
        The figure, after :meth:`plot`.
    axes_ : ndarray of matplotlib.axes.Axes
        One panel for each class.
    colorbar_ : matplotlib.colorbar.Colorbar
        The shared scale.
    """

    def __init__(
        self,
        embedding: ArrayLike,
        probabilities: ArrayLike,
        classes: ArrayLike,
        *,
        reached: ArrayLike | None = None,
        dubious: ArrayLike | None = None,
        new: ArrayLike | None = None,
        new_probabilities: ArrayLike | None = None,
        axes: tuple[int, int] = (0, 1),
    ) -> None:
        self.embedding = embedding
        self.probabilities = probabilities
        self.classes = classes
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
        dubious: ArrayLike | None = None,
        new: ArrayLike | None = None,
        new_probabilities: ArrayLike | None = None,
        axes: tuple[int, int] = (0, 1),
        ax: Axes | Sequence[Axes] | None = None,
    ) -> Self:
        """Draw the figure for a fitted estimator.

        Parameters
        ----------
        propagation : PriorWeightedLabelPropagation, or a Pipeline that ends in one
            Fitted.
        embedding : array-like of shape (n_rows, n_dimensions)
            A map of the rows that it was fitted on, in the same order.
        dubious, new, new_probabilities, axes
            As for the class.
        ax : Axes or sequence of Axes, optional
            As for :meth:`plot`.

        Returns
        -------
        ClassProbabilityDisplay
        """
        propagation, _ = final_step(propagation, PriorWeightedLabelPropagation, "propagation")
        check_same_order(propagation.row_names_, embedding, "embedding")
        check_same_order(propagation.row_names_, dubious, "dubious")
        return cls(
            embedding,
            propagation.label_distributions_,
            propagation.classes_,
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
            One Axes for each class, or a single one to divide among them. By default a new
            figure is made.

        Returns
        -------
        ClassProbabilityDisplay
        """
        view = MapView(self.embedding, self.new, self.axes)
        n_rows, classes = len(view.points), np.ravel(np.asarray(self.classes, dtype=object))
        probabilities = _check_table(self.probabilities, n_rows, len(classes), "embedding")
        new_probabilities = None
        if self.new_probabilities is not None:
            new_probabilities = _check_table(
                self.new_probabilities, len(view.new), len(classes), "new"
            )
        reached = np.ones(n_rows, dtype=bool)
        if self.reached is not None:
            reached = one_per_row(self.reached, n_rows, "reached", bool)
        dubious = None if self.dubious is None else _dubious_mask(self.dubious, n_rows)

        columns = len(classes) if len(classes) <= 3 else min(int(np.ceil(len(classes) ** 0.5)), 6)
        side = (PAGE_WIDTH - 0.9) / max(columns, 2)
        titles = [wrap(name, int(side * 13)) for name in classes]
        headroom = 0.22 + 0.14 * max(title.count("\n") for title in titles)
        height = -(-len(classes) // columns) * (MAP_SHAPE * side + headroom) + 0.42
        panels = make_panels(ax, len(classes), columns=columns, size=(PAGE_WIDTH, height))
        scale = ScalarMappable(Normalize(0, 1), PROBABILITY_COLORMAP)
        for column, panel in enumerate(panels):
            order = np.argsort(probabilities[:, column], kind="stable")
            view.shade(
                panel, order[(reached & view.placed)[order]], probabilities[:, column], scale
            )
            if not reached.all():
                view.scatter(panel, ~reached & view.placed, color=UNREACHED_COLOR, marker="s")
            if dubious is not None:
                view.cross(panel, dubious & view.placed)
            if new_probabilities is not None and len(view.new):
                view.star_new_rows(panel, scale.to_rgba(new_probabilities[:, column]))
            elif len(view.new):
                view.star_new_rows(panel, "white")
            panel.set_title(titles[column], fontsize="small", **LITERAL)
            view.frame(panel)
            panel.set(xticks=[], yticks=[])
            panel.spines[:].set(color=MUTED, linewidth=0.5)

        corner = panels[(len(panels) - 1) // columns * columns]
        corner.set_xlabel(view.axis_labels[0], fontsize="x-small")
        corner.set_ylabel(view.axis_labels[1], fontsize="x-small")
        self.colorbar_ = corner.figure.colorbar(
            scale, ax=panels, pad=0.02, shrink=min(1, 3.5 / height), aspect=7 * min(height, 3.5)
        )
        self.colorbar_.set_label("Class probability", fontsize="small")
        self.colorbar_.ax.tick_params(labelsize="small")
        if entries := _legend_entries(view, reached, dubious):
            owner, across = (corner.figure, len(entries)) if ax is None else (corner, 1)
            legend_below(owner, entries, columns=across)
        self.axes_ = np.array(panels)
        self.figure_ = corner.get_figure(root=True)
        return self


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


def _legend_entries(
    view: MapView, reached: np.ndarray, dubious: np.ndarray | None
) -> list[tuple[Artist, str]]:
    entries = view.legend_entries(star="white")
    if not reached.all():
        label = f"reached by no label ({(~reached).sum():,})"
        entries.insert(0, (swatch("s", UNREACHED_COLOR), label))
    if dubious is not None:
        entries.insert(0, (swatch("X", FLAG_COLORS["dubious"]), f"dubious ({dubious.sum():,})"))
    return entries
