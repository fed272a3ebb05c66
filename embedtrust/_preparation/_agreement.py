"""Whether an estimator's rows can have come out of the steps that are said to precede it.

A scaler or PCA remembers the centre and spread of its own rows. The estimator's rows, taken back
through the steps, must be like those: closely if they are as many, and roughly if they are not.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from embedtrust._preparation._transformers import flattened

_GROSS = np.log(10)  # a miss that no choice of rows explains: in spreads, or the log of their ratio
_Summary = tuple[Any, Any]  # each column's centre and spread; None for one that is not known


def check_outputs(steps: Sequence[Any], rows: np.ndarray, estimator: str) -> None:
    """Raise unless `rows` are like the output of the flat `steps`.

    An array among them picks columns: it has each one's position in the output, or -1.
    """
    whole = True  # after a projection only the mean is left to compare
    for step in reversed(steps):
        kind = type(step).__name__
        if isinstance(step, np.ndarray) or hasattr(step, "get_support"):
            picked = step if isinstance(step, np.ndarray) else _picked(step)
            rows = np.where(picked >= 0, rows[:, picked], np.nan)
            continue
        if kind in ("PCA", "IncrementalPCA", "TruncatedSVD"):
            if np.isnan(rows).any() or not whole:
                return
            _judge(step, *_component_misses(step, rows), len(rows), estimator)
            if kind == "TruncatedSVD":
                return
            rows, whole = step.inverse_transform(rows), False
        elif kind in _SCALERS and (whole or kind == "StandardScaler"):
            summarise, own = _SCALERS[kind](step)
            before = step.inverse_transform(rows.copy())
            misses = _misses(summarise(before), own, whole), _misses(summarise(rows), own, whole)
            _judge(step, *misses, len(rows), estimator)
            rows = before
        elif kind == "ColumnTransformer" and whole:
            for name, part, _ in step.transformers_:
                if (own_rows := rows[:, step.output_indices_[name]]).size:
                    weight = (step.transformer_weights or {}).get(name, 1)
                    check_outputs(flattened(part), own_rows / weight, estimator)
            return
        elif not (kind == "FunctionTransformer" and step.func is None):
            return


def _picked(selector: Any) -> np.ndarray:
    """Each input column's position in the output, or -1."""
    kept = selector.get_support()
    return np.where(kept, np.cumsum(kept) - 1, -1)


def _component_misses(step: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the misses of the rows as components, and if they could be, as the step's input."""
    centred, spread = hasattr(step, "mean_"), np.sqrt(step.explained_variance_)
    told = spread > 1e-4 * spread.max()  # components beyond the rows' rank hold only rounding
    own = 0 if centred else None, spread
    scores = rows * spread if getattr(step, "whiten", False) else rows
    as_input = None
    if rows.shape[1] == step.n_features_in_:
        again = (rows - getattr(step, "mean_", 0)) @ step.components_.T
        as_input = _misses(_moments(again), own)[told]
    return _misses(_moments(scores), own)[told], as_input


def _misses(found: _Summary, own: _Summary, with_spread: bool = True) -> np.ndarray:
    """Return how far each column is from the step's own; NaN if that cannot be told."""
    centre = np.nan if own[0] is None else own[0]
    spread = found[1] if own[1] is None else own[1]
    with np.errstate(all="ignore"):
        shift = np.abs(found[0] - centre) / spread
        stretch = np.abs(np.log(found[1] / spread)) if with_spread else np.nan
        # A constant column has only its rounding to compare.
        varies = found[1] > 1e-5 * np.abs(found[0])
        return np.where(varies, np.fmax(shift, stretch), np.nan)


def _judge(
    step: Any, misses: np.ndarray, as_input: np.ndarray | None, n_rows: int, estimator: str
) -> None:
    """`as_input` are the misses if the rows are taken for what went into the step."""
    if not (told := np.isfinite(misses)).any():
        return
    seen = np.max(getattr(step, "n_samples_seen_", getattr(step, "n_samples_", 0)))
    limit = 0.05 + 5 / np.sqrt(n_rows) if seen == n_rows else _GROSS
    skipped = as_input is not None and misses[told].max() > 0.01 + 10 * as_input[told].max()
    if skipped or np.median(misses[told]) > limit:
        raise ValueError(
            f"{estimator} was not fitted on the output of the {type(step).__name__} before it: its "
            "rows have another centre or spread. Leave that step out, or fit them as one Pipeline."
        )


def _moments(rows: np.ndarray) -> _Summary:
    return rows.mean(axis=0), rows.std(axis=0)


def _standard(step: Any) -> tuple[Callable[[np.ndarray], _Summary], _Summary]:
    return _moments, (step.mean_, None if step.var_ is None else np.sqrt(step.var_))


def _robust(step: Any) -> tuple[Callable[[np.ndarray], _Summary], _Summary]:
    from scipy.special import ndtri

    low, high = np.array(step.quantile_range) / 100
    unit = ndtri(high) - ndtri(low) if step.unit_variance else 1

    def summarise(rows: np.ndarray) -> _Summary:
        lower, median, upper = np.quantile(rows, [low, 0.5, high], axis=0)
        return median, (upper - lower) / unit

    return summarise, (step.center_, step.scale_)


def _min_max(step: Any) -> tuple[Callable[[np.ndarray], _Summary], _Summary]:
    return lambda rows: (rows.min(axis=0), np.ptp(rows, axis=0)), (step.data_min_, step.data_range_)


def _max_abs(step: Any) -> tuple[Callable[[np.ndarray], _Summary], _Summary]:
    return lambda rows: (0, np.abs(rows).max(axis=0)), (None, step.max_abs_)


_SCALERS = {
    "StandardScaler": _standard,
    "RobustScaler": _robust,
    "MinMaxScaler": _min_max,
    "MaxAbsScaler": _max_abs,
}
