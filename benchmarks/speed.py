"""Time every feature, through Python and the command line, as Markdown tables.

    python benchmarks/speed.py [SECTION ...]

All data is simulated. Each ratio comes from one run, with the answers compared. Run it on a quiet
machine; all sections together take about forty minutes on two cores.
"""

import argparse
import os
import platform
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil
import report_speed
from audit_quality import audit, print_table
from sklearn.datasets import make_blobs
from sklearn.model_selection import ParameterGrid
from sklearn.neighbors import NearestNeighbors
from sklearn.semi_supervised import LabelPropagation
from textbook import textbook_flags, textbook_scores
from threadpoolctl import threadpool_limits

from embedtrust import PriorWeightedLabelPropagation, reliability_scores
from embedtrust._io.tables import read_table
from embedtrust._neighbors import NeighborIndex
from embedtrust.datasets import make_grb_like
from embedtrust.model_selection import tune
from embedtrust.reducers import make_reducer
from embedtrust.reliability._scored_map import ScoreSettings

CORES = os.cpu_count()
USAGE_ERROR = 2
RATIOS = "Baseline", "1 thread", f"{CORES} threads", "Answers"


def timed(work, repeats=1, clock=time.perf_counter):
    """The best time of some calls, and the last result."""
    times = []
    for _ in range(repeats):
        start = clock()
        result = work()
        times.append(clock() - start)
    return min(times), result


def against(baseline, seconds):
    return f"{seconds:.3g} s, **{baseline / seconds:.1f}x**"


def bursts(n_rows, n_features=30):
    X = make_grb_like(n_rows).data.to_numpy()
    return np.hstack([X, np.random.default_rng(0).normal(0, 0.08, (n_rows, n_features - 30))])


def labelled_bursts(n_rows, share=None):
    """Features, true class codes, and labels: a share of the rows, or else the usual twenty."""
    simulated = make_grb_like(n_rows)
    truth = pd.factorize(simulated.truth)[0]
    known = np.random.default_rng(0).random(n_rows) < share if share else simulated.target.notna()
    return simulated.data.to_numpy(), truth, np.where(known, truth, -1)


def in_new_process(*arguments, **environment):
    """Wall time, the peak memory of the largest process and of all, and what was printed."""
    start, peak, total = time.perf_counter(), 0, 0
    with tempfile.TemporaryFile("w+") as printed:
        command = [sys.executable, *map(str, arguments)]
        streams = {"stdout": printed, "stderr": printed, "cwd": Path(__file__).parent}
        process = psutil.Popen(command, env=os.environ | environment, **streams)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                sizes = [member.memory_info().rss / 2**30 for member in family]
                peak, total = max(peak, *sizes), max(total, sum(sizes))
            time.sleep(min(0.1, (time.perf_counter() - start) / 20))
        printed.seek(0)
        text = printed.read()
    if process.returncode not in (0, USAGE_ERROR):
        raise RuntimeError(text)
    memory = f"{peak:.2f} GiB" + f" ({total:.2f} in all)" * (total > 1.1 * peak)
    return time.perf_counter() - start, memory, text


def scores():
    yield "Exact scores, against the textbook version", *RATIOS
    for shape in [(2500, 30), (9000, 40)]:
        X = bursts(*shape)
        Y = make_reducer("umap", random_state=0).fit_transform(X)
        baseline, expected = timed(lambda: textbook_scores(X, Y, kind="quicksort"))
        runs = [timed(lambda: reliability_scores(X, Y, n_jobs=n), 3) for n in (1, CORES)]
        error = np.abs(runs[1][1] - expected).max()
        times = (against(baseline, seconds) for seconds, _ in runs)
        yield "{:,} x {}".format(*shape), f"{baseline:.3g} s", *times, f"within {error:.0e}"


def plain_fit(X, seed, **settings):
    """UMAP as it comes, scored the textbook way."""
    import umap

    model = umap.UMAP(random_state=seed, compatibility_layout=True, n_jobs=1, **settings)
    return textbook_scores(X, model.fit_transform(X))


def published_recipe(X, n_shuffles, axis, **settings):
    rng = np.random.default_rng(0)
    null = [plain_fit(rng.permuted(X, axis=axis), i + 1, **settings) for i in range(n_shuffles)]
    return textbook_flags(plain_fit(X, 0, **settings), null)


def warmed_up(X):
    plain_fit(X, 0)
    for n_jobs in (1, CORES):
        audit(n_permutations=3, n_jobs=n_jobs).fit(X)


def one_thread(work):
    with threadpool_limits(1):
        return timed(work)


def whole_audit():
    yield "Whole audit, 2,512 x 30, against the published recipe", *RATIOS
    X = bursts(2512)
    warmed_up(X)
    runs = {
        n: [
            timed(lambda: audit(n_permutations=n, permute="rows").fit(X)),
            one_thread(lambda: audit(n_permutations=n, permute="rows", n_jobs=1).fit(X)),
        ]
        for n in ("auto", 100)
    }
    baseline, expected = timed(lambda: published_recipe(X, 100, axis=1))
    auto, full = (runs[n][0][1] for n in runs)
    for name, n, reference, other in [
        (f'`"auto"` ({auto.n_permutations_} shuffles)', "auto", full.flags_, "100 shuffles"),
        ("100 shuffles", 100, expected, "the recipe, whose map is another"),
    ]:
        times = (against(baseline, seconds) for seconds, _ in reversed(runs[n]))
        same = np.mean(runs[n][0][1].flags_ == reference)
        yield name, f"{baseline:.3g} s", *times, f"{same:.1%} of flags as from {other}"


def tuning():
    yield "Tuning, 2,512 x 30, against scDEED's procedure", *RATIOS
    X, grid = bursts(2512), make_reducer("umap").default_grid
    warmed_up(X)
    candidates = list(ParameterGrid(grid))
    runs = [one_thread(lambda: tune(audit(n_jobs=1), X)), timed(lambda: tune(audit(), X))]
    baseline, flags = timed(lambda: [published_recipe(X, 1, 0, **each) for each in candidates])
    fewest = np.argmin([np.sum(each == "dubious") for each in flags])
    rank = runs[1][1].cv_results_["rank"][fewest]
    times = (against(baseline, seconds) for seconds, _ in runs)
    yield "10 UMAP settings", f"{baseline:.3g} s", *times, f"its choice ranks {rank} of ours"


def propagation():
    yield 'Propagation, against scikit-learn\'s `kernel="knn"` on every core', *RATIOS
    warnings.filterwarnings("ignore", module="sklearn")  # it stops unconverged
    for n_rows in (5000, 20_000, 58_000):
        for share in (None, 0.1):
            X, truth, y = labelled_bursts(n_rows, share)
            repeats = 3 if n_rows < 10_000 else 1
            baseline, theirs = timed(lambda: LabelPropagation("knn", n_jobs=-1).fit(X, y), repeats)
            runs = [
                timed(lambda: PriorWeightedLabelPropagation(n_jobs=n).fit(X, y), repeats + 1)
                for n in (1, CORES)
            ]
            right = [np.mean(fit.transduction_ == truth) for fit in (runs[1][1], theirs)]
            yield (
                f"{n_rows:,} x 30, {'10% labelled' if share else '20 labels'}",
                f"{baseline:.3g} s",
                *(against(baseline, seconds) for seconds, _ in runs),
                "{:.0%} right, against {:.0%}".format(*right),
            )


def growth():
    yield "Audit with PCA, x 30", "CPU time", "Against 2,500 rows"
    times = []
    for X in (bursts(2500), bursts(25_000)):
        model = audit("pca", check_islands=True, n_jobs=1)
        with threadpool_limits(1):
            times.append(timed(lambda: model.fit(X), 3, time.process_time)[0])
        yield f"{len(X):,} rows", f"{times[-1]:.3g} s", f"{times[-1] / times[0]:.1f}x"


def full_audit(X, Y):
    """Exact neighbours for the maps, every row of each shuffle, and five shuffles or more."""
    with (
        patch.object(ScoreSettings, "is_large", return_value=False),
        patch.dict("embedtrust.reducers._base._LAYOUT_SEARCH", exact_limit=np.inf),
    ):
        return audit(check_islands=True, n_jobs=None).fit(X, embedding=Y)  # workers have no patch


def existing_map():
    import umap

    yield "An existing UMAP, 100,000 x 50", "Time", "Against its making", "Answers"
    X = bursts(100_000, 50)
    warnings.filterwarnings("ignore", "compatibility_layout was not set")
    compiling, _ = timed(lambda: umap.UMAP().fit(X[::10]))
    audit(check_islands=True).fit(X[::4])  # starts the workers
    baseline, Y = timed(lambda: umap.UMAP().fit_transform(X))
    first = f"after a first fit of 10,000 rows, in {compiling:.3g} s"
    yield "umap-learn's default fit", f"{baseline:.3g} s", "", first
    seconds, quick = timed(lambda: audit(check_islands=True).fit(X, embedding=Y))
    full = full_audit(X, Y)
    yield (
        f"The audit (shuffles: {quick.n_permutations_})",
        f"{seconds:.3g} s",
        f"{seconds / baseline:.1f}x",
        f"{np.mean(quick.flags_ == full.flags_):.2%} of flags as from the full computation",
    )


def recall():
    yield "Ten neighbours, ten round clusters", "Time", "Recall", "As the search measures it"
    for shape in [(200_000, 30), (200_000, 40), (1_000_000, 30), (1_000_000, 40)]:
        X, rows = make_blobs(*shape, centers=10, random_state=0)[0], np.arange(1000)
        building, index = timed(lambda: NeighborIndex(X))
        searching, (_, found) = timed(lambda: index.graph(10))
        true = NearestNeighbors().fit(X).kneighbors(X[rows], 11)[1][:, 1:]
        share = (found[rows, :, None] == true[:, None]).any(axis=2).mean()
        seconds = f"{building + searching:.3g} s"
        yield "{:,} x {}".format(*shape), seconds, f"{share:.1%}", f"{index.recall(10):.1%}"


def large_job(name, n_rows):
    """Run in a process of its own, so that its peak memory can be read."""
    if name == "Whole audit":
        X = bursts(n_rows, 50)
        audit(check_islands=True).fit(X[:5000])  # loads the compiled code
        print(timed(lambda: audit(check_islands=True).fit(X))[0])
        return
    X, _, y = labelled_bursts(n_rows)
    steps = {
        "Scores": lambda n: reliability_scores(X[:n], X[:n, :2], random_state=0),
        "Propagation": lambda n: PriorWeightedLabelPropagation().fit(X[:n], y[:n]),
    }
    chosen = [steps[name]] if name in steps else steps.values()
    for step in chosen:
        step(np.flatnonzero(y >= 0)[-1] + 1)  # loads the compiled code
    print(timed(lambda: [step(n_rows) for step in chosen])[0])


def large_jobs(names, n_features):
    yield "Large tables", "Time", "Against 100,000 rows", "Peak memory a process"
    for name in names:
        times = []
        for n_rows in (100_000, 1_000_000):
            _, peak, printed = in_new_process("-c", f"import speed; speed.large_job{name, n_rows}")
            times.append(float(printed.split()[-1]))
            ratio = f"{times[-1] / times[0]:.1f}x" * (len(times) > 1)
            yield f"{name}, {n_rows:,} x {n_features}", f"{times[-1]:.3g} s", ratio, peak


def scale():
    return large_jobs(["Scores", "Propagation", "Scores, then propagation"], 30)


def atlas():
    return large_jobs(["Whole audit"], 50)


def small_jobs():
    yield "Small jobs", "Time", "Beside"
    X, _, y = labelled_bursts(5000)
    model, mapped = PriorWeightedLabelPropagation().fit(X, y), audit().fit(X)
    for name, answer in [("Class probabilities", model.predict_proba), ("`place`", mapped.place)]:
        times = [timed(lambda: answer(row[None] + 0.05))[0] for row in X[:200]]
        yield (
            f"{name} for one new row, 5,000 fitted (median)",
            f"{np.median(times) * 1e3:.1f} ms",
            "",
        )

    def start_up(*arguments):
        return min(in_new_process(*arguments)[0] for _ in range(5))

    baseline = start_up("-c", "import sklearn.semi_supervised")
    for code in ("import embedtrust", "from embedtrust import *"):
        seconds = start_up("-c", code)
        beside = f"{seconds / baseline:.2f} of `import sklearn.semi_supervised`"
        yield f"`{code}`", f"{seconds:.2f} s", beside
    for name, word in [("`embedtrust --help`", "--help"), ("A usage error", "run")]:
        yield name, f"{start_up('-m', 'embedtrust', word):.2f} s", ""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "wide.csv"
        pd.DataFrame(bursts(100_000, 50)).add_prefix("z").to_csv(path, index_label="name")
        bare, ours = (
            timed(read, 3)[0]
            for read in (lambda: pd.read_csv(path), lambda: read_table(path, text_columns=["name"]))
        )
    yield "Reading 100,000 x 50 from CSV", f"{ours:.2f} s", f"{ours / bare:.2f} of `read_csv`"


def command_line():
    yield "Command line, from start to exit", "Time", "Peak memory a process"
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments):
            command = "-m", "embedtrust", *arguments, "--out", Path(folder) / "out"
            seconds, peak, _ = in_new_process(*command)
            return f"{seconds:.3g} s", peak

        for n_rows, commands in [
            (
                2512,
                [
                    "audit",
                    "classify",
                    "tune",
                    "audit --reducer pacmap",
                    "audit --reducer tsne",
                ],
            ),
            (30_000, ["run", "classify"]),
        ]:
            simulated, path = make_grb_like(n_rows), Path(folder) / "bursts.csv"
            pd.concat([simulated.ids, simulated.data, simulated.target], axis=1).to_csv(path)
            for command in commands:
                options = path, "--id", "name", "--label", "progenitor"
                yield f"`{command}`, {n_rows:,} x 30", *run(*command.split(), *options)


if __name__ == "__main__":
    tables = scores, whole_audit, tuning, propagation, small_jobs, command_line
    tables += growth, existing_map, recall, scale, atlas
    sections = {f.__name__: f for f in tables} | {"report": None}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=sections, help=", ".join(sections))
    chosen = parser.parse_args().sections
    libraries = ("numpy", "scipy", "numba", "scikit-learn", "umap-learn")
    print(f"{CORES} {platform.machine()} cores, Python {platform.python_version()},", end=" ")
    print(", ".join(f"{name} {version(name)}" for name in libraries), end="\n\n")
    for section in chosen:
        report_speed.main() if section == "report" else print_table(sections[section]())
