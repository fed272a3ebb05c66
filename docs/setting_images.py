"""The pictures of the settings page. ``make_images.py`` saves them."""

import warnings
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.datasets import load_digits, load_wine, make_moons
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from embedtrust import EmbeddingReliability, PriorWeightedLabelPropagation
from embedtrust.exceptions import EmbedTrustWarning
from embedtrust.plot import draw_histogram, palette
from embedtrust.reducers import make_reducer

DIGITS, DIGIT = load_digits(return_X_y=True)


def audit(
    X: np.ndarray = DIGITS, *, embedding: Any = None, **settings: Any
) -> EmbeddingReliability:
    settings = {"reducer": "umap", "n_permutations": 2, "random_state": 0, **settings}
    return EmbeddingReliability(**settings).fit(X, embedding=embedding)


@cache
def default_audit() -> EmbeddingReliability:
    return audit()


def grid(titles: Any, n_rows: int = 1, height: float = 2.3) -> tuple[Figure, np.ndarray]:
    """Return a figure and its panels, one titled column for each value of a setting."""
    figure, panels = plt.subplots(
        n_rows, len(titles), figsize=(7.2, height * n_rows), layout="constrained", squeeze=False
    )
    for ax, title in zip(panels[0], titles, strict=True):
        ax.set_title(title, fontsize="medium")
    return figure, panels.T


def draw_map(ax: Axes, points: np.ndarray, caption: str, **style: Any) -> Any:
    dots = ax.scatter(*points.T, **{"s": 16 if len(points) < 500 else 4, "linewidths": 0, **style})
    ax.set(xticks=[], yticks=[])
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_xlabel(caption, fontsize="small")
    ax.spines[:].set(color=palette.MUTED, linewidth=0.5)
    return dots


def draw_truth(ax: Axes, fitted: EmbeddingReliability, truth: np.ndarray) -> None:
    caption = f"score {fitted.scores_.mean():.2f}, local {fitted.local_scores_.mean():.2f}"
    draw_map(ax, fitted.embedding_, caption, c=list(map(palette.class_color, truth)))


def draw_flags(ax: Axes, fitted: EmbeddingReliability) -> None:
    flags = fitted.flags_
    trustworthy, dubious = np.mean(flags == "trustworthy"), np.mean(flags == "dubious")
    caption = f"{trustworthy:.0%} trustworthy, {dubious:.1%} dubious"
    for flag, color in palette.FLAG_COLORS.items():
        style = {
            "color": color,
            "marker": palette.FLAG_MARKERS[flag],
            "s": 12 if flag == "dubious" and dubious < 0.05 else 3,
        }
        draw_map(ax, fitted.embedding_[flags == flag], caption, **style)


def draw_null(ax: Axes, fitted: EmbeddingReliability) -> None:
    draw_histogram(ax, fitted.scores_, fitted.null_scores_, fitted.thresholds_)
    ax.get_legend().remove()
    ax.set(ylabel="", yticks=[], xticks=[0, 0.5, 1])


def with_nulls(fits: Mapping[str, EmbeddingReliability]) -> Figure:
    figure, columns = grid(fits, 2, height=2)
    for (top, bottom), fitted in zip(columns, fits.values(), strict=True):
        draw_null(top, fitted)
        draw_flags(bottom, fitted)
    return figure


def with_truth(fits: Mapping[str, EmbeddingReliability], truth: np.ndarray) -> Figure:
    figure, columns = grid(fits)
    for (ax,), fitted in zip(columns, fits.values(), strict=True):
        draw_truth(ax, fitted, truth)
    return figure


def reducer_setting(reducer: str, name: str, values: list[float]) -> Figure:
    figure, columns = grid([f"{name}={value}" for value in values], 2, height=2.1)
    for (top, bottom), value in zip(columns, values, strict=True):
        fitted = audit(reducer=make_reducer(reducer, **{name: value}), n_permutations=1)
        draw_truth(top, fitted, DIGIT)
        draw_flags(bottom, fitted)
    return figure


def neighborhood() -> Figure:
    return with_nulls({f"neighborhood={size}": audit(neighborhood=size) for size in (30, 0.1, 0.5)})


def local_neighborhood() -> Figure:
    sizes, points = (10, 30, 300), default_audit().embedding_
    figure, columns = grid([f"local_neighborhood={size}" for size in sizes])
    for (ax,), size in zip(columns, sizes, strict=True):
        scores = audit(embedding=points, local_neighborhood=size, n_permutations=0).local_scores_
        style = {"c": scores, "cmap": palette.SCORE_COLORMAP, "vmin": 0, "vmax": 1}
        dots = draw_map(ax, points, f"mean {scores.mean():.2f}", **style)
    figure.colorbar(dots, ax=columns, label="Local score", extend="min")
    return figure


def permute() -> Figure:
    components = PCA(30, svd_solver="full").fit_transform(DIGITS)
    fits = {f'permute="{way}"': audit(components, permute=way) for way in ("columns", "rows")}
    chosen = audit(components)
    return with_nulls(fits | {f'"auto" chose "{chosen.permute_}"': chosen})


def quantiles() -> Figure:
    """With a small neighbourhood, where the scores overlap the null and the thresholds matter."""
    fits = {}
    for low, high in (0.25, 0.75), (0.05, 0.95), (0.005, 0.995):
        fits[f"quantiles {low} and {high}"] = audit(
            neighborhood=30, permute="columns", dubious_quantile=low, trustworthy_quantile=high
        )
    return with_nulls(fits)


def n_permutations() -> Figure:
    counts, X = (1, 2, 4, 8, 16, 32), scale(load_wine().data)
    figure, ((ax,),) = grid([""])
    for seed in range(10):
        fits = [
            audit(X, reducer="pca", n_permutations=count, random_state=seed) for count in counts
        ]
        lines = ax.plot(counts, [fitted.thresholds_ for fitted in fits], marker="o", ms=3, lw=0.6)
        for line, flag in zip(lines, ("dubious", "trustworthy"), strict=True):
            line.set(color=palette.FLAG_COLORS[flag], label=f"{flag} threshold")
    ax.set(xscale="log", xlabel="n_permutations", ylabel="Score")
    ax.set_xticks(counts, map(str, counts))
    ax.minorticks_off()
    figure.legend(handles=lines[::-1], loc="outside right center", frameon=False)
    return figure


def n_repeats() -> Figure:
    fitted = audit(n_repeats=5)
    figure, ((left,), (right,)) = grid(["flags_", "flag_stability_, with n_repeats=5"], height=2.8)
    draw_flags(left, fitted)
    order = np.argsort(-fitted.flag_stability_)
    caption = f"{np.mean(fitted.flag_stability_ < 1):.0%} of rows change flag at least once"
    style = {"c": fitted.flag_stability_[order], "cmap": palette.SCORE_COLORMAP, "vmin": 0}
    figure.colorbar(draw_map(right, fitted.embedding_[order], caption, **style), ax=right)
    return figure


def check_islands() -> Figure:
    fits = {
        "check_islands=False": audit(check_islands=False),
        "check_islands=True": default_audit(),
    }
    figure, columns = grid(fits, height=2.8)
    for (ax,), fitted in zip(columns, fits.values(), strict=True):
        draw_flags(ax, fitted)
    return figure


def metric() -> Figure:
    """Five kinds of spectrum, each seen at any brightness."""
    rng = np.random.default_rng(0)
    kind = rng.integers(5, size=1000)
    shapes = 1 + 0.15 * rng.normal(size=(5, 20))[kind] + 0.1 * rng.normal(size=(1000, 20))
    X = shapes * 1000 ** rng.random((1000, 1))
    names = ("euclidean", "cosine")
    return with_truth({f'metric="{m}"': audit(X, metric=m, n_permutations=0) for m in names}, kind)


def scaling() -> Figure:
    X, grape = load_wine(return_X_y=True)
    tables = {"as measured": X, "standardised": scale(X)}
    return with_truth({name: audit(t, n_permutations=0) for name, t in tables.items()}, grape)


def classifier_setting(settings: Mapping[str, dict[str, Any]], noise: float) -> Figure:
    """Two moons that hold 75% and 25% of the rows, with three labels each."""
    X, truth = make_moons((750, 250), noise=noise, random_state=0)
    known = np.concatenate([np.flatnonzero(truth == moon)[:3] for moon in (0, 1)])
    y = np.full(len(X), -1)
    y[known] = truth[known]
    figure, columns = grid(settings, height=1.9)
    for (ax,), setting in zip(columns, settings.values(), strict=True):
        # The warning is of unreached rows, which the picture is there to show.
        with warnings.catch_warnings(action="ignore", category=EmbedTrustWarning):
            model = PriorWeightedLabelPropagation(random_state=0, **setting).fit(X, y)
        style = {"c": model.label_distributions_[:, 1], "cmap": palette.PROBABILITY_COLORMAP}
        caption = f"{np.mean(model.transduction_ == truth):.0%} right"
        dots = draw_map(ax, X, caption, vmin=0, vmax=1, **style)
        ax.scatter(*X[~model.reached_].T, s=6, linewidths=0, color=palette.UNREACHED_COLOR)
        for moon, marker in enumerate("oD"):
            ax.scatter(*X[y == moon].T, s=22, marker=marker, color="white", edgecolors=palette.INK)
    figure.colorbar(dots, ax=columns, label="P(lower moon)")
    return figure


PICTURES: dict[str, Callable[[], Figure]] = {
    "neighborhood": neighborhood,
    "local-neighborhood": local_neighborhood,
    "permute": permute,
    "quantiles": quantiles,
    "n-permutations": n_permutations,
    "n-repeats": n_repeats,
    "check-islands": check_islands,
    "metric": metric,
    "scaling": scaling,
    "umap-n-neighbors": partial(reducer_setting, "umap", "n_neighbors", [3, 15, 100]),
    "umap-min-dist": partial(reducer_setting, "umap", "min_dist", [0.0, 0.1, 0.8]),
    "tsne-perplexity": partial(reducer_setting, "tsne", "perplexity", [3, 30, 150]),
    "pacmap-fp-ratio": partial(reducer_setting, "pacmap", "FP_ratio", [0.5, 2, 8]),
    "classifier-n-neighbors": partial(
        classifier_setting, {f"n_neighbors={k}": {"n_neighbors": k} for k in (3, 10, 150)}, 0.08
    ),
    "priors": partial(
        classifier_setting,
        {f"priors={p}": {"priors": p} for p in ([25, 75], None, [75, 25])},
        0.2,
    ),
}
