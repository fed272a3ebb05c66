"""Scores against the null, beside the map coloured by flag."""

from collections.abc import Sequence
from typing import Self, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from embedtrust._pipelines import check_pairing, find_step
from embedtrust._validation import row_ids
from embedtrust.plot._checks import check_flags, one_per_row
from embedtrust.plot._coloring import add_colorbar
from embedtrust.plot._known_examples import Ids, KnownExamples
from embedtrust.plot._layout import (
    PAGE_WIDTH,
    legend_across,
    legend_below,
    legend_height,
    make_panels,
    side_by_side,
    style_axes,
    swatch,
)
from embedtrust.plot._maps import MAP_SHAPE, MapView
from embedtrust.plot.palette import (
    FLAG_COLORS,
    FLAG_MARKERS,
    INK,
    MUTED,
    SCORE_COLOR,
    SCORE_COLORMAP,
)
from embedtrust.reliability import EmbeddingReliability


class ReliabilityDisplay:
    """Histograms of real and null scores, and the map coloured by flag.

    Use :meth:`from_estimator` to draw it from a fitted
    :class:`~embedtrust.EmbeddingReliability`. Without flags, the map is coloured by score.

    Parameters
    ----------
    embedding : array-like of shape (n_rows, n_dimensions)
        The map. Rows with NaN coordinates are counted in the legend and not drawn.
    scores : array-like of shape (n_rows,)
        The reliability scores.
    null_scores : array-like, optional
        The pooled scores of the shuffled copies.
    thresholds : (float, float), optional
        The scores below which a row is dubious, and above which it is trustworthy unless broken.
    flags : array-like of shape (n_rows,), optional
        ``"trustworthy"``, ``"intermediate"`` or ``"dubious"`` for each row.
    labels : array-like of shape (n_rows,), optional
        Known classes, with unlabelled rows marked as for the propagation. Labelled rows are
        marked in their class's colour and shape. Past 100, which would hide the map, only the
        middle of each class is.
    ids : array-like of shape (n_rows,) or False, optional
        Names, written beside up to 50 labelled rows. A missing entry names nothing, and False
        names no row. By default, the index of the fitted DataFrame, or else of ``labels``.
    new : array-like of shape (n_new, n_dimensions), optional
        The coordinates of new rows, drawn as stars.
    axes : (int, int), default=(0, 1)
        The dimensions of the map to draw, across and up.

    Attributes
    ----------
    figure_ : matplotlib.figure.Figure
        The figure, after :meth:`plot`.
    axes_ : ndarray of matplotlib.axes.Axes
        The histogram's panel and the map's.
    """

    def __init__(
        self,
        embedding: ArrayLike,
        scores: ArrayLike,
        *,
        null_scores: ArrayLike | None = None,
        thresholds: tuple[float, float] | None = None,
        flags: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        ids: Ids = None,
        new: ArrayLike | None = None,
        axes: tuple[int, int] = (0, 1),
    ) -> None:
        self.embedding = embedding
        self.scores = scores
        self.null_scores = null_scores
        self.thresholds = thresholds
        self.flags = flags
        self.labels = labels
        self.ids = ids
        self.new = new
        self.axes = axes

    @classmethod
    def from_estimator(
        cls,
        reliability: EmbeddingReliability | Pipeline,
        *,
        labels: ArrayLike | None = None,
        ids: Ids = None,
        new: ArrayLike | None = None,
        axes: tuple[int, int] = (0, 1),
        ax: Axes | Sequence[Axes] | None = None,
    ) -> Self:
        """Draw the figure for a fitted estimator.

        Parameters
        ----------
        reliability : EmbeddingReliability, or a Pipeline that holds one
            Fitted, with or without a null.
        labels, ids, new, axes
            As for the class. ``reliability.transform(X_new)`` gives ``new``.
        ax : Axes or pair of Axes, optional
            As for :meth:`plot`.

        Returns
        -------
        ReliabilityDisplay
        """
        step = find_step(reliability, EmbeddingReliability, "reliability")
        check_pairing([step], ids, labels=labels)
        reliability = step.estimator
        return cls(
            reliability.embedding_,
            reliability.scores_,
            null_scores=getattr(reliability, "null_scores_", None),
            thresholds=getattr(reliability, "thresholds_", None),
            flags=getattr(reliability, "flags_", None),
            labels=labels,
            ids=row_ids(reliability) if ids is None else ids,
            new=new,
            axes=axes,
        ).plot(ax=ax)

    def plot(self, ax: Axes | Sequence[Axes] | None = None) -> Self:
        """Draw both panels.

        Parameters
        ----------
        ax : Axes or pair of Axes, optional
            Two Axes take the histogram and the map. One is divided in two. By default a new
            figure is made.

        Returns
        -------
        ReliabilityDisplay
        """
        view = MapView(self.embedding, self.new, self.axes)
        n_rows = len(view.points)
        scores = one_per_row(self.scores, n_rows, "scores", float)
        flags = None if self.flags is None else check_flags(self.flags, n_rows, "flags")
        known = KnownExamples(view, self.labels, self.ids)

        histogram, panel = make_panels(ax, 2, columns=2, size=(PAGE_WIDTH, 3.6))
        # Names need room, which a histogram can spare.
        widening = 1.25 if ax is None and known.has_names else 1
        if ax is None:
            cast("GridSpec", panel.get_gridspec()).set_width_ratios([2 - widening, widening])
        draw_histogram(histogram, scores, self.null_scores, self.thresholds, flags=flags)
        entries = (
            _draw_scores(panel, view, scores) if flags is None else _draw_flags(panel, view, flags)
        )
        if len(view.new):
            view.star_new_rows(panel, INK)
        entries += view.legend_entries(star=INK)
        known.mark(panel)
        view.frame(panel, known.room())
        style_axes(panel, *view.axis_labels)
        histogram.locator_params("x", steps=[1, 2, 5, 10])
        panel.locator_params(nbins=5, steps=[1, 2, 5, 10])

        self.axes_ = np.array([histogram, panel])
        self.figure_ = cast("Figure", panel.get_figure(root=True))
        # In a figure of our own the classes run along the foot, instead of flattening the panels.
        if ax is not None and (classes := known.legend_entries()):
            entries = side_by_side(entries, classes)
        if entries:
            legend_below(panel, entries, columns=2)
        if ax is None:
            histogram.set(box_aspect=MAP_SHAPE * widening / (2 - widening), anchor="N")
            # The histogram's legend has two lines, and a third for any broken rows.
            legends = max(legend_height(entries, 2), 0.3 if len(histogram.patches) < 3 else 0.5)
            self.figure_.set_figheight(
                (3.0 if flags is None else 3.25) + 2.0 * (widening - 1) + legends
            )
            legend_across(self.figure_, known.legend_entries())
        return self


def draw_histogram(
    ax: Axes,
    scores: np.ndarray,
    null_scores: ArrayLike | None = None,
    thresholds: tuple[float, float] | None = None,
    *,
    flags: np.ndarray | None = None,
    xlabel: str = "Reliability score",
) -> None:
    """Draw the scores and any null on common bins, each as a share of its own total."""
    null = np.ravel(np.asarray([] if null_scores is None else null_scores, dtype=float))

    edges = np.linspace(*score_limits(np.concatenate([scores, null])), 61)

    def shares(values: np.ndarray) -> np.ndarray:
        return np.histogram(np.minimum(values, 1), edges)[0] / len(values)

    entries: list[tuple[Artist, str]] = [
        (ax.stairs(shares(scores), edges, fill=True, color=SCORE_COLOR, alpha=0.85), "data")
    ]
    if len(null):
        outline = ax.stairs(shares(null), edges, fill=True, fc=(MUTED, 0.35), ec=INK, lw=0.6)
        entries.append((outline, "shuffled (null)"))
    if thresholds is not None:
        low, high = thresholds
        entries += [
            (ax.axvline(low, c=FLAG_COLORS["dubious"], ls=":", lw=1.4), f"dubious < {low:z.3f}"),
            (ax.axvline(high, c=INK, ls="--", lw=1), f"trustworthy > {high:z.3f}"),
        ]
        # Only a broken row is dubious with such a score, which the thresholds alone would deny.
        if flags is not None and (broken := (flags == "dubious") & (scores >= low)).any():
            heights = shares(scores[broken]) * broken.mean()
            bars = ax.stairs(heights, edges, fill=True, color=FLAG_COLORS["dubious"])
            entries.append((bars, f"dubious only as broken ({broken.sum():,})"))
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    style_axes(ax, xlabel, "Share of rows")
    if len(entries) > 1:
        legend_below(ax, entries, columns=2)


def _draw_flags(ax: Axes, view: MapView, flags: np.ndarray) -> list[tuple[Artist, str]]:
    for rows in view.in_turns(view.placed):
        for flag, shrink in [("trustworthy", 1), ("intermediate", np.pi / 4)]:
            style = {"color": FLAG_COLORS[flag], "marker": FLAG_MARKERS[flag]}
            view.scatter(ax, rows[flags[rows] == flag], s=shrink * view.marker_area(ax), **style)
    view.cross(ax, (flags == "dubious") & view.placed)
    return [
        (swatch(FLAG_MARKERS[flag], color), f"{flag} ({np.sum(flags == flag):,})")
        for flag, color in FLAG_COLORS.items()
    ]


def _draw_scores(ax: Axes, view: MapView, scores: np.ndarray) -> list[tuple[Artist, str]]:
    scale = ScalarMappable(Normalize(*score_limits(scores[view.placed])), SCORE_COLORMAP)
    worst_last = np.argsort(-scores, kind="stable")
    view.shade(ax, worst_last[view.placed[worst_last]], scores, scale)
    add_colorbar(ax, scale).set_label("Reliability score", fontsize="small")
    return []


def score_limits(scores: np.ndarray) -> tuple[float, float]:
    """Return the ends of a colour scale: 0 to 1, stretched down to any negative score."""
    return float(np.floor(np.nanmin(scores, initial=0) * 10) / 10), 1.0
