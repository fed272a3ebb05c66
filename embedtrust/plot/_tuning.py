"""Score against setting."""

from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from embedtrust.plot._layout import LITERAL, legend_below, make_panels, style_axes, swatch, wrap
from embedtrust.plot.palette import INK, LOCAL_SCORE_COLOR, SCORE_COLOR

_SERIES = {
    "mean_score": ("mean score", SCORE_COLOR, "o"),
    "mean_local_score": ("mean local score", LOCAL_SCORE_COLOR, "s"),
}
_BEST: dict[str, Any] = {"s": 130, "facecolors": "none", "edgecolors": INK, "zorder": 3}


class TuningDisplay:
    """The mean score and mean local score of each candidate in a search.

    Use :meth:`from_estimator` to draw it from the result of
    :func:`~embedtrust.model_selection.tune`. A search over one number is drawn as curves;
    any other, as one line for each candidate. The best candidate is ringed.

    Parameters
    ----------
    cv_results : DataFrame
        One row for each candidate, with the columns ``params``, ``mean_score``,
        ``mean_local_score`` and ``baseline``, which is True for an existing map.

    Attributes
    ----------
    figure_ : matplotlib.figure.Figure
        The figure, after :meth:`plot`.
    ax_ : matplotlib.axes.Axes
        Its panel.
    """

    def __init__(self, cv_results: pd.DataFrame) -> None:
        self.cv_results = cv_results

    @classmethod
    def from_estimator(cls, tune_result: Any, ax: Axes | None = None) -> Self:
        """Draw the figure for a finished search.

        Parameters
        ----------
        tune_result : object
            What :func:`~embedtrust.model_selection.tune` returned.
        ax : Axes, optional
            Where to draw. By default a new figure is made.

        Returns
        -------
        TuningDisplay
        """
        if not hasattr(tune_result, "cv_results_"):
            raise TypeError(f"Expected the result of tune; got {type(tune_result).__name__}.")
        return cls(tune_result.cv_results_).plot(ax=ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the scores.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default a new figure is made.

        Returns
        -------
        TuningDisplay
        """
        results = pd.DataFrame(self.cv_results).reset_index(drop=True)
        if missing := [name for name in ("params", *_SERIES, "baseline") if name not in results]:
            raise ValueError(f"cv_results must be the table that tune makes; it lacks {missing}.")
        candidates = results[~results["baseline"]]
        best = candidates["mean_score"].idxmax()
        setting = _only_varying_number(list(candidates["params"]))

        (self.ax_,) = make_panels(ax, 1, columns=1, size=tuning_figure_size(results))
        if setting is None:
            entries = _draw_candidates(self.ax_, results, best)
        else:
            entries = _draw_curves(self.ax_, results, best, setting)
        entries.append((swatch("o", "none", edge=INK, size=9), "best candidate"))
        legend_below(self.ax_, entries, columns=3)
        self.figure_ = self.ax_.get_figure(root=True)
        return self


def tuning_figure_size(results: pd.DataFrame) -> tuple[float, float]:
    """Return a size in inches with room for every candidate's name."""
    if _only_varying_number(list(results.loc[~results["baseline"], "params"])):
        return 5.6, 3.5
    lines = max(wrap(name, 45).count("\n") + 1 for name in candidate_names(results))
    return 6.4, 1.2 + (0.1 + 0.14 * lines) * len(results)


def candidate_names(results: pd.DataFrame) -> list[str]:
    """Name each row of a search by its settings."""
    return [
        "existing map"
        if baseline
        else ", ".join(f"{_short(name)}={value}" for name, value in params.items()) or "as given"
        for params, baseline in zip(results["params"], results["baseline"], strict=True)
    ]


def _short(setting: str) -> str:
    return setting.removeprefix("reducer__")


def _only_varying_number(grid: list[dict[str, Any]]) -> str | None:
    """Return the one setting that tells the candidates apart, if it is always a number."""
    names = {name for params in grid for name in params}
    varying = [name for name in names if len({repr(params.get(name)) for params in grid}) > 1]
    if len(varying) != 1:
        return None
    values = [params.get(varying[0]) for params in grid]
    numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
    return varying[0] if numeric else None


def _draw_curves(
    ax: Axes, results: pd.DataFrame, best: int, setting: str
) -> list[tuple[Artist, str]]:
    values = results.loc[~results["baseline"], "params"].map(lambda params: params[setting])
    values = values.astype(float).sort_values()
    entries: list[tuple[Artist, str]] = []
    for column, (label, color, marker) in _SERIES.items():
        (curve,) = ax.plot(
            values, results.loc[values.index, column], c=color, marker=marker, ms=4.5
        )
        entries.append((curve, label))
        for score in results.loc[results["baseline"], column]:
            line = ax.axhline(score, c=color, lw=1, ls="--" if column == "mean_score" else ":")
            entries.append((line, f"existing map, {label}"))
    ax.scatter(values[best], results.loc[best, "mean_score"], **_BEST)
    if 0 < 10 * values.min() <= values.max():
        ax.set_xscale("log")
        ax.minorticks_off()
    # Tick the values tried, but for any so close to the last that their labels would collide.
    positions = ax.xaxis.get_transform().transform(values.to_numpy())
    ticks = [0]
    for index, position in enumerate(positions):
        if position - positions[ticks[-1]] > np.ptp(positions) / 16:
            ticks.append(index)
    ax.set_xticks(values.iloc[ticks], [f"{value:g}" for value in values.iloc[ticks]])
    ax.margins(y=0.1)
    style_axes(ax, _short(setting), "Reliability score")
    return entries


def _draw_candidates(ax: Axes, results: pd.DataFrame, best: int) -> list[tuple[Artist, str]]:
    entries: list[tuple[Artist, str]] = []
    for column, (label, color, marker) in _SERIES.items():
        (dots,) = ax.plot(results[column], results.index, ls="none", c=color, marker=marker, ms=4.5)
        entries.append((dots, label))
    ax.scatter(results.loc[best, "mean_score"], best, **_BEST)
    ax.set_yticks(results.index, [wrap(name, 45) for name in candidate_names(results)], **LITERAL)
    ax.set_ylim(len(results) - 0.4, -0.6)
    ax.margins(x=0.08)
    ax.grid(axis="y", color="0.9", lw=0.6)
    ax.set_axisbelow(True)
    style_axes(ax, "Reliability score", "")
    return entries
