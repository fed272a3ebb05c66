"""Accuracy and calibration of the propagation beside its peers, as Markdown tables.

    python benchmarks/propagation_accuracy.py DATA_FOLDER [SECTION ...] [--cache FOLDER]

The folder holds labelled/NAME.npz, each with features `X` and labels `y`, and for the bursts
gbm/features.csv, gbm/catalogue.csv and gbm/known_progenitors.csv.
"""

import argparse
import warnings
import zlib
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from unittest.mock import patch

import graphlearning
import numpy as np
import pandas as pd
from audit_quality import print_table
from joblib import Memory
from scipy.sparse.csgraph import connected_components
from sklearn.datasets import make_blobs
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

from embedtrust import PriorWeightedLabelPropagation
from embedtrust.datasets import GRB_PRIORS
from embedtrust.model_selection import leave_one_out

TUNED_ON = {"frogs", "letter", "sortedpbmc"}
N_DRAWS = 20
MAX_ROWS = 3000
MIN_CLASS_SIZE = 14


def no_pair_apart(to_classes, codes):
    return np.ones(2 * to_classes.shape[1:], dtype=bool)


ABLATIONS = {
    "The whole method": {},
    "No linear discriminant": {"_borders.LINEAR_WEIGHT": 0},
    "No log of P": {"_borders.LOG_WEIGHT": 0},
    "No fading": {"_borders.FADING": 0},
    "No handicap": {"_inference.PULL": 1e-9},
    "No bar": {"_geometry._intermixed": no_pair_apart, "_borders._classes_between": lambda *_: []},
    "No averaging of places": {"_graph.SMOOTHING_STEPS": 0},
    "One round": {"_borders.N_ROUNDS": 1},
    "No agreement: 0.6 for all": {"_confidence._PSEUDO_LABELS": 1e9},
    "No cut: 0.03 for all": {"_confidence.CUT_POWER": 0, "_confidence.BASE": 0.2},
    "No weight for rarity": {"_confidence.SHARE_POWER": 0},
    "No remoteness": {"_confidence.REMOTENESS_POWER": 0},
}


@cache
def tables(folder):
    """The features and class codes of each table that no constant was fitted on."""
    found = {}
    for path in sorted((folder / "labelled").glob("*.npz")):
        if path.stem not in TUNED_ON:
            stored = np.load(path)
            rows = np.random.default_rng(0).permutation(len(stored["y"]))[:MAX_ROWS]
            codes = pd.factorize(stored["y"][rows])[0]
            kept = np.bincount(codes)[codes] >= MIN_CLASS_SIZE
            found[path.stem] = stored["X"][rows][kept].astype(float), pd.factorize(codes[kept])[0]
    return found


def draws(name, truth, per_class):
    """Partly labelled targets, each with true and rough priors, seeded apart for every table."""
    rng, shares = np.random.default_rng([zlib.crc32(name.encode()), per_class]), np.bincount(truth)
    for _ in range(N_DRAWS):
        y = np.full(len(truth), -1)
        for code in range(len(shares)):
            y[rng.choice(np.flatnonzero(truth == code), per_class, replace=False)] = code
        rough = shares * np.exp(rng.normal(scale=0.7, size=len(shares)))
        yield y, {"no": None, "rough": rough / rough.sum(), "true": shares / shares.sum()}


class QuickProjection:
    """GraphLearning gives up matching the priors after 10,000 steps. This gives up after 500."""

    def volume_label_projection(self):
        scores = self.prob - self.prob.min()
        self.weights = np.ones(scores.shape[1]) * self.weights
        for _ in range(500):
            won = np.bincount((scores * self.weights).argmax(axis=1), minlength=scores.shape[1])
            excess = won / len(scores) - self.class_priors
            self.weights -= 0.1 * excess
            self.weights /= self.weights[0]
            if np.abs(excess).max() <= 1e-3:
                break
        return self.predict()


class PoissonMBO(QuickProjection, graphlearning.ssl.poisson_mbo):
    pass


def peer_errors(name, X, truth):
    """Each draw's errors, on GraphLearning's own graph of ten neighbours."""
    distances, indices = NearestNeighbors(n_neighbors=11).fit(X).kneighbors(X)
    graph = graphlearning.weightmatrix.knn(None, 10, knn_data=(indices, distances + 1e-9))
    # Its default solver does not converge on a graph in several pieces.
    solver = "conjugate_gradient" if connected_components(graph)[0] == 1 else "gradient_descent"
    lines = []
    for y, priors in draws(name, truth, 2):
        known = np.flatnonzero(y >= 0)
        poisson = graphlearning.ssl.poisson(graph, class_priors=priors["true"], solver=solver)
        mbo = PoissonMBO(graph, priors["true"], solver=solver)
        found = {
            "Poisson, true": poisson.fit_predict(known, y[known]),
            "Poisson, no": poisson.predict(ignore_class_priors=True),
            "PoissonMBO, true": mbo.fit_predict(known, y[known]),
        }
        lines.append({key: 100 * np.mean((value != truth)[y < 0]) for key, value in found.items()})
    return pd.DataFrame(lines).mean()


def fits(name, X, truth, per_class, **settings):
    """A model fitted without priors for each draw, all on one graph."""
    model = None
    for y, priors in draws(name, truth, per_class):
        model = (
            model.with_labels(y) if model else PriorWeightedLabelPropagation(**settings).fit(X, y)
        )
        yield model, y, priors


def figures(model, y, truth):
    """Errors, the calibration error over ten bins, and the rows above 90%, in percent."""
    confidence, right = (
        model.label_distributions_.max(axis=1)[y < 0],
        (model.transduction_ == truth)[y < 0],
    )
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), right - confidence)
    sure = confidence > 0.9
    shares = [np.mean(~right), np.abs(gaps).sum() / len(right), sure.mean(), np.mean(sure & right)]
    return 100 * np.array(shares)


def with_rough_priors(folder, per_class):
    """The `figures` over all tables, with the last as a share of the rows above 90%."""
    error, gap, sure, right = np.mean(
        [
            figures(model.with_priors(priors["rough"]), y, truth)
            for name, (X, truth) in tables(folder).items()
            for model, y, priors in fits(name, X, truth, per_class)
        ],
        axis=0,
    )
    return f"{error:.1f}", f"{gap / 100:.3f}", f"{sure:.0f}%", f"{100 * right / sure:.1f}%"


def unlabelled_class(folder):
    """The share of a class's rows above 90% when it has no label, and the others have five."""
    shares = []
    for name, (X, truth) in tables(folder).items():
        for number, (model, y, priors) in enumerate(
            fits(name, X, truth, 5) if truth.max() > 1 else ()
        ):
            left = number % (truth.max() + 1)
            model = model.with_labels(np.where(y == left, -1, y)).with_priors(
                np.delete(priors["rough"], left)
            )
            shares.append(np.mean(model.label_distributions_[truth == left].max(axis=1) > 0.9))
    return f"{np.mean(shares):.0%}"


def accuracy(folder):
    lines = {}
    for name, (X, truth) in tables(folder).items():
        ours = {}
        for method, kinds, settings in [
            ("Ours", ("no", "rough", "true"), {}),
            ('`"match"`', ("true",), {"prior_mode": "match"}),
            ("Published", ("rough", "true"), {"calibrate": False}),
        ]:
            for model, y, priors in fits(name, X, truth, 2, **settings):
                for kind in kinds:
                    error = figures(model.with_priors(priors[kind]), y, truth)[0]
                    ours.setdefault(f"{method}, {kind}", []).append(error)
        lines[name] = pd.concat([pd.DataFrame(ours).mean(), peer_errors(name, X, truth)])
    table = pd.DataFrame(lines).T
    table.loc["**Mean**"] = table.mean()
    yield "Errors in %, by method and priors", *table
    for name, errors in table.iterrows():
        yield name, *(f"{error:.1f}" for error in errors)


def calibration(folder):
    yield "Labels a class", "Errors, %", "Calibration error", "Rows above 90%", "of which right"
    for per_class in (1, 2, 5, 10):
        yield per_class, *with_rough_priors(folder, per_class)


def ablation(folder):
    header = "Errors, %", "Calibration error", "Above 90%", "of which right"
    yield "Part left out", *header, "Unlabelled class above 90%", "Bursts called LM; under 2 s"
    for name, changes in ABLATIONS.items():
        with ExitStack() as stack:
            for target, value in changes.items():
                stack.enter_context(patch(f"embedtrust.propagation.{target}", value))
            X, y, short = bursts(folder)["The tutorial's"]
            long_merger = PriorWeightedLabelPropagation(GRB_PRIORS).fit(X, y).transduction_ == "LM"
            counts = f"{long_merger.sum()}; {long_merger[short].sum()}"
            yield name, *with_rough_priors(folder, 2), unlabelled_class(folder), counts


def overlap(folder):
    yield "Gap, in standard deviations", "Labels a class", "Accuracy", "Mean confidence"
    for gap in (0, 1.5, 3):
        X, truth = make_blobs(1000, centers=[[0, 0], [gap, 0]], random_state=0)
        for per_class in (2, 10):
            found = [
                (
                    np.mean((model.transduction_ == truth)[y < 0]),
                    model.label_distributions_[y < 0].max(1).mean(),
                )
                for model, y, _ in fits("overlap", X, truth, per_class)
            ]
            yield gap, per_class, *(f"{share:.0%}" for share in np.mean(found, axis=0))


@cache
def bursts(folder):
    """Features, labels and whether each burst is short, for two sets of features."""
    catalogue, six, known = (
        pd.read_csv(folder / "gbm" / f"{name}.csv", index_col="name")
        for name in ("catalogue", "features", "known_progenitors")
    )
    four = np.log10(catalogue[["t90", "fluence", "flux_1024", "flux_64"]].where(lambda x: x > 0))
    return {
        name: (
            scale(X),
            known["progenitor"].reindex(X.index),
            (catalogue["t90"][X.index] < 2).to_numpy(),
        )
        for name, X in [("The tutorial's", four.dropna()), ("Six", six.drop(columns="progenitor"))]
    }


def catalogue(folder):
    header = "NSM or MGF: under 2 s", "the rest", "Left out: right of 20", "log loss"
    yield "Features", "Method", *GRB_PRIORS, *header
    for name, (X, y, short) in bursts(folder).items():
        for method, calibrate in [("default", True), ("published", False)]:
            model = PriorWeightedLabelPropagation(GRB_PRIORS, calibrate=calibrate).fit(X, y)
            compact, held_out = np.isin(model.transduction_, ["NSM", "MGF"]), leave_one_out(model)
            shares = [np.mean(model.transduction_ == kind) for kind in GRB_PRIORS]
            shares += [compact[short].mean(), compact[~short].mean()]
            left_out = round(20 * held_out.accuracy), f"{held_out.log_loss:.2f}"
            yield name, method, *(f"{share:.1%}" for share in shares), *left_out


if __name__ == "__main__":
    sections = {f.__name__: f for f in (accuracy, calibration, ablation, overlap, catalogue)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sections", nargs="*", default=sections, help=", ".join(sections))
    parser.add_argument("--cache", help="a folder that keeps the peers' errors between runs")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # of unreached rows, and of shares that cannot be matched
    peer_errors = Memory(options.cache, verbose=0).cache(peer_errors)
    for section in options.sections:
        print_table(sections[section](options.folder))
