"""How right the islands audit is, beside PAGA, as Markdown tables.

    python benchmarks/islands.py DATA_FOLDER [--cache FOLDER] [--seed N] [SECTION ...]

The folder holds pbmc3k.csv, pbmc3k_embeddings.csv, satellite.csv, pendigits.csv, shuttle.csv,
gbm/features.csv and labelled/. The test of a gap was set on seeds up to 201, and the guards for
maps of noise on the default seed; the shapes and tables served for both.
PAGA needs scanpy and igraph, from the bench extra.
"""

import argparse
import logging
import time
import warnings
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import euclidean_distances

from embedtrust import EmbeddingReliability
from embedtrust._neighbors import NeighborIndex
from embedtrust.datasets import make_grb_like
from embedtrust.reducers import make_reducer
from embedtrust.reliability.islands import IslandAudit
from embedtrust.reliability.islands._features import Features
from embedtrust.reliability.islands._gaps import judge_gap

REDUCERS = ("umap", "tsne", "pacmap")
SHATTERING = {
    "umap": {"n_neighbors": 5},
    "tsne": {"perplexity": 6},
    "pacmap": {"n_neighbors": 4},
}
SEED = 300
SIZES = (450, 120, 50, 25, 15, 15)
TABLES = ["pbmc3k", "digits", "coil20", "bursts", "sdss", "drybean", "pendigits", "satellite"]
TABLES += ["sortedpbmc", "har", "frogs", "htru2", "letter", "shuttle", "cancer"]
THRESHOLDS = np.array([0.001, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9])


def fit_map(X, reducer, settings, seed):
    return np.array(make_reducer(reducer, random_state=seed, **settings).fit_transform(X), float)


def populations(seed, n=800):
    """Tables that hold one population each, with no valley in its density."""
    rng = np.random.default_rng(seed)
    t, u = rng.random((2, n))

    def noisy(columns, d, sd):
        flat = np.column_stack(columns)
        axes = np.linalg.qr(rng.normal(size=(d, d)))[0][: flat.shape[1]]
        return flat @ axes + sd * rng.normal(size=(n, d))

    turn = 3 * np.pi * np.sqrt(0.1 + 2 * t)
    roll = 1.5 * np.pi * (1 + 2 * t)
    waves = [np.sin(k * np.pi * t + k) / k for k in range(1, 7)]
    yield "line, 2-D", noisy([t], 2, 0.002)
    yield "spiral, 2-D", noisy([turn * np.cos(turn), turn * np.sin(turn)], 2, 0.1)
    yield "curve, 10-D", noisy(waves, 10, 0.005)
    yield "curve, 100-D", noisy(waves, 100, 0.02)
    yield "square, 2-D", noisy([t, u], 2, 0)
    yield "swiss roll, 3-D", noisy([roll * np.cos(roll), 20 * u, roll * np.sin(roll)], 3, 0.05)
    yield "Gaussian, 3-D", rng.normal(size=(n, 3))
    yield "Gaussian, 50-D", rng.normal(size=(n, 50))
    yield "Student t2, 2-D", rng.standard_t(2, (n, 2))
    yield "Student t3, 20-D", rng.standard_t(3, (n, 20))
    yield "lognormal, 5-D", rng.lognormal(size=(n, 5))
    yield "thinning line, 20-D", noisy([rng.exponential(size=n)], 20, 0.005)
    yield "Poisson counts, 3-D", rng.poisson(3, (n, 3)).astype(float)
    yield "Poisson counts, 20-D", rng.poisson(0.4, (n, 20)).astype(float)
    rates = np.exp(1 + 2 * np.sin(3 * t[:, None] + rng.uniform(0, 6, 60)))
    yield "log counts on a path, 60-D", np.log1p(rng.poisson(rates))
    yield "ratings 1-5, 4-D", np.round(3 + rng.normal(size=(n, 4))).clip(1, 5)
    angle = 2 * np.pi * t
    arms = np.eye(3)[rng.integers(3, size=n)] * t[:, None]
    yield "ring, 30-D", noisy([np.cos(angle), np.sin(angle)], 30, 0.01)
    yield "helix, 3-D", noisy([np.cos(3 * angle), np.sin(3 * angle), 4 * t], 3, 0.02)
    yield "three branches, 15-D", noisy(arms.T, 15, 0.005)
    yield "ribbon, 50-D", noisy([np.sin(5 * t), np.cos(5 * t), 0.2 * u], 50, 0.005)
    yield "widening cone, 5-D", noisy([t, *(0.05 * t * rng.normal(size=(2, n)))], 5, 0)
    scale = np.sqrt(rng.chisquare(2, (n, 1)) / 2)
    yield "multivariate t2, 4-D", rng.normal(size=(n, 4)) / scale
    yield "negative binomial, 2-D", rng.negative_binomial(2, 0.25, (n, 2)).astype(float)
    yield "counts and noise, 8-D", np.c_[rng.poisson(2, (n, 2)), rng.normal(0, 0.15, (n, 6))]
    yield "log1p counts, 5-D", np.log1p(rng.poisson(2, (n, 5)))
    yield "figure of eight, 8-D", noisy([np.sin(angle), np.sin(2 * angle) / 2], 8, 0.01)
    yield "S sheet, 40-D", noisy([np.sin(9 * t), 2 * u, np.cos(4.5 * t)], 40, 0.02)
    yield "Laplace, 10-D", rng.laplace(size=(n, 10))
    yield "binomial counts, 6-D", rng.binomial(3, 0.4, (n, 6)).astype(float)


def blobs(seed, d, gap):
    """Unit Gaussians, each ``gap`` from the largest and no nearer to any other."""
    rng = np.random.default_rng([seed, d, int(10 * gap)])
    angles = 2 * np.pi * np.arange(5) / 5
    around = np.eye(5) if d >= 5 else np.column_stack([np.cos(angles), np.sin(angles)])
    centres = np.zeros((6, d))
    centres[1:, : around.shape[1]] = gap * around
    labels = np.repeat(np.arange(6), SIZES)
    rotation = np.linalg.qr(rng.normal(size=(d, d)))[0]
    return (centres[labels] + rng.normal(size=(len(labels), d))) @ rotation, labels


def load(name, folder, most=1500, seed=0):
    """A real table and its labels, sampled down to ``most`` rows."""
    if name == "digits":
        X, y = load_digits(return_X_y=True)
    elif name == "cancer":
        X, y = load_breast_cancer(return_X_y=True)
        X = (X - X.mean(axis=0)) / X.std(axis=0)
    elif name in ("pbmc3k", "bursts", "pendigits", "satellite", "shuttle"):
        table = pd.read_csv(folder / ("gbm/features.csv" if name == "bursts" else f"{name}.csv"))
        X, y = table.iloc[:, :-1].select_dtypes("number").to_numpy(float), table.iloc[:, -1]
        y = y.to_numpy(str)
    else:
        with np.load(folder / "labelled" / f"{name}.npz") as table:
            X, y = table["X"].astype(float), table["y"]
    rows = np.sort(np.random.default_rng(seed).permutation(len(X))[:most])
    return X[rows], y[rows]


def moved(Y, rows, rng):
    """The map with these rows on an island of their own, 10% to 40% of its width offshore."""
    width = np.ptp(Y, axis=0).max()
    angle = rng.uniform(0, 2 * np.pi)
    heading = np.array([np.cos(angle), np.sin(angle)])
    radius = 0.2 * width * np.sqrt(len(rows) / len(Y))
    coast = np.delete(Y, rows, axis=0)
    centre = coast[np.argmax(coast @ heading)] + heading * (radius + rng.uniform(0.1, 0.4) * width)
    Y = Y.copy()
    Y[rows] = centre + radius * rng.uniform(-0.7, 0.7, (len(rows), 2))
    return Y


def plantings(X, Y, islands, rng):
    """Rows to move, all from one island of which they are at most half."""
    sizes = np.bincount(islands)
    for size in (10, 40, 150, 300, None):
        hosts = np.flatnonzero(sizes >= (2 * size if size else 100))
        if not len(hosts):
            continue
        host = np.flatnonzero(islands == rng.choice(hosts, p=sizes[hosts] / sizes[hosts].sum()))
        if size:
            distances = np.linalg.norm(X[host] - X[rng.choice(host)], axis=1)
            yield f"random {size:3}", host, rng.choice(host, size, replace=False)
            yield f"patch {size:3}", host, host[np.argsort(distances)[:size]]
        else:
            along = Y[host] @ rng.normal(size=2)
            yield "cut in two", host, host[np.argsort(along)[: int(0.45 * len(host))]]


class Case:
    """A table and its map, audited."""

    def __init__(self, X, Y, neighbors=None):
        self.X, self.Y = X, Y
        self.neighbors = NeighborIndex(X).graph(30)[1] if neighbors is None else neighbors
        self.audit = IslandAudit(X, Y, self.neighbors)
        self.islands = self.audit.islands
        n = self.islands.max() + 1
        self.cluster_of = self.audit.clusters_of(np.arange(n))
        unproven = self.audit.gaps.query("verdict != 'separate'")
        graph = csr_matrix(
            (np.ones(len(unproven)), (unproven["first"], unproven["second"])), (n, n)
        )
        fewest, self.group_of = connected_components(graph, directed=False)
        self.n_groups = fewest, self.cluster_of.max() + 1

    def island_of(self, rows):
        return np.bincount(self.islands[rows]).argmax()

    def relation(self, first, second):
        """What the audit makes of the islands that hold most of each of two sets of rows."""
        pair = [self.island_of(first), self.island_of(second)]
        if pair[0] == pair[1]:
            return "no island"
        if len(set(self.cluster_of[pair])) == 1:
            return "joined"
        return "undecided" if len(set(self.group_of[pair])) == 1 else "separate"

    @cached_property
    def paga(self):
        """For each threshold, a label for each island: its component of PAGA's graph."""
        import scanpy as sc

        if not self.islands.any():
            return np.zeros((len(THRESHOLDS), 1), int)
        data = sc.AnnData(obs={"island": pd.Categorical(self.islands)})
        # The graph of Scanpy's default, 15 rows with the row itself; PAGA ignores the weights.
        near = self.neighbors[:, :14]
        graph = csr_matrix((np.ones(near.size), near.ravel(), np.arange(near.size + 1, step=14)))
        graph.resize(len(near), len(near))
        data.obsp["distances"], data.obsp["connectivities"] = graph, graph.maximum(graph.T)
        data.uns["neighbors"] = {"params": {"n_neighbors": 15, "method": "umap"}}
        sc.tl.paga(data, "island")
        weights = data.uns["paga"]["connectivities"]
        return np.array([connected_components(weights >= t, directed=False)[1] for t in THRESHOLDS])

    def paga_apart(self, first, second):
        return self.paga[:, self.island_of(first)] != self.paga[:, self.island_of(second)]


class Benchmark:
    def __init__(self, folder, cache, seed):
        self.folder, self.seed = folder, seed
        self.memory = Memory(cache, verbose=0)
        self.fit = self.memory.cache(fit_map)
        self.right = {}  # for each target: whether we, and PAGA at each threshold, met each case

    def record(self, target, ours, paga):
        self.right.setdefault(target, []).append([ours, *paga])

    def real_maps(self, reducers=REDUCERS):
        for name in TABLES:
            X, y = load(name, self.folder, 3000 if name == "pbmc3k" else 1500, self.seed)
            for reducer in reducers:
                yield name, y, Case(X, self.fit(X, reducer, {}, self.seed))

    def continua(self):
        yield (
            "One population",
            "Maps",
            "Islands",
            "One group",
            "Undecided",
            "Split",
        )
        found = {}
        # The first seed shatters on purpose; the second leaves the reducers at their defaults.
        for seed, settings in (self.seed, SHATTERING), (self.seed + 1, {}):
            for name, X in populations(seed):
                for reducer in REDUCERS:
                    case = Case(X, self.fit(X, reducer, settings.get(reducer, {}), seed))
                    if case.islands.any():
                        found.setdefault(name, []).append([case.islands.max() + 1, *case.n_groups])
                        self.record(
                            "Continuum not split",
                            case.n_groups[0] == 1,
                            case.paga.max(axis=1) == 0,
                        )
        found["All maps with islands"] = np.concatenate(list(found.values()))
        for name, results in found.items():
            n, fewest, most = np.transpose(results)
            unsure = (fewest == 1) & (most > 1)
            yield name, len(n), f"{n.min()}-{n.max()}", sum(most == 1), sum(unsure), sum(fewest > 1)

    def clusters(self):
        yield "Rows, 7 sd from 450", "Cases", "No island", "Separate", "Undecided", "Joined"
        found = {}
        for seed in self.seed, self.seed + 1:
            for d in 2, 5, 20, 50, 100:
                X, labels = blobs(seed, d, 7)
                for reducer in REDUCERS:
                    case = Case(X, self.fit(X, reducer, {}, seed))
                    for label, size in enumerate(SIZES[1:], 1):
                        pair = labels == label, labels == 0
                        relation = case.relation(*pair)
                        for key in f"{size} rows", f"in {d}-D", "All":
                            found.setdefault(key, []).append(relation)
                        if relation != "no island":
                            self.record(
                                "Cluster separate", relation == "separate", case.paga_apart(*pair)
                            )
        for key in sorted(found, key=lambda key: (key == "All", key[0] == "i")):
            words = "no island", "separate", "undecided", "joined"
            yield key, len(found[key]), *(found[key].count(word) for word in words)

    def power(self):
        """The test alone, as if the map had made an island of every cluster."""
        gaps = 2, 3, 4, 5, 6, 7, 8
        yield "Separate / joined, % of 50", *(f"{gap} sd" for gap in gaps)
        spheres = product([(15, 15), (15, 500), (50, 500), (300, 300)], [2, 20, 100], [1])
        for sizes, d, stretch in [*spheres, *product([(15, 500), (200, 500)], [2, 20], [8])]:
            cells = []
            for gap in gaps:
                rng, found = np.random.default_rng([self.seed, *sizes, d, gap]), []
                for _ in range(50):
                    X = rng.normal(size=(sum(sizes), d))
                    X[: sizes[0], 0] += gap
                    if stretch > 1:  # long clusters side by side, and staggered
                        X[: sizes[0], 1] += 1
                        X[:, 1] *= stretch
                    # As a reducer would, put each row with the cluster that it is likelier from.
                    side = X[:, 0] > gap / 2 + np.log(sizes[1] / sizes[0]) / gap
                    side[np.argsort(-X[:, 0])[:10]] = True
                    near = np.argsort(euclidean_distances(X))[:, 1:31]
                    pair = np.flatnonzero(side), np.flatnonzero(~side)
                    found.append(judge_gap(Features(X, near, "euclidean", 1), *pair).verdict)
                cells.append(f"{2 * found.count('separate')} / {2 * found.count('joined')}")
            yield f"{sizes[0]} beside {sizes[1]}, {d}-D" + ", stretched" * (stretch > 1), *cells

    def planted(self):
        yield (
            "Planted",
            "Cases",
            "Joined",
            "Undecided",
            "Separate",
            "No island",
            "Rows broken",
            "Cases with 90% broken",
        )
        rng, found = np.random.default_rng(self.seed), {}
        for _, _, intact in self.real_maps():
            for how, host, rows in plantings(intact.X, intact.Y, intact.islands, rng):
                case = Case(intact.X, moved(intact.Y, rows, rng), intact.neighbors)
                pair = rows, np.setdiff1d(host, rows)
                result = case.relation(*pair), case.audit.broken[rows].mean()
                for key in how, "All":
                    found.setdefault(key, []).append(result)
                self.record("Planted joined", result[0] == "joined", ~case.paga_apart(*pair))
        for key in sorted(found, key=lambda key: (key.startswith("All"), key)):
            relations, broken = zip(*found[key], strict=True)
            counts = [relations.count(w) for w in ("joined", "undecided", "separate", "no island")]
            yield key, len(broken), *counts, f"{np.mean(broken):.1%}", sum(b >= 0.9 for b in broken)

    def intact(self):
        yield "UMAP / t-SNE / PaCMAP / PCA", "Islands", "Groups", "Broken", "Purity lost by joining"
        found = {}
        for name, y, case in self.real_maps((*REDUCERS, "pca")):
            audit = case.audit
            purity = [
                pd.crosstab(g, y).max(axis=1).sum() / len(y)
                for g in (audit.islands, audit.clusters_of(audit.islands))
            ]
            cells = (
                audit.islands.max() + 1,
                "{}-{}".format(*case.n_groups),
                f"{audit.broken.mean():.1%}",
            )
            found.setdefault(name, []).append([*map(str, cells), f"{purity[0] - purity[1]:.0%}"])
        for name, results in found.items():
            yield name, *(" / ".join(column) for column in zip(*results, strict=True))

    def pbmc(self):
        yield (
            "pbmc3k",
            "B : T",
            "Monocytes : T",
            "Megakaryocytes",
            "of them broken",
            "NK beside B",
            "CD8 away from CD4",
            "40 monocytes: trustworthy before, after",
        )
        X, y = load("pbmc3k", self.folder, None)
        stored = pd.read_csv(self.folder / "pbmc3k_embeddings.csv")
        maps = {f"stored {r}": stored[[f"{r}1", f"{r}2"]].to_numpy() for r in ("umap", "tsne")}
        maps |= {r: self.fit(X, r, {}, self.seed) for r in REDUCERS}
        names = "B", "CD4", "CD8", "NK", "CD14", "Mega"
        b, cd4, cd8, nk, mono, mega = (np.char.startswith(y, name) for name in names)
        rng = np.random.default_rng(self.seed)
        for name, Y in maps.items():
            case = Case(X, Y)

            def compared(Z, first, second, case=case):
                table = (
                    Case(X, Z, case.neighbors)
                    .audit.compare_groups(y)
                    .set_index(["first", "second"])
                )
                return ", ".join(table.loc[y[first][0], y[second][0]][["in_data", "on_map"]])

            beside = Y.copy()
            heading = np.median(Y[b], axis=0) - np.median(Y, axis=0)
            edge = np.quantile(Y[b] @ heading, 0.95)
            beside[nk] += np.median(Y[b], axis=0) - np.median(Y[nk], axis=0)
            beside[nk] += (
                heading * (edge - np.quantile(beside[nk] @ heading, 0.05)) / (heading @ heading)
            )
            rows = rng.choice(np.flatnonzero(mono), 40, replace=False)
            Z = moved(Y, rows, rng)
            trusted = self.memory.cache(flags)(X, Z, name.split()[-1])[rows] == "trustworthy"
            after = trusted & ~Case(X, Z, case.neighbors).audit.broken[rows]
            yield (
                name,
                case.relation(b, cd4),
                case.relation(mono, cd4),
                case.relation(mega, mono),
                f"{case.audit.broken[mega].sum()} of {mega.sum()}",
                compared(beside, b, nk),
                compared(moved(Y, np.flatnonzero(cd8), rng), cd4, cd8),
                f"{trusted.mean():.0%}, {after.mean():.0%}",
            )

    def paga(self):
        """From the cases of the sections that ran before. Best is by the worst of the targets."""
        yield "Share right", *self.right
        shares = np.array([np.mean(cases, axis=0) for cases in self.right.values()]).T
        best = shares[1:].min(axis=1).argmax()
        names = [f"PAGA at {t}" + " (best)" * int(i == best) for i, t in enumerate(THRESHOLDS)]
        for name, row in zip(["Islands audit", *names], shares, strict=True):
            yield name, *(f"{share:.1%}" for share in row)

    def noise(self):
        """Whole audits of independent Gaussian noise, without and with the broken rows."""
        reducers = *REDUCERS, "pca"
        yield "Trustworthy / dubious, % (as published)", *reducers
        for d in 2, 5, 10, 20, 100:
            X, cells = np.random.default_rng([self.seed, d]).normal(size=(800, d)), []
            for reducer in reducers:
                Y = self.fit(X, reducer, {}, self.seed)
                published = self.memory.cache(flags)(X, Y, reducer, 2)
                ours = np.where(Case(X, Y).audit.broken, "dubious", published)
                shares = [
                    f"{100 * np.mean(f == 'trustworthy'):.1f} / {100 * np.mean(f == 'dubious'):.1f}"
                    for f in (ours, published)
                ]
                cells.append("{} ({})".format(*shares))
            yield f"{d}-D", *cells

    def share_of_time(self):
        yield "2,500 simulated bursts", "Whole audit, CPU seconds", "Islands", "Share"
        X = make_grb_like(2500).data.to_numpy()
        for reducer in "umap", "pca":
            EmbeddingReliability(reducer, n_permutations=1, n_jobs=1).fit(X[::5])  # compiles
            start = time.process_time()
            audit = EmbeddingReliability(reducer, n_jobs=1, random_state=self.seed).fit(X)
            middle = time.process_time()
            IslandAudit(X, audit.embedding_, audit.neighbors_)
            whole, part = middle - start, time.process_time() - middle
            yield reducer, f"{whole:.1f}", f"{part:.3f}", f"{part / whole:.1%}"

    def cost(self):
        yield "50 columns", "Islands", "Groups", "CPU seconds"
        for n, n_clusters, n_pieces in (
            (2500, 5, 5),
            (2500, 5, 100),
            (100_000, 10, 10),
            (100_000, 10, 400),
            (100_000, 400, 400),
            (100_000, 1, 400),
        ):
            rng = np.random.default_rng(self.seed)
            piece = rng.integers(n_pieces, size=n)
            X = (
                rng.normal(size=(n, 50))
                + 1.2 * rng.normal(size=(n_clusters, 50))[piece % n_clusters]
            )
            side = int(np.ceil(np.sqrt(n_pieces)))
            Y = np.column_stack(np.divmod(piece, side)) + 0.3 * rng.random((n, 2))
            neighbors = self.memory.cache(nearest)(X)
            start = time.process_time()
            case = Case(X, Y, neighbors)
            seconds = time.process_time() - start
            groups = "{}-{}".format(*case.n_groups)
            yield (
                f"{n:,} rows in {n_clusters} cluster{'s' * (n_clusters > 1)}",
                case.islands.max() + 1,
                groups,
                f"{seconds:.2f}",
            )


def nearest(X):
    return NeighborIndex(X).graph(30)[1]


def flags(X, Y, reducer, n_permutations=1):
    """The published flags, which know nothing of islands."""
    audit = EmbeddingReliability(
        reducer, n_permutations=n_permutations, check_islands=False, n_jobs=1, random_state=0
    )
    return audit.fit(X, embedding=Y).flags_


SECTIONS = "continua", "clusters", "planted", "paga", "intact", "pbmc", "power"
SECTIONS += "noise", "share_of_time", "cost"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("sections", nargs="*", default=SECTIONS)
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--seed", type=int, default=SEED)
    options = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    benchmark = Benchmark(options.folder, options.cache, options.seed)
    for section in options.sections:
        header, *rows = getattr(benchmark, section)()
        print(f"\n### {section}\n")
        for row in header, ["---"] * len(header), *rows:
            print("|", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    main()
