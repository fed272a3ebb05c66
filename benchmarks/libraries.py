"""Our Laplacian solver and exact neighbour search, beside the libraries that could replace them.

    python benchmarks/libraries.py

Everything runs on one thread. Each time is the best of a few, and includes any set-up.
"""

import faiss
import numpy as np
import pyamg
from audit_quality import print_table
from scipy import sparse
from scipy.sparse.linalg import cg, splu
from sklearn.datasets import make_blobs
from sklearn.neighbors import NearestNeighbors
from speed import bursts, timed
from threadpoolctl import threadpool_limits

from embedtrust._neighbors import NeighborIndex
from embedtrust.propagation._graph import NeighborKernel
from embedtrust.propagation._solve import random_walks

K = 10
MAX_LU_ROWS = 20_000  # beyond this its fill takes minutes


def tables():
    rng = np.random.default_rng(0)
    for n_rows in (5000, 50_000):
        yield f"{n_rows:,} x 30 bursts", bursts(n_rows)
    yield "20,000 x 2, uniform", rng.random((20_000, 2))
    yield "20,000 x 50, ten clusters", make_blobs(20_000, 50, centers=10, random_state=0)[0]


def beside(ours, seconds, remark):
    return f"{seconds / ours:.1f}x ({remark})"


def solver():
    def by_column(matrix, sources, preconditioner):
        columns = [cg(matrix, b, rtol=1e-8, maxiter=5000, M=preconditioner)[0] for b in sources.T]
        return np.column_stack(columns)

    def lu(matrix, sources):
        settings = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
        return splu(matrix.tocsc(), "MMD_AT_PLUS_A", **settings).solve(sources)

    peers = {
        "SciPy's CG, Jacobi": lambda A, B: by_column(A, B, sparse.diags_array(1 / A.diagonal())),
        "pyamg": lambda A, B: by_column(
            A, B, pyamg.smoothed_aggregation_solver(A).aspreconditioner()
        ),
        "SuperLU": lu,
    }
    yield "Solve for 4 classes (largest difference)", "Ours", *peers
    for name, X in tables():
        weights = NeighborKernel(K, "euclidean", 1, 0).fit(X).weights
        codes = np.where(np.arange(len(X)) < 40, np.arange(len(X)) % 4, -1)
        stops = sparse.csr_array((np.ones(40), (np.arange(40), codes[:40])), (len(X), 4))
        ours, (solved, _) = timed(lambda: random_walks(weights, stops, 1), 3)
        free = (codes < 0) & solved.any(axis=1)
        outgoing, expected = weights[free], solved[free]
        sources, inner = outgoing[:, :40] @ np.eye(4)[codes[:40]], outgoing[:, free]
        matrix = sparse.csr_matrix(sparse.diags_array(outgoing.sum(axis=1)) - inner)
        matrix.indices, matrix.indptr = matrix.indices.astype("i4"), matrix.indptr.astype("i4")
        cells = []
        for peer in peers.values():
            if peer is lu and len(X) > MAX_LU_ROWS:
                cells.append("")
                continue
            seconds, found = timed(lambda: peer(matrix, sources), 2)
            cells.append(beside(ours, seconds, f"{np.abs(found - expected).max():.0e}"))
        yield name, f"{ours:.3g} s", *cells


def search():
    def reranked(X, candidates):
        distances = np.linalg.norm(X[candidates] - X[:, None], axis=2)
        distances[candidates == np.arange(len(X))[:, None]] = np.inf
        return np.take_along_axis(candidates, np.lexsort((candidates, distances))[:, :K], axis=1)

    def with_faiss(X):
        rough = (X - X.mean(axis=0)).astype(np.float32)
        return reranked(X, faiss.knn(rough, rough, K + 3)[1])

    def with_scikit_learn(X):
        found = NearestNeighbors(n_neighbors=K + 3).fit(X).kneighbors(X, return_distance=False)
        return reranked(X, found)

    peers = {"scikit-learn": with_scikit_learn, "faiss": with_faiss}
    yield "Ten exact neighbours (rows that differ)", "Ours", *peers
    far_apart = np.random.default_rng(0).normal(size=(5000, 30))
    far_apart[::2] += 1e4
    for name, X in [*tables(), ("5,000 x 30, two distant clusters", far_apart)]:
        ours, expected = timed(lambda: NeighborIndex(X, n_jobs=1).graph(K)[1], 3)
        runs = [timed(lambda: peer(X), 2) for peer in peers.values()]
        cells = (
            beside(ours, s, f"{(found != expected).any(axis=1).mean():.0%}") for s, found in runs
        )
        yield name, f"{ours:.3g} s", *cells


if __name__ == "__main__":
    with threadpool_limits(1):
        print_table(solver())
        print_table(search())
