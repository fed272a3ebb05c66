"""How right the audit is, as Markdown tables.

    python benchmarks/audit_quality.py DATA_FOLDER [SECTION ...]

The folder holds pbmc3k.csv, satellite.csv, shuttle.csv and gbm/features.csv.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, make_blobs
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import scale

from embedtrust import EmbeddingReliability, reliability_scores
from embedtrust.datasets import make_grb_like
from embedtrust.model_selection import tune
from embedtrust.reliability._flags import flag, scatter_of, shuffles_needed, thresholds


def load(name, folder):
    if name == "digits":
        return load_digits().data
    table = pd.read_csv(folder / ("gbm/features.csv" if name == "bursts" else f"{name}.csv"))
    return table.drop(columns="label", errors="ignore").select_dtypes("number").to_numpy(float)


def audit(reducer="umap", **settings):
    # The published flags; islands.py measures what broken rows add.
    defaults = {"check_islands": False, "n_jobs": -1, "random_state": 0}
    return EmbeddingReliability(reducer, **defaults | settings)


def tails(flags):
    return f"{np.mean(flags == 'trustworthy'):.1%} / {np.mean(flags == 'dubious'):.1%}"


def noise(folder):
    yield "Pure noise, 1,500 x 20", "Trustworthy / dubious"
    X = np.random.default_rng(0).normal(size=(1500, 20))
    for reducer in ("umap", "tsne", "pacmap"):
        yield reducer, tails(audit(reducer, n_permutations=5).fit(X).flags_)


def shuffles(folder):
    yield "Input", "Shuffle chosen", "Trustworthy / dubious", "Same flag as shuffling before PCA"
    for name, k in [("digits", 20), ("satellite", 10)]:
        X = load(name, folder)
        raw = audit().fit(X)
        yield name, raw.permute_, tails(raw.flags_), ""
        alone = audit().fit(PCA(k, svd_solver="full").fit_transform(X))
        before = audit(preprocessor=PCA(k)).fit(X, embedding=alone.embedding_)
        same = np.mean(alone.flags_ == before.flags_)
        yield f"{name}, {k} components", alone.permute_, tails(alone.flags_), f"{same:.1%}"


def stopping(folder):
    yield "Input", 'Shuffles under "auto"', "Same flag as with 100"
    for name in ("digits", "pbmc3k", "bursts"):
        auto, full = (audit(n_permutations=n).fit(load(name, folder)) for n in ("auto", 100))
        yield name, auto.n_permutations_, f"{np.mean(auto.flags_ == full.flags_):.1%}"


def large_tables(folder):
    """Tables just large enough to stop early: real, and simulated to be awkward."""
    rng, n_rows = np.random.default_rng(0), 21_000
    latent, shuttle = rng.normal(size=(n_rows, 2)), load("shuttle", folder)
    noisy = latent[:, :1] + np.random.default_rng(1).normal(0, 0.1, (n_rows, 4))
    yield "shuttle", shuttle[rng.permutation(len(shuttle))[:n_rows]]
    yield "simulated bursts", make_grb_like(n_rows).data.to_numpy()
    yield "simulated counts", rng.poisson(np.exp(latent @ rng.normal(0, 0.5, (2, 8)))) * 1.0
    yield "2 measurements and 2 rare marks", scale(np.hstack([noisy[:, :2], noisy[:, 2:] > 1.5]))
    yield "2 round clusters in 3 dimensions", make_blobs(n_rows, 3, centers=2, random_state=0)[0]
    yield "5 round clusters in 20", make_blobs(n_rows, 20, centers=5, random_state=0)[0]


def few_shuffles(folder):
    yield (
        "21,000 rows of",
        "Reducer",
        "Scatter",
        "Clear of both thresholds",
        "Fewest flags as from all 8",
    )
    for (name, X), reducer in product(large_tables(folder), ("umap", "pacmap")):
        fitted = audit(reducer, n_permutations=8).fit(X)
        each = fitted.null_scores_.reshape(8, 1, -1)
        limits = np.array([thresholds(one, 0.05, 0.95) for one in each])
        scatter = scatter_of(each[:, 0])
        stops = np.array([shuffles_needed(fitted.scores_, one, 0.05, 0.95) == 1 for one in each])
        same = [np.mean(flag(fitted.scores_, pair) == fitted.flags_) for pair in limits[stops]]
        yield name, reducer, f"{scatter:.1%}", stops.sum(), f"{min(same):.1%}" if same else ""


def new_rows(folder):
    yield "Input", "Reducer", "Fitted rows, trustworthy / dubious", "Held-out rows"
    for name in ("digits", "pbmc3k", "bursts"):
        X = load(name, folder)
        for reducer in ("umap", "pacmap", "pca"):
            fitted, held_out = [], []
            for train, test in KFold(3, shuffle=True, random_state=0).split(X):
                fold = audit(reducer, n_permutations=3).fit(X[train])
                fitted.append(fold.flags_)
                held_out.append(fold.predict(X[test]))
            yield name, reducer, tails(np.concatenate(fitted)), tails(np.concatenate(held_out))


def sampling(folder):
    yield "Reference rows, of 30,000", "RMS error", "Largest error"
    X = make_grb_like(30_000).data.to_numpy()
    Y = audit(n_permutations=0).fit_transform(X)
    exact = reliability_scores(X, Y, max_reference=None)
    for size in (2000, 5000, 10_000):
        errors = reliability_scores(X, Y, max_reference=size, random_state=0) - exact
        yield f"{size:,}", f"{np.sqrt(np.mean(errors**2)):.3f}", f"{np.abs(errors).max():.3f}"


def tuning(folder):
    yield "Input", "Setting", "GridSearchCV, 3 folds", "`tune` mean score", "Mean local score"
    for name in ("pbmc3k", "digits"):
        X = load(name, folder)
        for reducer, setting, values in [
            ("umap", "n_neighbors", [2, 15, 50]),
            ("tsne", "perplexity", [1, 30]),
        ]:
            grid, estimator = {f"reducer__{setting}": values}, audit(reducer, n_permutations=0)
            search = GridSearchCV(estimator, grid, cv=3, refit=False, n_jobs=-1).fit(X)
            table = tune(estimator, X, grid).cv_results_
            columns = (
                search.cv_results_["mean_test_score"],
                table.mean_score,
                table.mean_local_score,
            )
            for value, *scores in zip(values, *columns, strict=True):
                yield name, f"{reducer} `{setting}={value}`", *(f"{s:.3f}" for s in scores)


def print_table(rows):
    for number, row in enumerate(rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
        if number == 0:
            print("|" + "---|" * len(row))
    print()


if __name__ == "__main__":
    tables = noise, shuffles, stopping, few_shuffles, new_rows, sampling, tuning
    sections = {f.__name__: f for f in tables}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sections", nargs="*", default=sections, help=", ".join(sections))
    options = parser.parse_args()
    for section in options.sections:
        print_table(sections[section](options.folder))
