"""Reliability scores for a map that already exists."""

from typing import Any

import numpy as np

from embedtrust._settings import check_settings
from embedtrust._validation import (
    check_embedding,
    check_features,
    check_not_distances,
    check_same_order,
    check_varied,
    draw_seed,
    row_names,
)
from embedtrust.reliability._scored_map import ScoreSettings, score_map


def reliability_scores(
    X: Any,
    embedding: Any,
    *,
    neighborhood: float = 0.5,
    metric: str = "euclidean",
    max_reference: int | str | None = "auto",
    n_jobs: int | None = None,
    random_state: Any = None,
) -> np.ndarray:
    """Score how well a map keeps each row's neighbours in order.

    The score is Pearson's r between the map distances to a row's k nearest rows in ``X``, nearest
    first, and its k smallest map distances, ascending. Equal distances in ``X`` go by row order.
    Where either list is constant, r is undefined and the score is 0.

    Parameters
    ----------
    X : array-like or CSR matrix of shape (n_samples, n_features)
        The original data.
    embedding : array-like of shape (n_samples, n_components)
        The map's coordinates, all finite, in the same row order.
    neighborhood : float or int, default=0.5
        k, as a share of the rows or as a count.
    metric : str, default="euclidean"
        The distance in ``X``. Distances on the map are always Euclidean.
    max_reference : "auto", int or None, default="auto"
        With a share as ``neighborhood``, compare each row with at most this many sampled rows.
        "auto" uses every row up to 20,000 and samples 10,000 above that; None never samples.
    n_jobs : int, optional
        Threads. The default uses every core.
    random_state : int, RandomState or Generator, optional
        Picks the sample, if there is one.

    Returns
    -------
    ndarray of shape (n_samples,)
        Scores from -1 to 1.

    Examples
    --------
    >>> import numpy as np
    >>> from embedtrust import reliability_scores
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> bool(np.allclose(reliability_scores(X, 3 * X), 1))
    True
    """
    check_settings(neighborhood=neighborhood, max_reference=max_reference, n_jobs=n_jobs)
    check_same_order(row_names(X), embedding, "embedding")
    X = check_features(None, X, input_name="X")
    Y = check_embedding(embedding, X.shape[0], finite=True)
    settings = ScoreSettings(neighborhood, None, metric, max_reference, draw_seed(random_state))
    settings.check(len(Y))
    check_varied(X)
    check_not_distances(X)
    return score_map(X, Y, settings, n_jobs)[1].main
