"""Choose a reducer's settings by the mean score, and give only the winner a null."""

from numbers import Integral, Real
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from embedtrust._neighbors import NeighborIndex
from embedtrust._progress import shown
from embedtrust._validation import check_same_order, draw_seed, row_names
from embedtrust.model_selection._contest import Contest, Trial
from embedtrust.model_selection._tuning_result import (
    MIN_RECALL_RATIO,
    TuningResult,
    beats_existing,
    candidate_name,
    recall_size,
)
from embedtrust.reducers.fitting import is_compiled, seeded
from embedtrust.reliability import EmbeddingReliability, Task, Workers, check_audit

_NOT_COMPARABLE = "Scores compare only at the same input, preprocessor, metric and neighbourhood"
_COLUMNS = [
    *("mean_score", "mean_local_score", "rank", "fit_time", "baseline"),
    *("score_error", "neighbor_recall", "tied_with_best", "ruled_out", "n_seeds"),
]
_AGAINST_EXISTING = {
    None: "",
    True: ", and better than the existing map",
    False: ", but no better than the existing map",
}


def tune(
    estimator: Any,
    X: Any,
    param_grid: Any = None,
    *,
    embedding: Any = None,
    min_recall_ratio: float = MIN_RECALL_RATIO,
) -> TuningResult:
    """Try reducer settings, repeat the close contenders over seeds, and audit the best.

    The best has the highest mean score of those that keep enough of each row's neighbours.

    Parameters
    ----------
    estimator : EmbeddingReliability, or a Pipeline that ends in one
        Its ``n_jobs`` runs candidates side by side, and changes no result. It is not changed.
    X : array-like or CSR matrix of shape (n_samples, n_features)
    param_grid : dict or list of dicts, optional
        As for ``GridSearchCV``, but only ``reducer`` and ``reducer__*`` may vary. The default is
        the reducer's own grid.
    embedding : array-like of shape (n_samples, n_components), optional
        An existing map, scored as a baseline. The result says whether it was beaten.
    min_recall_ratio : float, default=0.75
        Rule out a candidate whose neighbour recall is under this share of the highest. The recall
        is the share of a row's ``local_neighborhood`` nearest rows (at most 2% of the rows, or
        10 if that is more) that are among as many nearest on the map. 0 ranks by score alone.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from embedtrust import EmbeddingReliability
    >>> from embedtrust.model_selection import tune
    >>> tune(EmbeddingReliability("pca", random_state=0), load_iris().data).best_params_
    {'reducer__whiten': False}
    """
    in_pipeline = isinstance(estimator, Pipeline)
    audit = estimator[-1] if in_pipeline else estimator
    if not isinstance(audit, EmbeddingReliability):
        raise TypeError(f"tune needs an EmbeddingReliability; got {audit!r}.")
    if not (isinstance(min_recall_ratio, Real) and 0 <= min_recall_ratio <= 1):
        raise ValueError(f"min_recall_ratio must be from 0 to 1; got {min_recall_ratio!r}.")
    prefix = f"{estimator.steps[-1][0]}__" if in_pipeline else ""
    grid = list(ParameterGrid(_default_grid(audit, prefix) if param_grid is None else param_grid))
    # One whole-number seed for all, so that the winner's final map is one that was scored.
    seed = audit.random_state
    seed = int(seed) if isinstance(seed, Integral) else draw_seed(clone(seed, safe=False))
    candidates = [_candidate(audit, params, prefix, seed) for params in grid]
    if not candidates:
        raise ValueError("param_grid has no candidates.")
    steps = seeded(estimator[:-1], seed) if in_pipeline and len(estimator) > 1 else None
    check_same_order(row_names(X), embedding, "embedding")
    if steps is not None:
        X = steps.fit_transform(X)

    reducers = tuple(check_audit(clone(candidate), X)[-1].reducer for candidate in candidates)
    standings = _hold_contest(candidates[0], reducers, X, embedding, min_recall_ratio)
    best = int(standings["rank"].idxmin())
    outcome = _AGAINST_EXISTING[beats_existing(standings, min_recall_ratio)]
    # The estimator may travel without the result, so it carries the verdict too.
    origin = f"a new map by the best candidate of {len(grid)} ({candidate_name(grid[best])})"
    winner = candidates[best].fit(X, origin={"tuning": origin + outcome})
    if in_pipeline:
        winner = Pipeline([*(steps.steps if steps else []), (estimator.steps[-1][0], winner)])
    score = float(standings["mean_score"][best])
    table = _table(grid, standings)
    return TuningResult(winner, grid[best], score, table, min_recall_ratio, reducers)


def _hold_contest(
    audit: EmbeddingReliability, reducers: tuple[Any, ...], X: Any, embedding: Any, ratio: float
) -> pd.DataFrame:
    """Fit every reducer once, and the contenders again, a round at a time."""
    table, _, procedure = check_audit(clone(audit), X)
    candidates = [clone(audit).set_params(reducer=reducer) for reducer in reducers]
    declared = [getattr(reducer, "n_components", None) for reducer in reducers]
    _check_one_dimension(declared)
    # Once for all: a preprocessor with another seed would change what the maps are judged against.
    features = procedure.preprocess(table)[1]
    existing = None if embedding is None else _trial(features, candidates[0], 0, embedding)
    given = [existing.n_axes] if existing else []
    _check_one_dimension(declared + given)

    tasks: list[Task] = [(_trial, candidate, 0) for candidate in candidates]
    with shown(bool(audit.verbose)), Workers(features, audit.n_jobs, "tuning") as workers:
        workers.expect_more(len(tasks))
        first = [] if is_compiled(reducers[0]) else workers.run(tasks[:1], here=True)
        first += workers.run(tasks[len(first) :])
        _check_one_dimension([trial.n_axes for trial in first] + given)
        kinds = [type(reducer) for reducer in reducers]
        contest = Contest(first, [kinds.index(kind) for kind in kinds], existing, ratio)
        while contenders := contest.next_round():
            tasks = [(_trial, candidates[i], len(contest.trials[i])) for i in contenders]
            workers.expect_more(len(tasks))
            for i, trial in zip(contenders, workers.run(tasks), strict=True):
                contest.trials[i].append(trial)
    return contest.standings()


def _default_grid(audit: EmbeddingReliability, prefix: str) -> dict[str, list[Any]]:
    reducer = audit.resolve_reducer()
    grid = getattr(reducer, "default_grid", None)
    if not grid:
        raise ValueError(f"{type(reducer).__name__} has no default grid; pass param_grid.")
    return {f"{prefix}reducer__{name}": values for name, values in grid.items()}


def _candidate(
    audit: EmbeddingReliability, params: dict[str, Any], prefix: str, seed: int
) -> EmbeddingReliability:
    for name in params:
        if name != f"{prefix}reducer" and not name.startswith(f"{prefix}reducer__"):
            valid: Any = getattr(audit.resolve_reducer(), "get_params", dict)()
            raise ValueError(
                f"tune cannot vary {name!r}. {_NOT_COMPARABLE}, so a grid may not change "
                f"those. Vary {prefix}reducer, or "
                f"{', '.join(f'{prefix}reducer__{setting}' for setting in valid)}."
            )
    own = {name.removeprefix(prefix): clone(value, safe=False) for name, value in params.items()}
    candidate = clone(audit)
    candidate.set_params(reducer=own.pop("reducer", candidate.reducer))
    if own and not hasattr(reducer := candidate.resolve_reducer(), "set_params"):
        raise ValueError(
            f"tune cannot vary the settings of {type(reducer).__name__}, which has no set_params. "
            "Have it inherit from sklearn.base.BaseEstimator."
        )
    return candidate.set_params(**own, random_state=seed)


def _check_one_dimension(n_axes: list[Any]) -> None:
    known = sorted({int(n) for n in n_axes if isinstance(n, int | np.integer)})
    if len(known) > 1:
        raise ValueError(
            f"These maps have {known} dimensions (n_components), so their scores do not compare: "
            "more dimensions always score higher."
        )


def _trial(
    features: Any, candidate: EmbeddingReliability, repeat: int, embedding: Any = None
) -> Trial:
    """Measure one map. Repeat 0 has the candidate's own seed, and the others follow from it."""
    start = perf_counter()
    audit = clone(candidate).set_params(
        preprocessor=None,
        n_permutations=0,
        check_islands=False,
        n_jobs=1 if candidate.n_jobs == 1 else None,
        verbose=0,
    )
    if repeat:
        audit.random_state = draw_seed(np.random.default_rng([audit.random_state, repeat]))
    audit.fit(features, embedding=embedding)
    scores = float(audit.scores_.mean()), float(audit.local_scores_.mean())
    return Trial(*scores, _recall(audit), perf_counter() - start, audit.embedding_.shape[1])


def _recall(audit: EmbeddingReliability) -> float:
    """The share of each row's nearest rows that are so on the map too; none, off the map."""
    rows = np.flatnonzero(np.isfinite(audit.embedding_).all(axis=1))
    index = NeighborIndex(audit.embedding_[rows], n_jobs=audit.n_jobs)
    in_data = audit.neighbors_[:, : recall_size(audit)]
    on_map = rows[index.graph(in_data.shape[1])[1]]
    both = np.sort(np.hstack([in_data[rows], on_map]), axis=1)
    return np.count_nonzero(both[:, 1:] == both[:, :-1]) / in_data.size


def _table(grid: list[dict[str, Any]], standings: pd.DataFrame) -> pd.DataFrame:
    params = grid + [{}] * (len(standings) - len(grid))
    settings = pd.DataFrame(params, dtype=object).add_prefix("param_")
    return pd.concat([pd.Series(params, name="params"), settings, standings[_COLUMNS]], axis=1)
