"""Suggestions, novelty and share intervals on labelled tables, as Markdown tables.

    python benchmarks/next_labels.py DATA_FOLDER [SECTION ...] [--cache FOLDER] [--figure FILE]

The folder is that of propagation_accuracy.py.
"""

import argparse
import time
import warnings
from functools import cache
from itertools import islice
from pathlib import Path

import graphlearning
import numpy as np
import pandas as pd
from audit_quality import print_table
from graphlearning import active_learning
from joblib import Memory
from matplotlib import pyplot as plt
from propagation_accuracy import draws, figures, fits, tables
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

from embedtrust import PriorWeightedLabelPropagation
from embedtrust.datasets import GRB_PRIORS, make_grb_like
from embedtrust.model_selection import leave_one_out, suggest_labels

N_DRAWS = 10
N_BATCHES = 4
RULES = {"Margin": "unc_sampling", "VOpt": "var_opt", "MC-VOpt": "model_change_var_opt"}


def errors(predicted, y, truth):
    return 100 * np.mean((predicted != truth)[y < 0])


def grown(model, y, truth, choose):
    """The model and its labels at the start, and after each batch of one label a class."""
    yield model, y
    for _ in range(N_BATCHES):
        rows, y = choose(model, y), y.copy()
        y[rows] = truth[rows]
        model = model.with_labels(y)
        yield model, y


def suggested(model, y):
    return suggest_labels(model, n=len(model.classes_))["row"].to_numpy()


def at_random(model, y):
    rng = np.random.default_rng(np.flatnonzero(y >= 0))
    return rng.choice(np.flatnonzero(y < 0), len(model.classes_), replace=False)


def peer_curves(name, X, truth):
    """GraphLearning's rules, refitted after every label, then scored with both its classifiers."""
    distances, indices = NearestNeighbors(n_neighbors=11).fit(X).kneighbors(X)
    graph = graphlearning.weightmatrix.knn(None, 10, knn_data=(indices, distances + 1e-9))
    values, vectors = graphlearning.graph(graph).eigen_decomp(normalization="normalized", k=50)
    field = {"C": np.diag(1 / (np.abs(values) + 1e-11)), "V": vectors}
    solver = "conjugate_gradient" if connected_components(graph)[0] == 1 else "gradient_descent"
    curves = {}
    for start, _ in islice(draws(name, truth, 1), N_DRAWS):
        for rule, acquisition in RULES.items():
            known, y = np.flatnonzero(start >= 0), start.copy()
            learner = active_learning.active_learner(
                graphlearning.ssl.laplace(graph),
                getattr(active_learning, acquisition),
                known,
                y[known],
                **({} if rule == "Margin" else field),
            )
            for batch in range(N_BATCHES + 1):
                for _ in known if batch else ():
                    row = learner.select_queries()
                    learner.update(row, truth[row])
                    y[row] = truth[row]
                poisson = graphlearning.ssl.poisson(graph, solver=solver)
                for kind, predicted in [
                    ("Laplace", learner.u.argmax(axis=1)),
                    ("Poisson", poisson.fit_predict(learner.labeled_ind, learner.labels)),
                ]:
                    found = errors(predicted, y, truth)
                    curves.setdefault((f"{rule}, {kind}", batch + 1), []).append(found)
    return pd.DataFrame(curves).mean()


@cache
def curves(folder):
    """Mean errors by table, and by method and labels a class."""
    lines = {}
    for name, (X, truth) in tables(folder).items():
        ours = {}
        for model, y, _ in islice(fits(name, X, truth, 1), N_DRAWS):
            for method, choose in [("Suggested", suggested), ("Random", at_random)]:
                for batch, (now, labels) in enumerate(grown(model, y, truth, choose)):
                    found = errors(now.transduction_, labels, truth)
                    ours.setdefault((method, batch + 1), []).append(found)
        lines[name] = pd.concat([pd.DataFrame(ours).mean(), peer_curves(name, X, truth)])
    return pd.DataFrame(lines).T


def learning(folder):
    table = curves(folder).xs(N_BATCHES + 1, axis=1, level=1).copy()
    table.loc["**Mean**"] = table.mean()
    yield "Errors in %", *table
    for name, line in table.iterrows():
        yield name, *(f"{error:.1f}" for error in line)


def draw_curves(folder, path):
    means = curves(folder).mean().unstack()
    best = means.drop(["Suggested", "Random"])[N_BATCHES + 1].idxmin()
    figure, ax = plt.subplots(figsize=(5.6, 3.5), layout="constrained")
    for method, label, style in [
        (best, f"GraphLearning's best ({best})", {"color": "#e69f00", "marker": "s"}),
        ("Random", "embedtrust, random labels", {"color": "#8a929c", "marker": "^"}),
        ("Suggested", "embedtrust, suggested labels", {"color": "#0072b2", "marker": "o"}),
    ]:
        ax.plot(means.loc[method], label=label, **style)
    ax.set(
        xlabel="Labels a class, on average",
        ylabel="Errors on unlabelled rows, %",
        xticks=means.columns,
    )
    ax.set_ylim(bottom=0)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    figure.savefig(path, dpi=130)


def missing_class(folder):
    """Each class of 2% or more in turn has no label, in the tables of three or more classes."""
    header = "Among 5 suggestions", "Among 5 random rows", "AUROC of novelty", "of low probability"
    yield "Labels of each other class", *header, "Named as a group", "A group when none is missing"
    for per_class in (1, 2, 5):
        lines = []
        for name, (X, truth) in tables(folder).items():
            shares = np.bincount(truth) / len(truth)
            large = np.flatnonzero(shares >= 0.02)
            runs = fits(name, X, truth, per_class) if len(shares) > 2 else ()
            for number, (whole, y, _) in enumerate(runs):
                left = truth == large[number % len(large)]
                model, free = whole.with_labels(np.where(left, -1, y)), left | (y < 0)
                doubt = 1 - model.label_distributions_.max(axis=1) * model.reached_
                groups = pd.crosstab(model.novel_groups_, left).drop(-1, errors="ignore")
                lines.append(
                    [
                        left[suggest_labels(model, n=5)["row"]].any(),
                        1 - (1 - left.mean()) ** 5,
                        roc_auc_score(left[free], model.novelty_[free]),
                        roc_auc_score(left[free], doubt[free]),
                        groups[True][groups[True] > groups[False]].sum() > left.sum() / 3,
                        len(whole.novel_groups()) > 0,
                    ]
                )
        formats = ".0%", ".0%", ".3f", ".3f", ".0%", ".0%"
        yield per_class, *map(format, np.mean(lines, axis=0), formats)


def false_groups(folder):
    """Each simulated class is one cluster, so any group is false if every class has labels."""
    yield "Simulated bursts", "Catalogues of 100 with a group"
    for n_rows in (300, 500, 1000, 2512):
        catalogues = (make_grb_like(n_rows, random_state=seed) for seed in range(100))
        models = (PriorWeightedLabelPropagation().fit(b.data, b.target) for b in catalogues)
        yield f"{n_rows:,}", sum(model.novel_groups_.max() >= 0 for model in models)


def intervals(model, truth):
    """Whether each class's interval covers its share, its high over its low, and its echo."""
    table, shares = model.summary().iloc[: truth.max() + 1], np.bincount(truth) / len(truth)
    covered = (table["share_low"] <= shares) & (shares <= table["share_high"])
    return np.column_stack(
        [covered, table["share_high"] / table["share_low"], table["echoes_prior"]]
    )


def shares(folder):
    header = "Covered", "in the worst table", "Median of high over low", "Echo their prior"
    yield "Labels a class", "Priors", *header
    for per_class, kind in [(1, "rough"), (2, "rough"), (5, "rough"), (5, "no"), (10, "rough")]:
        by_table = [
            np.vstack(
                [
                    intervals(model.with_priors(priors[kind]), truth)
                    for model, _, priors in fits(name, X, truth, per_class)
                ]
            )
            for name, (X, truth) in tables(folder).items()
        ]
        covered, _, echoes = np.array([found.mean(axis=0) for found in by_table]).T
        ratio = np.median(np.vstack(by_table)[:, 1])
        line = (
            f"{covered.mean():.0%}",
            f"{covered.min():.0%}",
            f"{ratio:.2f}",
            f"{echoes.mean():.0%}",
        )
        yield per_class, kind, *line


def gated(X, truth, rng):
    """3, 10 or 30 labels a class, from its top fifth on one of its three best markers."""
    y, X = np.full(len(truth), -1), scale(X)
    for code in range(truth.max() + 1):
        rows = np.flatnonzero(truth == code)
        means = X[rows].mean(axis=0)
        marker, n = rng.choice(np.argsort(-np.abs(means))[:3]), rng.choice([3, 10, 30])
        top = rows[np.argsort(-X[rows, marker] * means[marker])[: max(3, len(rows) // 5)]]
        y[rng.choice(top, min(n, len(top)), replace=False)] = code
    return y


def biased(folder):
    lines = {}
    for name, (X, truth) in tables(folder).items():
        for number, (start, y, _) in enumerate(islice(fits(name, X, truth, 1), N_DRAWS // 2)):
            gates = gated(X, truth, np.random.default_rng(number))
            for kind, (model, labels) in {
                "Random": list(grown(start, y, truth, at_random))[-1],
                "Suggested": list(grown(start, y, truth, suggested))[-1],
                "Gated": (start.with_labels(gates), gates),
            }.items():
                held_out = leave_one_out(model)
                error, gap, sure, right = figures(model, labels, truth) / 100
                covered = intervals(model, truth)[:, 0].mean()
                line = (
                    1 - error,
                    held_out.accuracy,
                    held_out.expected_accuracy,
                    bool(held_out.caution),
                )
                lines.setdefault(kind, []).append([*line, covered, gap, sure, right])
    header = "Accuracy", "Held out", "Expected", "Cautioned", "Shares covered"
    yield "Labels", *header, "Calibration error", "Above 90% and right"
    for kind, found in lines.items():
        *plain, gap, sure, right = np.mean(found, axis=0)
        yield kind, *(f"{value:.0%}" for value in plain), f"{gap:.3f}", f"{right / sure:.0%}"


def cost(folder):
    def fastest(work, repeats):
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        return min(times)

    yield "Simulated bursts", "Fit, s", "Ten suggestions, in fits", "With no labels"
    for n_rows, repeats in [(2500, 9), (100_000, 2)]:
        bursts, model = make_grb_like(n_rows), PriorWeightedLabelPropagation(GRB_PRIORS)
        fit = fastest(lambda: model.fit(bursts.data, bursts.target), repeats)
        whole = fastest(lambda: suggest_labels(model, bursts.data, bursts.target), repeats)
        first = fastest(
            lambda: suggest_labels(PriorWeightedLabelPropagation(), bursts.data), repeats
        )
        yield f"{n_rows:,} x 30", f"{fit:.3g}", f"{whole / fit:.2f}", f"{first / fit:.2f}"


if __name__ == "__main__":
    sections = {
        f.__name__: f for f in (learning, missing_class, false_groups, shares, biased, cost)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sections", nargs="*", default=sections, help=", ".join(sections))
    parser.add_argument("--cache", help="a folder that keeps the peer's errors between runs")
    parser.add_argument("--figure", type=Path, help="where to draw errors against labels")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # of unreached rows
    peer_curves = Memory(options.cache, verbose=0).cache(peer_curves)
    for section in options.sections:
        print_table(sections[section](options.folder))
    if options.figure:
        draw_curves(options.folder, options.figure)
