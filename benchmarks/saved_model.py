"""What gaps and error bars do to a saved model's answers, and how quickly it gives them.

python benchmarks/saved_model.py gaps FOLDER NAME...   FOLDER/NAME.npz holds X and y
python benchmarks/saved_model.py bursts CATALOGUE      the table of the burst tutorial
python benchmarks/saved_model.py speed
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from embedtrust import EmbedTrustWarning, PriorWeightedLabelPropagation, load_model, save_model
from embedtrust.datasets import GRB_PRIORS, load_known_progenitors, make_grb_like

FOUR = ["t90", "fluence", "flux_1024", "flux_64"]
SPECTRUM = ["flnc_band_epeak", "flnc_band_alpha"]


def through_a_file(fitted):
    with tempfile.TemporaryDirectory() as folder:
        save_model(Path(folder) / "model", fitted)
        return load_model(Path(folder) / "model")


def quality(probabilities, truth):
    """Accuracy, and the calibration error in ten bins of the winner's probability."""
    sure, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth
    bins = np.minimum(10 * sure, 9).astype(int)
    return {
        "accuracy": right.mean(),
        "confidence": sure.mean(),
        "calibration error": np.abs(np.bincount(bins, sure - right)).sum() / len(truth),
        "log loss": -np.log(probabilities[np.arange(len(truth)), truth].clip(1e-4)).mean(),
    }


def gaps(folder, names, n_draws=5):
    """Fit on two thirds of at most 3,000 rows, with 5 labels a class, and hide the rest's cells."""
    found = []
    for name in names:
        table = np.load(folder / f"{name}.npz")
        for draw in range(n_draws):
            rng = np.random.default_rng([draw, *name.encode()])
            rows = rng.permutation(len(table["y"]))[:3000]
            X, truth = table["X"][rows].astype(float), pd.factorize(table["y"][rows])[0]
            n_fitted = 2 * len(X) // 3
            y = np.full(n_fitted, -1)
            for code in np.unique(truth):
                y[np.flatnonzero(truth[:n_fitted] == code)[:5]] = code
            classifier = PriorWeightedLabelPropagation().fit(X[:n_fitted], y)
            model, new = through_a_file(classifier), X[n_fitted:]
            for share in (0, 0.25, 0.5):
                hidden = rng.random(new.shape) < share
                results = model.predict(np.where(hidden, np.nan, new))
                given = results["predicted"].notna().to_numpy()
                medians = np.where(hidden, np.median(X[:n_fitted], axis=0), new)
                for method, probabilities in {
                    "ours": results.filter(regex="^p_").to_numpy(),
                    "median": classifier.predict_proba(medians),
                }.items():
                    line = {"table": name, "method": method, "hidden": share}
                    scores = quality(probabilities[given], truth[n_fitted:][given])
                    found.append(line | {"answered": given.mean()} | scores)
    print(pd.DataFrame(found).groupby(["table", "method", "hidden"]).mean().round(3).to_string())


def bursts(path, n_folds=5):
    """Hide T90 from the short bursts, in folds that the fit has not seen."""
    catalogue = pd.read_csv(path, index_col="name")
    known = load_known_progenitors().set_index("name")["progenitor"]
    measured = catalogue[(catalogue[FOUR] > 0).all(axis=1)]
    # Unconstrained spectral fits reach 1e17 keV.
    sound = measured[SPECTRUM[0]].between(1, 1e4) & measured[SPECTRUM[1]].between(-2, 5)
    for table, features in ((measured, FOUR), (measured[sound], FOUR + SPECTRUM)):
        logs = FunctionTransformer(np.log10), features[:5]
        y, parts = known.reindex(table.index), []
        folds = np.where(y.isna(), np.arange(len(y)) % n_folds, -1)
        for fold in range(n_folds):
            steps = make_column_transformer(logs, remainder="passthrough"), StandardScaler()
            fitted = make_pipeline(*steps, PriorWeightedLabelPropagation(GRB_PRIORS))
            model = through_a_file(fitted.fit(table[features][folds != fold], y[folds != fold]))
            short = table[(folds == fold) & (table["t90"] < 2)]
            ways = {"whole": short, "hidden": short.assign(t90=np.nan)}
            ways["median"] = short.assign(t90=table["t90"].median())
            classes = {way: model.predict(rows)["predicted"] for way, rows in ways.items()}
            stability = model.predict(short, errors="*_error")["class_stability"]
            parts.append(pd.DataFrame(classes).astype(object).assign(stability=stability))
        found = pd.concat(parts)
        merged = found.replace({"MGF": "NSM"})
        print(f"\n{len(features)} features: {len(found)} short bursts")
        for way in ("hidden", "median"):
            kept, coarse = ((rows[way] == rows["whole"]).mean() for rows in (found, merged))
            print(f"  T90 {way}: {kept:.1%} keep their class; {coarse:.1%} with NSM and MGF as one")
        print(f"  Draws within the error bars that keep the class: {found['stability'].mean():.1%}")
        print(pd.crosstab(found["whole"], found["hidden"]))


def timed(*words):
    """Seconds of wall clock and of CPU for one command, from start to exit."""

    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = time.perf_counter(), cpu()
    subprocess.run([sys.executable, "-m", "embedtrust", *words], check=True, capture_output=True)
    return np.array([time.perf_counter(), cpu()]) - start


def speed():
    """The demo's model, on one new burst. Each time is the best of three, so caches are warm."""
    row = make_grb_like(60, random_state=1).data.head(1)
    with tempfile.TemporaryDirectory() as folder:
        out, path, new = (str(Path(folder) / name) for name in ("out", "model", "new.csv"))
        row.to_csv(new, index=False)
        timed("demo", "--out", out, "--save-model", path)
        demo = np.min([timed("demo", "--out", out) for _ in range(3)], axis=0)
        predict = np.min([timed("predict", path, new) for _ in range(3)], axis=0)
        model = load_model(path)
    print(
        pd.DataFrame([demo, predict, predict / demo], ["demo", "predict", "ratio"], ["wall", "CPU"])
    )
    for name, arguments in {
        "plain": (row,),
        "one gap": (row.assign(z1=np.nan),),
        "errors": (row, 0.05),
    }.items():
        times = []
        for _ in range(200):
            start = time.perf_counter()
            model.predict(*arguments)
            times.append(time.perf_counter() - start)
        print(f"One row, {name}: {1000 * np.median(times):.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("part", choices=["gaps", "bursts", "speed"])
    parser.add_argument("path", nargs="?", type=Path)
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("ignore", EmbedTrustWarning)
    if options.part == "gaps":
        gaps(options.path, options.names)
    elif options.part == "bursts":
        bursts(options.path)
    else:
        speed()
