"""Finding an estimator in a Pipeline, and pairing rows whose index the Pipeline has dropped."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.utils.validation import check_is_fitted

from embedtrust._validation import check_ids, check_same_order, is_reordering, row_ids, row_names
from embedtrust.exceptions import EmbedTrustWarning

_Kind = TypeVar("_Kind")
_REMEDY = (
    'Fit the Pipeline after .set_output(transform="pandas"), or pass ids=X.index, or pass '
    ".to_numpy() if the positions are right."
)


@dataclass(frozen=True)
class Step(Generic[_Kind]):
    """A fitted estimator, and the steps that its input goes through first."""

    estimator: _Kind
    earlier: list[Any]

    def prepare(self, X: Any) -> Any:
        """Take raw rows through the earlier steps."""
        for step in self.earlier:
            X = step.transform(X)
        return X


def active_steps(pipeline: Pipeline) -> list[Any]:
    """The steps that do something."""
    return [step for _, step in pipeline.steps if step not in (None, "passthrough")]


def ending_in(estimator: Any, kind: type[_Kind]) -> tuple[Pipeline, _Kind]:
    """The estimator as a Pipeline, and its last step, which must be a ``kind``, fitted or not."""
    steps = estimator if isinstance(estimator, Pipeline) else make_pipeline(estimator)
    if not isinstance(steps[-1], kind):
        raise TypeError(f"Expected a {kind.__name__}, got {type(steps[-1]).__name__}.")
    return steps, steps[-1]


def find_step(estimator: Any, kind: type[_Kind], name: str) -> Step[_Kind]:
    """The one fitted ``kind``, given alone or anywhere in nested Pipelines and FeatureUnions."""

    def walk(part: Any, before: list[Any]) -> Iterator[Step[_Kind]]:
        if isinstance(part, kind):
            yield Step(part, before)
        elif isinstance(part, Pipeline):
            steps = active_steps(part)
            for position, step in enumerate(steps):
                yield from walk(step, before + steps[:position])
        elif isinstance(part, FeatureUnion):
            for _, branch in part.transformer_list:
                yield from walk(branch, before)

    found = list(walk(estimator, []))
    if len(found) != 1:
        raise TypeError(
            f"{name} must be a fitted {kind.__name__}, or a Pipeline that holds exactly one; "
            f"got {type(estimator).__name__}."
        )
    check_is_fitted(found[0].estimator)
    return found[0]


def check_pairing(steps: Sequence[Step[Any]], ids: Any = None, **arguments: Any) -> None:
    """Check that the ``arguments``, which are paired with the fitted rows by position, may be.

    Earlier steps usually pass on a bare array, so that the estimator never sees the index. The
    arguments are then held against each other and ``ids``, which tell the fitted rows' order.
    """
    ids = ids if np.ndim(ids) == 1 else None
    indexes = _indexes(arguments | {"ids": ids})
    for step in steps:
        for name, index in indexes:
            check_same_order(row_names(step.estimator), index.to_series(), name)
        check_ids(row_names(step.estimator), ids)
    # The first is the estimator whose rows are shown. A plain 0, 1, 2... may be a step's own.
    if not steps[0].earlier or any(row_ids(step.estimator) is not None for step in steps):
        return

    for (name, index), (other_name, other) in combinations(indexes, 2):
        if is_reordering(index, other):
            raise ValueError(
                f"{name} and {other_name} have the same index in different orders, and rows are "
                "paired by position. Reorder them with .loc[X.index]."
            )
    stated, unchecked = pd.Index([] if ids is None else ids), []
    for name, index in indexes:
        positions = pd.RangeIndex(len(index))
        if index.equals(positions) or index.equals(stated):
            continue
        if is_reordering(index, stated):
            raise ValueError(
                f"The index of {name} holds the ids in another order, and rows are paired by "
                f"position. Reorder {name} with .loc[X.index], and pass ids=X.index."
            )
        if is_reordering(index, positions):
            raise ValueError(
                f"The index of {name} holds row numbers out of order. Rows are paired by position, "
                f"and the Pipeline did not keep the index of X to check it against. {_REMEDY}"
            )
        unchecked.append(name)
    if unchecked:
        warnings.warn(
            f"The order of {' and '.join(dict.fromkeys(unchecked))} cannot be checked, since the "
            f"Pipeline did not keep the index of X. Rows are paired by position. {_REMEDY}",
            EmbedTrustWarning,
            stacklevel=3,
        )


def _indexes(arguments: Mapping[str, Any]) -> list[tuple[str, pd.Index]]:
    """The index of each pandas argument, or of each pandas column in a mapping."""
    return [
        (name, index)
        for name, value in arguments.items()
        for part in (value.values() if isinstance(value, Mapping) else [value])
        if (index := row_names(part)) is not None
    ]
