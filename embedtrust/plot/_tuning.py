"""Score against setting, beside what each setting keeps close up."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from embedtrust.model_selection import candidate_names, setting_name
from embedtrust.plot._layout import (
    LITERAL,
    PAGE_WIDTH,
    legend_below,
    make_panels,
    style_axes,
    swatch,
    wrap,
)
from embedtrust.plot.palette import (
    FLAG_COLORS,
    INK,
    LOCAL_SCORE_COLOR,
    MUTED,
    SCORE_COLOR,
    VERDICT_COLORS,
)

_SERIES = {
    "mean_score": ("mean score", SCORE_COLOR, "o"),
    "neighbor_recall": ("neighbour recall", VERDICT_COLORS["separate"], "D"),
    "mean_local_score": ("mean local score", LOCAL_SCORE_COLOR, "s"),
}
_BEST: dict[str, Any] = {"s": 130, "facecolors": "none", "edgecolors": INK, "zorder": 3}
_MARKS: dict[str, tuple[str, dict[str, Any]]] = {
    "tied_with_best": ("tied with it", {"marker": "o", "ms": 9, "mec": MUTED, "mfc": "none"}),
    "ruled_out": (
        "ruled out: poor recall",
        {"marker": "x", "ms": 9, "mec": FLAG_COLORS["dubious"], "mew": 1.2},
    ),
}
_NAME_WIDTH = 36

Entries = list[tuple[Artist, str]]


class TuningDisplay:
    """Each candidate's mean score, and beside it what that costs close up.

    Use :meth:`from_estimator` to draw it from the result of
    :func:`~embedtrust.model_selection.tune`. A search over one number is drawn as curves;
    any other, as one line for each candidate. Bars reach one standard error each way. The best
    candidate has a black ring, those tied with it grey ones, and those ruled out a cross.

    Parameters
    ----------
    cv_results : DataFrame
        One row for each candidate, with the columns ``params``, ``mean_score``,
        ``mean_local_score`` and ``baseline``, which is True for an existing map. The other columns
        of ``cv_results_`` are drawn if they are there; ``neighbor_recall`` gives the second panel.

    Attributes
    ----------
    figure_ : matplotlib.figure.Figure
        The figure, after :meth:`plot`.
    axes_ : list of matplotlib.axes.Axes
        Its panels.
    ax_ : matplotlib.axes.Axes
        That of the mean score.
    """

    def __init__(self, cv_results: pd.DataFrame) -> None:
        self.cv_results = cv_results

    @classmethod
    def from_estimator(cls, tune_result: Any, ax: Axes | Sequence[Axes] | None = None) -> Self:
        """Draw the figure for a finished search.

        Parameters
        ----------
        tune_result : object
            What :func:`~embedtrust.model_selection.tune` returned.
        ax : Axes or a pair of them, optional
            Where to draw; one is divided. By default a new figure is made.

        Returns
        -------
        TuningDisplay
        """
        if not hasattr(tune_result, "cv_results_"):
            raise TypeError(f"Expected the result of tune; got {type(tune_result).__name__}.")
        return cls(tune_result.cv_results_).plot(ax=ax)

    def plot(self, ax: Axes | Sequence[Axes] | None = None) -> Self:
        """Draw the scores.

        Parameters
        ----------
        ax : Axes or a pair of them, optional
            Where to draw; one is divided. By default a new figure is made.

        Returns
        -------
        TuningDisplay
        """
        results = pd.DataFrame(self.cv_results).reset_index(drop=True)
        needed = "params", "mean_score", "mean_local_score", "baseline"
        if missing := [name for name in needed if name not in results]:
            raise ValueError(f"cv_results must be the table that tune makes; it lacks {missing}.")
        setting = _only_varying_number(list(results.loc[~results["baseline"], "params"]))
        panels = {"Reliability score": ["mean_score", "mean_local_score"]}
        if "neighbor_recall" in results:
            panels = {
                "Overall layout": ["mean_score"],
                "Close up": ["neighbor_recall", "mean_local_score"],
            }

        size = tuning_figure_size(results)
        self.axes_ = make_panels(ax, len(panels), columns=len(panels), size=size)
        self.ax_ = self.axes_[0]
        for panel, (title, columns) in zip(self.axes_, panels.items(), strict=True):
            if setting is None:
                entries = _draw_candidates(panel, results, columns, names=panel is self.ax_)
                style_axes(panel, title, "")
            else:
                entries = _draw_curves(panel, results, columns, setting)
                style_axes(panel, setting_name(setting), title)
            if "neighbor_recall" in columns:  # it is judged by ratios, which need a zero
                low = min(0, results["mean_local_score"].min() - 0.03)
                (panel.set_xlim if setting is None else panel.set_ylim)(low, None)
            legend_below(panel, entries, columns=2 if setting or len(panels) == 1 else 1)
        self.figure_ = self.ax_.get_figure(root=True)
        return self


def tuning_figure_size(results: pd.DataFrame) -> tuple[float, float]:
    """Return a size in inches with room for every candidate's name."""
    if _only_varying_number(list(results.loc[~results["baseline"], "params"])):
        return PAGE_WIDTH, 3.4
    lines = max(wrap(name, _NAME_WIDTH).count("\n") + 1 for name in candidate_names(results))
    return PAGE_WIDTH, 1.7 + (0.1 + 0.14 * lines) * len(results)


def _only_varying_number(grid: list[dict[str, Any]]) -> str | None:
    """Return the one setting that tells the candidates apart, if it is always a number."""
    names = {name for params in grid for name in params}
    varying = [name for name in names if len({repr(params.get(name)) for params in grid}) > 1]
    if len(varying) != 1:
        return None
    values = [params.get(varying[0]) for params in grid]
    numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
    return varying[0] if numeric else None


def _draw_verdicts(
    ax: Axes, results: pd.DataFrame, column: str, places: pd.Series, *, upright: bool
) -> Entries:
    """Draw the errors, and mark the best, the tied and the ruled-out, of the rows in `places`."""

    def xy(place: Any, value: Any) -> tuple[Any, Any]:
        return (place, value) if upright else (value, place)

    rows = results.loc[places.index]
    # An existing map that is far worse close up is not a candidate to rule out.
    ruled_out = rows.get("ruled_out", False) & ~rows["baseline"]
    best = rows.loc[~ruled_out & ~rows["baseline"], "mean_score"].sort_index().idxmax()
    ax.scatter(*xy(places[best], rows.loc[best, column]), **_BEST)
    entries: Entries = [(swatch("o", "none", edge=INK, size=9), "best candidate")]
    tied = rows.get("tied_with_best", False) & pd.Series(rows.index != best, rows.index)
    for chosen, (label, style) in zip((tied, ruled_out), _MARKS.values(), strict=True):
        if chosen.any():
            (marks,) = ax.plot(*xy(places[chosen], rows.loc[chosen, column]), ls="none", **style)
            entries.append((marks, label))
    if column != "mean_score":
        return []  # the first panel's legend has them
    if "score_error" in rows:
        # One line, broken by NaN between the bars.
        ends = np.outer(rows["score_error"], [-1, 1, np.nan]) + rows[[column]].to_numpy()
        ax.plot(*xy(np.repeat(places.to_numpy(), 3), ends.ravel()), c=SCORE_COLOR, lw=1)
    return entries


def _draw_curves(ax: Axes, results: pd.DataFrame, columns: list[str], setting: str) -> Entries:
    values = results.loc[~results["baseline"], "params"].map(lambda params: params[setting])
    values = values.astype(float).sort_values()
    entries: Entries = []
    for column in columns:
        label, color, marker = _SERIES[column]
        (curve,) = ax.plot(
            values, results.loc[values.index, column], c=color, marker=marker, ms=4.5
        )
        entries.append((curve, label))
        for score in results.loc[results["baseline"], column]:
            line = ax.axhline(score, c=color, lw=1, ls="--" if column == columns[0] else ":")
            entries.append((line, "existing map"))
    entries += _draw_verdicts(ax, results, columns[0], values, upright=True)
    if "score_error" in results and columns[0] == "mean_score":
        for score, error in results.loc[results["baseline"], ["mean_score", "score_error"]].values:
            ax.axhspan(score - error, score + error, color=SCORE_COLOR, alpha=0.1, lw=0)
    if 0 < 10 * values.min() <= values.max():
        ax.set_xscale("log")
        ax.minorticks_off()
    # Tick the values tried, but for any so close to the last that their labels would collide.
    positions = ax.xaxis.get_transform().transform(values.to_numpy())
    ticks = [0]
    for index, position in enumerate(positions):
        if position - positions[ticks[-1]] > np.ptp(positions) / 12:
            ticks.append(index)
    ax.set_xticks(values.iloc[ticks], [f"{value:g}" for value in values.iloc[ticks]])
    ax.margins(x=0.07, y=0.1)
    return entries


def _draw_candidates(
    ax: Axes, results: pd.DataFrame, columns: list[str], *, names: bool
) -> Entries:
    entries: Entries = []
    for column in columns:
        label, color, marker = _SERIES[column]
        (dots,) = ax.plot(results[column], results.index, ls="none", c=color, marker=marker, ms=4.5)
        entries.append((dots, label))
    entries += _draw_verdicts(ax, results, columns[0], results.index.to_series(), upright=False)
    for row in results.index[results["baseline"]]:
        ax.axhspan(row - 0.5, row + 0.5, color="0.95", lw=0, zorder=0)
    labels = [wrap(name, _NAME_WIDTH) * names for name in candidate_names(results)]
    ax.set_yticks(results.index, labels, **LITERAL)
    ax.set_ylim(len(results) - 0.4, -0.6)
    ax.margins(x=0.1)
    ax.locator_params("x", nbins=5)
    ax.grid(axis="y", color="0.9", lw=0.6)
    ax.set_axisbelow(True)
    return entries
