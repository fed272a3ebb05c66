"""The map's islands, outlined by verdict, with a bridge over each false gap."""

import textwrap
from typing import Self, cast

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from embedtrust._pipelines import find_step
from embedtrust.plot._checks import one_per_row
from embedtrust.plot._layout import LITERAL, legend_below, make_panels, style_axes, swatch
from embedtrust.plot._maps import MapView
from embedtrust.plot._outlines import island_middles, island_outlines
from embedtrust.plot.palette import FLAG_COLORS, INK, VERDICT_COLORS, VERDICT_DASHES
from embedtrust.reliability import EmbeddingReliability

MAX_NUMBERED_ISLANDS = 20  # the largest; more numbers would hide the map
_ROW_COLOR = "#a9b4c0"


class IslandDisplay:
    """The map with each island outlined by its verdict, and a bridge over each false gap.

    Use :meth:`from_estimator` to draw it from a fitted
    :class:`~embedtrust.EmbeddingReliability`.

    Parameters
    ----------
    embedding : array-like of shape (n_rows, n_dimensions)
        The map.
    islands : array-like of shape (n_rows,)
        Each row's island, or -1.
    verdicts : array-like of shape (n_islands,)
        ``"separate"``, ``"joined"`` or ``"undecided"`` for each island.
    gaps : DataFrame, optional
        As ``gaps_``. Joined gaps are bridged, and undecided ones get a faint dotted line.
    broken : array-like of bool of shape (n_rows,), optional
        Rows to cross out.
    title : str, optional
    new : array-like of shape (n_new, n_dimensions), optional
        The coordinates of new rows, drawn as stars.
    axes : (int, int), default=(0, 1)
        The dimensions of the map to draw, across and up.

    Attributes
    ----------
    figure_ : matplotlib.figure.Figure
        The figure, after :meth:`plot`.
    ax_ : matplotlib.axes.Axes
    outlines_, bridges_ : dict of LineCollection
        By verdict.
    """

    def __init__(
        self,
        embedding: ArrayLike,
        islands: ArrayLike,
        verdicts: ArrayLike,
        *,
        gaps: pd.DataFrame | None = None,
        broken: ArrayLike | None = None,
        title: str | None = None,
        new: ArrayLike | None = None,
        axes: tuple[int, int] = (0, 1),
    ) -> None:
        self.embedding = embedding
        self.islands = islands
        self.verdicts = verdicts
        self.gaps = gaps
        self.broken = broken
        self.title = title
        self.new = new
        self.axes = axes

    @classmethod
    def from_estimator(
        cls,
        reliability: EmbeddingReliability | Pipeline,
        *,
        new: ArrayLike | None = None,
        axes: tuple[int, int] = (0, 1),
        ax: Axes | None = None,
    ) -> Self:
        """Draw the figure for an estimator or Pipeline fitted with ``check_islands=True``.

        ``new`` and ``axes`` are as for the class, and ``ax`` as for :meth:`plot`.
        """
        reliability = find_step(reliability, EmbeddingReliability, "reliability").estimator
        return cls(
            reliability.embedding_,
            reliability.islands_,
            reliability.island_summary()["verdict"],
            gaps=reliability.gaps_,
            broken=reliability.broken_,
            title=reliability.describe_islands(),
            new=new,
            axes=axes,
        ).plot(ax=ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the map in ``ax``, or by default in a new figure."""
        view = MapView(self.embedding, self.new, self.axes)
        islands = one_per_row(self.islands, len(view.points), "islands", int)
        verdicts = np.asarray(self.verdicts, str)
        if verdicts.shape != (islands.max() + 1,) or set(verdicts) - set(VERDICT_COLORS):
            raise ValueError(
                f"verdicts must hold one of {list(VERDICT_COLORS)} for each of the "
                f"{islands.max() + 1} islands."
            )
        (self.ax_,) = make_panels(ax, 1, columns=1, size=(5.4, 5.6))
        view.scatter(self.ax_, view.placed, color=_ROW_COLOR, s=view.marker_area(self.ax_) / 2)
        entries = self._outline(view, islands, verdicts) + self._bridge(view)
        if self.broken is not None:
            broken = one_per_row(self.broken, len(islands), "broken", bool)
            view.cross(self.ax_, broken & view.placed)
            entries.append((swatch("X", FLAG_COLORS["dubious"]), f"broken ({broken.sum():,})"))
        if len(view.new):
            view.star_new_rows(self.ax_, INK)
        view.frame(self.ax_)
        style_axes(self.ax_, *view.axis_labels)
        if self.title:
            clauses = self.title.replace("; ", ";\n").split("\n")
            title = "\n".join(textwrap.fill(clause, 60) for clause in clauses)
            self.ax_.set_title(title, fontsize="medium", **LITERAL)
        legend_below(self.ax_, entries + view.legend_entries(star=INK), columns=2)
        self.figure_ = cast("Figure", self.ax_.get_figure(root=True))
        return self

    def _outline(
        self, view: MapView, islands: np.ndarray, verdicts: np.ndarray
    ) -> list[tuple[Artist, str]]:
        outlines = island_outlines(view.points, islands)
        self.outlines_: dict[str, LineCollection] = {}
        entries = []
        for verdict in VERDICT_COLORS:
            if len(chosen := np.flatnonzero(verdicts == verdict)):
                loops = [loop for island in chosen for loop in outlines[island]]
                self.outlines_[verdict], symbol = self._lines(loops, verdict, 1.0, dashed=True)
                entries.append((symbol, f"{verdict} islands ({len(chosen):,})"))
        halo = [withStroke(linewidth=2, foreground="white")]
        for island, row in enumerate(island_middles(view.points, islands)[:MAX_NUMBERED_ISLANDS]):
            # Beside its middle, so that the number of a small island does not hide it.
            self.ax_.annotate(
                str(island),
                view.points[row],
                xytext=(5, 5),
                textcoords="offset points",
                fontsize="small",
                color=INK,
                path_effects=halo,
            )
        return entries

    def _bridge(self, view: MapView) -> list[tuple[Artist, str]]:
        self.bridges_: dict[str, LineCollection] = {}
        entries: list[tuple[Artist, str]] = []
        if self.gaps is None:
            return entries
        for verdict, name, width in ("joined", "false", 1.8), ("undecided", "undecided", 0.6):
            rows = self.gaps.loc[self.gaps["verdict"] == verdict, ["first_row", "second_row"]]
            if len(rows):
                ends = list(view.points[rows.to_numpy()])
                self.bridges_[verdict], symbol = self._lines(ends, verdict, width, name != "false")
                entries.append((symbol, f"{name} gaps ({len(rows):,})"))
        return entries

    def _lines(
        self, paths: list[np.ndarray], verdict: str, width: float, dashed: bool
    ) -> tuple[LineCollection, Artist]:
        color, dashes = VERDICT_COLORS[verdict], VERDICT_DASHES[verdict]
        style = (0, dashes) if dashed and dashes else "-"
        lines = LineCollection(paths, colors=color, linewidths=width, linestyles=[style])
        self.ax_.add_collection(lines)
        return lines, Line2D([], [], color=color, lw=width, ls=style)
