"""Choose a reducer's settings by the mean score, and give only the winner a null."""

from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from embedtrust._validation import check_same_order, draw_seed, row_names
from embedtrust.reducers.fitting import is_compiled, seeded
from embedtrust.reliability import EmbeddingReliability, Task, Workers, check_audit

_NOT_COMPARABLE = "Scores compare only at the same input, preprocessor, metric and neighbourhood"


@dataclass(frozen=True)
class TuningResult:
    """What `tune` found.

    Attributes
    ----------
    best_estimator_ : estimator
        The winner, fitted with its null.
    best_params_ : dict
    best_score_ : float
        The winner's mean score. Ties go to the first candidate.
    cv_results_ : DataFrame
        One row a candidate: ``params``, a ``param_<name>`` column for each setting, ``mean_score``,
        ``mean_local_score``, ``rank``, ``fit_time`` and ``baseline``. The last is True on a final
        row for the existing map, which has no rank and cannot win.
    """

    best_estimator_: Any
    best_params_: dict[str, Any]
    best_score_: float
    cv_results_: pd.DataFrame


def tune(estimator: Any, X: Any, param_grid: Any = None, *, embedding: Any = None) -> TuningResult:
    """Try reducer settings with one fit each, then audit the one with the best mean score.

    Parameters
    ----------
    estimator : EmbeddingReliability, or a Pipeline that ends in one
        Its ``n_jobs`` runs candidates side by side. It is not changed.
    X : array-like or CSR matrix of shape (n_samples, n_features)
    param_grid : dict or list of dicts, optional
        As for ``GridSearchCV``, but only ``reducer`` and ``reducer__*`` may vary. The default is
        the reducer's own grid.
    embedding : array-like of shape (n_samples, n_components), optional
        An existing map, scored as a baseline.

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
    prefix = f"{estimator.steps[-1][0]}__" if in_pipeline else ""
    grid = list(ParameterGrid(_default_grid(audit, prefix) if param_grid is None else param_grid))
    # One whole-number seed for all, so that the winner's final map is the one that won.
    seed = audit.random_state
    seed = seed if isinstance(seed, int) else draw_seed(clone(seed, safe=False))
    candidates = [_candidate(audit, params, prefix, seed) for params in grid]
    if not candidates:
        raise ValueError("param_grid has no candidates.")
    steps = seeded(estimator[:-1], seed) if in_pipeline and len(estimator) > 1 else None
    check_same_order(row_names(X), embedding, "embedding")
    if steps is not None:
        X = steps.fit_transform(X)

    reducers = [check_audit(clone(candidate), X)[-1].reducer for candidate in candidates]
    baseline = [] if embedding is None else [_evaluate(X, candidates[0], embedding)]
    declared = [getattr(reducer, "n_components", None) for reducer in reducers]
    _check_one_dimension([*declared, *(row["n_axes"] for row in baseline)])
    tasks: list[Task] = [(_evaluate, candidate) for candidate in candidates]
    with Workers(X, audit.n_jobs, audit.verbose, "Tuning") as workers:
        workers.expect_more(len(tasks))
        rows = [] if is_compiled(reducers[0]) else [workers.run_here(tasks[0])]
        rows += workers.run(tasks[len(rows) :])
    _check_one_dimension([row.pop("n_axes") for row in rows + baseline])

    best = int(np.argmax([row["mean_score"] for row in rows]))
    winner = candidates[best].fit(X)
    if in_pipeline:
        winner = Pipeline([*(steps.steps if steps else []), (estimator.steps[-1][0], winner)])
    return TuningResult(winner, grid[best], rows[best]["mean_score"], _table(grid, rows, baseline))


def _default_grid(audit: EmbeddingReliability, prefix: str) -> dict[str, list[Any]]:
    reducer = audit.resolve_reducer()
    grid = getattr(reducer, "default_grid", None)
    if not grid:
        raise ValueError(f"{reducer!r} has no default grid; pass param_grid.")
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
    return clone(audit).set_params(**own, random_state=seed)


def _check_one_dimension(n_axes: list[Any]) -> None:
    known = sorted({int(n) for n in n_axes if isinstance(n, int | np.integer)})
    if len(known) > 1:
        raise ValueError(
            f"These maps have {known} dimensions (n_components), so their scores do not compare: "
            "more dimensions always score higher."
        )


def _evaluate(X: Any, candidate: EmbeddingReliability, embedding: Any = None) -> dict[str, Any]:
    start = perf_counter()
    n_threads = 1 if candidate.n_jobs == 1 else None
    fitted = clone(candidate).set_params(n_permutations=0, n_jobs=n_threads, verbose=0)
    fitted.set_params(check_islands=False).fit(X, embedding=embedding)
    return {
        "mean_score": float(fitted.scores_.mean()),
        "mean_local_score": float(fitted.local_scores_.mean()),
        "fit_time": perf_counter() - start,
        "n_axes": fitted.embedding_.shape[1],
    }


def _table(
    grid: list[dict[str, Any]], rows: list[dict[str, Any]], baseline: list[dict[str, Any]]
) -> pd.DataFrame:
    params = grid + [{} for _ in baseline]
    settings = pd.DataFrame(params, dtype=object).add_prefix("param_")
    table = pd.concat(
        [pd.Series(params, name="params"), settings, pd.DataFrame(rows + baseline)], axis=1
    )
    ranks = table["mean_score"][: len(rows)].rank(ascending=False, method="min")
    table.insert(table.shape[1] - 1, "rank", ranks.astype("Int64"))
    return table.assign(baseline=table.index >= len(rows))
