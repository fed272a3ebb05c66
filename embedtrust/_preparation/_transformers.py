"""Read fitted scikit-learn transformers into `Steps`, by their public attributes."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from embedtrust._preparation._functions import FUNCTIONS, NONE, Functions
from embedtrust._preparation._steps import Steps

_STORABLE = (
    "A saved model can hold StandardScaler, RobustScaler, MinMaxScaler, MaxAbsScaler, PCA, "
    "IncrementalPCA, TruncatedSVD, VarianceThreshold, SelectKBest, a ColumnTransformer or Pipeline "
    "of those, and first on a column, FunctionTransformer of "
    + ", ".join(f"np.{name}" for name in FUNCTIONS if name != NONE)
    + "."
)


def flattened(step: Any) -> list[Any]:
    """Return the steps of a Pipeline, however nested, without those that are left out."""
    from sklearn.pipeline import Pipeline

    if type(step) is Pipeline:
        return [inner for _, part in step.steps for inner in flattened(part)]
    return [] if step is None or (isinstance(step, str) and step == "passthrough") else [step]


def followed_by(steps: Steps, step: Any) -> Steps:
    """Return `steps` and then `step`, or raise if that cannot be stored."""
    from sklearn.utils.validation import check_is_fitted

    if step is None or (isinstance(step, str) and step == "passthrough"):
        return steps
    # A subclass may do anything else, whatever it is called.
    kind = type(step).__name__ if type(step).__module__.startswith("sklearn.") else None
    if kind == "Pipeline":
        for _, part in step.steps:
            steps = followed_by(steps, part)
        return steps
    if kind == "FunctionTransformer":
        return _function(steps, step)
    if kind not in _READERS:
        raise _refusal(step)
    check_is_fitted(step)
    if step.n_features_in_ != steps.n_features:
        raise ValueError(
            f"{kind} was fitted on {step.n_features_in_} columns, but the steps before it give "
            f"{steps.n_features}."
        )
    return _READERS[kind](steps, step)


def _refusal(step: Any, detail: str = "") -> ValueError:
    return ValueError(f"Cannot save the step {type(step).__name__}{detail}. {_STORABLE}")


def _function(steps: Steps, step: Any) -> Steps:
    if step.func is None:
        return steps
    name = next((name for name, known in FUNCTIONS.items() if known.forward is step.func), None)
    if name is None or step.kw_args:
        raise _refusal(step, f"({getattr(step.func, '__name__', step.func)})")
    is_first = (steps.functions.names == NONE) & (steps.center == 0) & (steps.scale == 1)
    if steps.matrix is not None or not is_first.all():
        raise _refusal(step, f"({name}) after another step on the same column")
    return replace(steps, functions=Functions([name] * len(steps.columns)))


def _standard(steps: Steps, step: Any) -> Steps:
    return steps.then_scale(step.mean_ if step.with_mean else 0, _or(step.scale_, 1))


def _robust(steps: Steps, step: Any) -> Steps:
    return steps.then_scale(_or(step.center_, 0), _or(step.scale_, 1))


def _bounded(steps: Steps, step: Any) -> Steps:
    if getattr(step, "clip", False):
        raise _refusal(step, "(clip=True)")
    if hasattr(step, "min_"):
        return steps.then_scale(-step.min_ / step.scale_, 1 / step.scale_)
    return steps.then_scale(0, step.scale_)


def _components(steps: Steps, step: Any) -> Steps:
    steps = steps.then_scale(getattr(step, "mean_", 0), 1).then_project(step.components_.T)
    if not getattr(step, "whiten", False):
        return steps
    spread = np.sqrt(step.explained_variance_)
    return steps.then_scale(0, np.maximum(spread, np.finfo(spread.dtype).eps))


def _selection(steps: Steps, step: Any) -> Steps:
    return steps.then_pick(step.get_support(indices=True))


def _by_column(steps: Steps, step: Any) -> Steps:
    positions = pd.Series(range(steps.n_features), getattr(step, "feature_names_in_", None))
    parts = []
    for name, part, columns in step.transformers_:
        with warnings.catch_warnings():
            # scikit-learn 1.6 warns, once, that these may be names or positions. Both are read.
            warnings.filterwarnings("ignore", r"\s*The format of the columns of the 'remainder'")
            is_slice = isinstance(columns, slice)
            named = [columns.start, columns.stop] if is_slice else np.ravel(columns)
        by_name = any(isinstance(column, str) for column in named)
        picked = np.ravel((positions.loc if by_name else positions.iloc)[columns])
        if len(picked) and not (isinstance(part, str) and part == "drop"):
            weight = (step.transformer_weights or {}).get(name, 1)
            if weight <= 0:
                raise _refusal(step, f" with the weight {weight}")
            parts.append(followed_by(steps.then_pick(picked), part).then_scale(0, 1 / weight))
    return Steps.side_by_side(parts)


def _or(values: np.ndarray | None, default: float) -> np.ndarray | float:
    return default if values is None else values


_READERS: dict[str | None, Any] = {
    "StandardScaler": _standard,
    "RobustScaler": _robust,
    "MinMaxScaler": _bounded,
    "MaxAbsScaler": _bounded,
    "PCA": _components,
    "IncrementalPCA": _components,
    "TruncatedSVD": _components,
    "VarianceThreshold": _selection,
    "SelectKBest": _selection,
    "ColumnTransformer": _by_column,
}
