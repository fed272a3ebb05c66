"""Accuracy and calibration of the propagation beside its peers, as Markdown tables.

    python benchmarks/propagation_accuracy.py DATA_FOLDER

The folder holds pbmc3k.csv, satellite.csv, pendigits.csv and shuttle.csv, each with a `label`
column, and gbm/features.csv and gbm/catalogue.csv. GraphLearning and Scanpy must be installed.
"""

import argparse
import warnings
from itertools import product
from pathlib import Path

import graphlearning
import numpy as np
import pandas as pd
from joblib import Memory
from scanpy.datasets import pbmc68k_reduced
from scipy.sparse.csgraph import connected_components
from sklearn import datasets
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale
from sklearn.semi_supervised import LabelPropagation, LabelSpreading

from embedtrust import PriorWeightedLabelPropagation
from embedtrust.datasets import GRB_PRIORS
from embedtrust.model_selection import leave_one_out

TUNED = ["digits", "pbmc3k", "satellite", "pendigits"]
HELD_OUT = ["iris", "wine", "breast cancer", "pbmc68k", "shuttle"]
LABELS_PER_CLASS = [1, 2, 5, 10]
N_DRAWS = 10
MIN_CLASS_SIZE = 14


def load(name, folder):
    """Return features and class codes, without classes too small to label and still test."""
    if name in ("digits", "iris", "wine", "breast cancer"):
        X, y = getattr(datasets, f"load_{name.replace(' ', '_')}")(return_X_y=True)
    elif name == "pbmc68k":
        cells = pbmc68k_reduced()
        X, y = cells.obsm["X_pca"], cells.obs["bulk_labels"].to_numpy()
    else:
        table = pd.read_csv(folder / f"{name}.csv")
        if name == "shuttle":
            table = table[::10]
        X, y = table.drop(columns="label").select_dtypes("number"), table["label"]
    if name in ("wine", "breast cancer", "shuttle"):
        X = scale(X)
    codes = pd.factorize(y)[0]
    kept = np.bincount(codes)[codes] >= MIN_CLASS_SIZE
    return np.asarray(X, dtype=float)[kept], pd.factorize(codes[kept])[0]


def draw(truth, per_class, seed):
    """Return a partly labelled target, and the true and rough priors."""
    rng = np.random.default_rng(seed)
    y = np.full(len(truth), -1)
    for code in range(truth.max() + 1):
        y[rng.choice(np.flatnonzero(truth == code), per_class, replace=False)] = code
    shares = np.bincount(truth) / len(truth)
    rough = shares * np.exp(rng.normal(scale=0.7, size=len(shares)))
    return y, {"true": shares, "rough": rough / rough.sum()}


def predict_with_peers(X, draws):
    """Return each draw's predictions by method and priors."""
    distances, indices = NearestNeighbors(n_neighbors=11).fit(X).kneighbors(X)
    graph = graphlearning.weightmatrix.knn(None, 10, knn_data=(indices, distances))
    # Its default solver does not converge on a graph in several pieces.
    solver = "conjugate_gradient" if connected_components(graph)[0] == 1 else "gradient_descent"
    predictions = []
    for y, priors in draws:
        known = np.flatnonzero(y >= 0)
        found = {
            (peer.__name__, "no"): peer(kernel="knn").fit(X, y).transduction_
            for peer in (LabelPropagation, LabelSpreading)
        }
        for kind, shares in priors.items():
            poisson = graphlearning.ssl.poisson(graph, class_priors=shares, solver=solver)
            found["Poisson", kind] = poisson.fit_predict(known, y[known])
        predictions.append(found)
    return predictions


def calibration_error(confidence, right):
    """Return the expected calibration error over ten bins of equal width."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    return np.abs(np.bincount(bins, right - confidence)).sum() / len(right)


def evaluate(name, X, truth, per_class, peers):
    """Return accuracy records, one a draw and method, and calibration records, one a prior."""
    draws = [draw(truth, per_class, seed) for seed in range(N_DRAWS)]
    case = {"data": name, "labels": per_class}
    accuracy, outcomes = [], {"true": [], "rough": []}
    for (y, priors), found in zip(draws, peers(X, draws), strict=True):
        test = y < 0
        for kind, shares in priors.items():
            model = PriorWeightedLabelPropagation(shares).fit(X, y)
            found["default", kind] = model.transduction_
            confidence = model.label_distributions_[test].max(axis=1)
            outcomes[kind].append((confidence, model.transduction_[test] == truth[test]))
        for method, settings in [
            ("match", {"prior_mode": "match"}),
            ("published", {"calibrate": False}),
        ]:
            model = PriorWeightedLabelPropagation(priors["true"], **settings)
            found[method, "true"] = model.fit(X, y).transduction_
        for (method, kind), predicted in found.items():
            figures = {
                "error": 100 * np.mean(predicted[test] != truth[test]),
                "balanced": 100 * balanced_accuracy_score(truth[test], predicted[test]),
            }
            accuracy.append(case | {"method": f"{method}, {kind} priors"} | figures)

    calibration = []
    for kind, pairs in outcomes.items():
        confidence, right = map(np.concatenate, zip(*pairs, strict=True))
        figures = {
            "ECE, pooled": calibration_error(confidence, right),
            "ECE, each draw": np.mean([calibration_error(*pair) for pair in pairs]),
            "above 99%": np.mean(confidence > 0.99),
            "of which right": np.mean((confidence > 0.99) & right),
        }
        calibration.append(case | {"priors": kind} | figures)
    return accuracy, calibration


def confident_share_of_random_labels(X):
    """Return the percentage of unlabelled rows above 99% in each draw of meaningless labels."""
    shares = []
    for seed in range(N_DRAWS):
        y = np.full(len(X), -1)
        y[np.random.default_rng(seed).choice(len(X), 20, replace=False)] = np.arange(20) % 4
        probabilities = PriorWeightedLabelPropagation().fit(X, y).label_distributions_
        shares.append(100 * np.mean(probabilities[y < 0].max(axis=1) > 0.99))
    return pd.Series(shares)


def show(title, table, digits=1):
    table = table.reset_index()
    cells = table.map(lambda value: f"{value:.{digits}f}" if isinstance(value, float) else value)
    print(f"\n### {title}\n")
    for line in [table.columns, ["---"] * table.shape[1], *cells.to_numpy()]:
        print("| " + " | ".join(map(str, line)) + " |")


def show_accuracy(records):
    def with_means(rows, value):
        table = rows.pivot_table(value, "method", "data")[TUNED + HELD_OUT]
        means = {"tuned": TUNED, "held out": HELD_OUT, "all": TUNED + HELD_OUT}
        return table.assign(**{key: table[names].mean(axis=1) for key, names in means.items()})

    two = records[records["labels"] == 2]
    errors = with_means(two, "error")
    show("Errors at 2 labels a class, %", errors)
    show("Balanced accuracy at 2 labels a class, %", with_means(two, "balanced"))
    ratios = {
        ours: errors.loc[ours] / errors.loc[f"Poisson, {ours.split(', ')[1]}"]
        for ours in ("default, rough priors", "default, true priors", "match, true priors")
    }
    ratios = pd.DataFrame(ratios).T[["tuned", "held out", "all"]].rename_axis("method")
    show("Errors over Poisson learning's, at 2 labels a class", ratios, 2)
    show(
        "Errors by labels a class, all data sets, %",
        records.pivot_table("error", "method", "labels"),
    )


def show_calibration(records):
    records["data sets"] = np.where(records["data"].isin(TUNED), "tuned", "held out")
    for title, rows, keys in [
        ("Calibration", records, ["labels", "data sets", "priors"]),
        ("Calibration at 2 labels a class", records[records["labels"] == 2], ["data", "priors"]),
    ]:
        table = rows.groupby(keys)[list(records.select_dtypes(float))].mean()
        table["of which right"] /= table["above 99%"]
        show(title, table, 3)


def show_overlap():
    lines = []
    for gap, per_class in product([0.5, 1.5, 3.0], [2, 10, 50]):
        X, truth = datasets.make_blobs(1000, centers=[[0, 0], [gap, 0]], random_state=0)
        for seed in range(N_DRAWS):
            y, _ = draw(truth, per_class, seed)
            model = PriorWeightedLabelPropagation().fit(X, y)
            confidence = model.label_distributions_[y < 0].max(axis=1)
            accuracy = np.mean((model.transduction_ == truth)[y < 0])
            lines.append([gap, per_class, accuracy, confidence.mean(), np.mean(confidence > 0.99)])
    table = pd.DataFrame(lines, columns=["gap", "labels", "accuracy", "confidence", "above 99%"])
    show("Two simulated Gaussian classes", table.groupby(["gap", "labels"]).mean(), 2)


def show_bursts(folder):
    bursts = pd.read_csv(folder / "gbm" / "features.csv", index_col="name")
    X, y = bursts.drop(columns="progenitor"), bursts["progenitor"]
    short = pd.read_csv(folder / "gbm" / "catalogue.csv", index_col="name")["t90"][X.index] < 2
    lines = {}
    for method, calibrate in [("default", True), ("published", False)]:
        model = PriorWeightedLabelPropagation(GRB_PRIORS, calibrate=calibrate).fit(X, y)
        compact = np.isin(model.transduction_, ["NSM", "MGF"])
        held_out = leave_one_out(model, X, y)
        lines[method] = {
            "NSM or MGF, under 2 s": compact[short].mean(),
            "NSM or MGF, the rest": compact[~short].mean(),
            "left out: accuracy": held_out.accuracy,
            "95% interval": "{:.2f} to {:.2f}".format(*held_out.accuracy_interval),
            "balanced": held_out.balanced_accuracy,
            "log loss": held_out.log_loss,
        }
        show(f"Bursts, {method}: classes", model.summary(), 3)
        show(f"Bursts, {method}: known bursts left out", held_out.confusion)
    show("Bursts", pd.DataFrame(lines).T.rename_axis("method"), 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", help="folder that keeps the peers' predictions between runs")
    arguments = parser.parse_args()
    # The peers warn that they have not converged, and every method of unreached rows.
    warnings.simplefilter("ignore")
    peers = Memory(arguments.cache, verbose=0).cache(predict_with_peers)

    accuracy, calibration, meaningless = [], [], {}
    for name in TUNED + HELD_OUT:
        X, truth = load(name, arguments.folder)
        meaningless[name] = confident_share_of_random_labels(X).agg(["mean", "max"])
        for per_class in LABELS_PER_CLASS:
            accuracy_records, calibration_records = evaluate(name, X, truth, per_class, peers)
            accuracy += accuracy_records
            calibration += calibration_records
    show_accuracy(pd.DataFrame(accuracy))
    show_calibration(pd.DataFrame(calibration))
    show("Rows above 99% with random labels, %", pd.DataFrame(meaningless).rename_axis("draws"))
    show_overlap()
    show_bursts(arguments.folder)


if __name__ == "__main__":
    main()
