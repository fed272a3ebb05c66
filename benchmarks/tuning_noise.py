"""How often `tune` takes seed noise for a difference: python benchmarks/tuning_noise.py DATA_FOLDER

Each setting is fitted with many seeds once. Searches are then replayed through tune's own rules,
each on those fits in a new order, and none uses a fit twice.
"""

import sys
from pathlib import Path

import numpy as np
from audit_quality import load, print_table
from sklearn.model_selection import ParameterGrid

from embedtrust import EmbeddingReliability
from embedtrust.model_selection._contest import Contest
from embedtrust.model_selection._tuning import _trial
from embedtrust.model_selection._tuning_result import MIN_RECALL_RATIO, beats_existing
from embedtrust.reducers import make_reducer

N_SEARCHES = 200
GRID = list(ParameterGrid(make_reducer("umap").default_grid))


def fits(X, n_seeds, name="umap", **settings):
    audit = EmbeddingReliability(make_reducer(name, **settings), random_state=100)
    return [_trial(X, audit, repeat) for repeat in range(n_seeds)]


def searches(pools, existing=None, ratio=MIN_RECALL_RATIO, kinds=None):
    rng = np.random.default_rng(0)
    for _ in range(N_SEARCHES):
        # Candidates that share a pool draw from the same deck.
        decks = {id(p): [p[i] for i in rng.permutation(len(p))] for p in [*pools, existing or []]}
        yours = existing and decks[id(existing)].pop()
        first = [decks[id(pool)].pop() for pool in pools]
        contest = Contest(first, kinds or [0] * len(pools), yours, ratio)
        while contenders := contest.next_round():
            for i in contenders:
                contest.trials[i].append(decks[id(pools[i])].pop())
        yield contest.standings()


def share(values):
    return f"{np.mean(list(values)):.1%}"


def measure(X):
    usual, broken, pca = fits(X, 40), fits(X, 5, n_neighbors=2), fits(X, 2, "pca")
    same = list(searches([usual] * 6, usual))
    grid = list(searches([fits(X, 5, **settings) for settings in GRID]))
    extra = [table.n_seeds.sum() - len(GRID) for table in grid]
    return {
        "Standard deviation of the default UMAP's score over seeds": (
            f"{np.std([trial.mean_score for trial in usual], ddof=1):.3f}"
        ),
        "Six identical candidates: any is called worse than the best": share(
            not table.tied_with_best[:6].all() for table in same
        ),
        "They are said to beat a map made with the same settings": share(
            beats_existing(table, MIN_RECALL_RATIO) for table in same
        ),
        "`n_neighbors=2` is told from 15, by score alone": share(
            not table.tied_with_best[1] for table in searches([usual, broken], ratio=0)
        ),
        "PCA's recall over UMAP's": f"{pca[0].neighbor_recall / usual[0].neighbor_recall:.2f}",
        "PCA beats UMAP": share(
            table["rank"][1] == 1 for table in searches([usual, pca], kinds=[0, 1])
        ),
        "Extra fits for UMAP's grid of ten: mean, most": f"{np.mean(extra):.1f}, {max(extra)}",
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    tables = {name: load(name, folder) for name in ("pbmc3k", "digits")}
    tables |= {n: np.load(folder / "labelled" / f"{n}.npz")["X"] for n in ("har", "coil20")}
    found = {name: measure(X) for name, X in tables.items()}
    lines = [(what, *(column[what] for column in found.values())) for what in found["digits"]]
    print_table(iter([("", *found), *lines]))
