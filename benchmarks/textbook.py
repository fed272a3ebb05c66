"""The score written the plain way: the tests' oracle and the benchmarks' baseline."""

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.stats import pearsonr


def textbook_scores(X, Y, neighborhood=0.5, metric="euclidean", kind="stable"):
    n = len(X)
    k = neighborhood if isinstance(neighborhood, int) else int(neighborhood * n)
    in_data, on_map = squareform(pdist(X, metric)), squareform(pdist(Y))
    np.fill_diagonal(in_data, np.inf)
    np.fill_diagonal(on_map, np.inf)
    scores = np.empty(n)
    for i in range(n):
        a = on_map[i, np.argsort(in_data[i], kind=kind)[:k]]
        b = np.sort(on_map[i])[:k]
        scores[i] = pearsonr(a, b).statistic if np.ptp(a) > 0 and np.ptp(b) > 0 else 0.0
    return scores


def textbook_flags(scores, null_scores):
    low, high = np.quantile(null_scores, [0.05, 0.95])
    return np.select([scores > high, scores < low], ["trustworthy", "dubious"], "intermediate")
