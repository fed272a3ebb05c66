"""From fitted estimators, and the steps before them, to the fields of a model."""

import platform
import warnings
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from embedtrust import __version__, propagation, reliability
from embedtrust._fields import Tree
from embedtrust._io.tables import numbered_columns, some
from embedtrust._neighbors import dense, stays_sparse
from embedtrust._preparation import (
    Donors,
    ErrorDraws,
    Functions,
    Steps,
    ValidValues,
    check_outputs,
    flattened,
    followed_by,
)
from embedtrust._setting_text import setting_text
from embedtrust._validation import check_same_order
from embedtrust.saved._columns import FeatureNames
from embedtrust.saved._inputs import Inputs

# A row with gaps has no sure place if over this share of its versions land so far from it, as a
# share of the map's width.
_SCATTERED = {"scattered_share": 0.25, "scattered_distance": 0.2}
_LEAST_REACHED = 0.5  # of a row's versions, for it to get a class


class Part(NamedTuple):
    """A fitted estimator, and the steps from the model's columns to what it was given."""

    steps: Steps
    estimator: Any

    @property
    def name(self) -> str:
        return (
            "map" if isinstance(self.estimator, reliability.EmbeddingReliability) else "classifier"
        )

    def resolve(self) -> tuple[Steps, Any]:
        """Return all the steps, its own preprocessor among them, and what answers for new rows."""
        estimator = self.estimator
        fitted = estimator.fitted_map() if self.name == "map" else estimator.fitted_classifier()
        if estimator.n_features_in_ != self.steps.n_features:
            raise ValueError(
                f"{type(estimator).__name__} was fitted on {estimator.n_features_in_} columns, but "
                f"the steps before it give {self.steps.n_features}."
            )
        if stays_sparse(fitted.features):
            raise ValueError(
                "A saved model cannot hold a sparse matrix this large. Reduce it first, with "
                "--pca or TruncatedSVD."
            )
        return followed_by(self.steps, getattr(estimator, "preprocessor_", None)), fitted


def model_fields(
    inputs: Inputs, parts: list[Part], donors: Donors | None = None, **record: Any
) -> Tree:
    """Return all that a model's file holds. Without `donors`, the estimators' rows give them."""
    resolved = {part.name: part.resolve() for part in parts}
    n_columns = len(inputs.valid.names)
    donors = donors or _donors(list(resolved.values()), n_columns)
    made = {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"embedtrust": __version__, "python": platform.python_version()}
        | {name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
        "settings": {part.name: _settings(part.estimator) for part in parts},
    }
    return {
        "record": made | record,
        "inputs": inputs.fields(),
        "gaps": donors.fields() | _SCATTERED | {"least_reached": _LEAST_REACHED},
        "errors": ErrorDraws.for_columns(n_columns).fields(),
        "map": None,
        "classifier": None,
    } | {name: {"steps": s.fields(), **fitted.fields()} for name, (s, fitted) in resolved.items()}


def fields_of(objects: tuple[Any, ...]) -> Tree:
    """Return the fields for the arguments of `save_model`."""
    chains = _chains(objects)
    names, named = _column_names(chains)
    position = {name: j for j, name in enumerate(names)}
    parts = []
    for chain in chains:
        own = _names_of(chain)[0] if named else None
        steps = Steps.none(len(names)).then_pick(np.array([position[n] for n in own or names]))
        parts.append(_part(steps, chain))
    resolved = [part.resolve() for part in parts]
    if len(parts) == 2:
        check_same_order(parts[0].estimator.row_names_, parts[1].estimator, "the other's X")
        _check_same_rows(resolved, len(names))

    # A column that the steps leave out is not asked for, and may hold anything.
    used = np.unique(np.concatenate([steps.columns for steps, _ in resolved]))
    least = np.full(len(names), -np.inf)
    for steps, _ in resolved:
        np.maximum.at(least, steps.columns, steps.functions.least)
    valid = ValidValues.of_any_size([names[j] for j in used], least[used])
    parts = [
        Part(replace(steps, columns=used.searchsorted(steps.columns)), estimator)
        for steps, estimator in parts
    ]
    exact = FeatureNames.among(valid.names, names).exact
    return model_fields(Inputs(valid, exact, used, len(names), named, "drop"), parts)


def _chains(objects: tuple[Any, ...]) -> list[list[Any]]:
    """Return each estimator at the end of a list of the steps before it."""
    kinds = reliability.EmbeddingReliability, propagation.PriorWeightedLabelPropagation
    chains: list[list[Any]] = []
    shared: list[Any] = []
    for item in objects:
        branches = _branches(item)
        if chains or any(isinstance(branch[-1], kinds) for branch in branches):
            chains += [shared + branch for branch in branches]
        else:
            shared += flattened(item)
    ends = [chain[-1] for chain in chains] or shared[-1:]
    if strange := [end for end in ends if not isinstance(end, kinds)]:
        raise ValueError(
            f"Cannot save {type(strange[0]).__name__}: it comes last, where a saved model needs an "
            "EmbeddingReliability or a PriorWeightedLabelPropagation. Leave out any steps after or "
            "beside those; of a search, pass best_estimator_."
        )
    if not ends or len({isinstance(end, kinds[0]) for end in ends}) < len(ends):
        given = ", ".join(type(end).__name__ for end in ends) or "nothing"
        raise ValueError(
            "save_model takes a fitted EmbeddingReliability, a fitted "
            f"PriorWeightedLabelPropagation, or one of each; got {given}."
        )
    return chains


def _branches(item: Any) -> list[list[Any]]:
    """Return the steps of `item`: one list, or one for each branch of a closing FeatureUnion."""
    from sklearn.pipeline import FeatureUnion

    if not (chain := flattened(item)):
        return []
    if type(chain[-1]) is not FeatureUnion:
        return [chain]
    parts = [part for _, part in chain[-1].transformer_list if part != "drop"]
    return [chain[:-1] + branch for part in parts for branch in _branches(part)]


def _columns_given(previous: Any, step: Any) -> pd.Index | None:
    """Return the names of what `previous` gives, if `step` was fitted on named columns."""
    if previous is None or not hasattr(step, "feature_names_in_"):
        return None
    # Not get_feature_names_out, which a FunctionTransformer and whatever holds one may lack.
    row = np.ones((1, previous.n_features_in_))
    with warnings.catch_warnings(action="ignore"):
        named = deepcopy(previous).set_output(transform="pandas")
        columns = getattr(previous, "feature_names_in_", None)
        given = named.transform(row if columns is None else pd.DataFrame(row, columns=columns))
    if strange := [name for name in step.feature_names_in_ if name not in given.columns]:
        raise ValueError(
            f"{type(step).__name__} was fitted on the columns {some(strange)}, but the "
            f"{type(previous).__name__} before it gives {some(given.columns, 20)}. Fit it on that "
            "step's output as it is, or fit them as one Pipeline."
        )
    return given.columns


def _part(steps: Steps, chain: list[Any]) -> Part:
    """Follow a chain, matching each step's columns by name to the output of the one before."""
    estimator = chain[-1]
    previous, followed = None, []
    for step in chain:
        if (given := _columns_given(previous, step)) is not None:
            taken = pd.Index(step.feature_names_in_)
            steps = steps.then_pick(given.get_indexer(taken))
            followed.append(taken.get_indexer(given))
        if step is not estimator:
            steps = followed_by(steps, step)
            followed.append(step)
            previous = step if hasattr(step, "n_features_in_") else previous
    part = Part(steps, estimator)
    rows = dense(part.resolve()[1].features)
    followed += flattened(getattr(estimator, "preprocessor_", None))
    check_outputs(followed, rows, type(estimator).__name__)
    return part


def _names_of(chain: list[Any]) -> tuple[list[str] | None, int]:
    """Return the names, if any, and the number of the columns that a chain was fitted on."""
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(chain[-1])
    first = next(step for step in chain if hasattr(step, "n_features_in_"))
    names = getattr(first, "feature_names_in_", None)
    return None if names is None else list(map(str, names)), first.n_features_in_


def _column_names(chains: list[list[Any]]) -> tuple[list[str], bool]:
    names, widths = zip(*map(_names_of, chains), strict=True)
    if not all(names) and len(set(widths)) > 1:
        raise ValueError(
            f"The two estimators take {widths[0]} and {widths[1]} columns. Save each in a Pipeline "
            "that starts from the raw columns, or fit both on DataFrames."
        )
    known = list(dict.fromkeys(name for own in names for name in own or ()))
    return known or numbered_columns(widths[0]), bool(known)


def _check_same_rows(resolved: list[tuple[Steps, Any]], n_columns: int) -> None:
    """Raise if one estimator's rows, taken back to raw columns, do not give the other's."""
    first, second = (fitted.features.shape[0] for _, fitted in resolved)
    if first != second:
        raise ValueError(
            f"The two estimators must be fitted on the same rows; they have {first} and {second}."
        )
    rows = Donors.sample(first, n_columns)[:200]
    for (steps, fitted), (other_steps, other) in (resolved, resolved[::-1]):
        if steps.matrix is not None or not set(other_steps.columns) <= set(steps.columns):
            continue
        raw, wanted = np.zeros((len(rows), n_columns)), dense(other.features[rows])
        raw[:, steps.columns] = steps.functions.inverse(
            steps.undo_scaling(dense(fitted.features[rows]))
        )
        with np.errstate(all="ignore"):
            misses = np.linalg.norm(other_steps.apply(raw) - wanted, axis=1)
        # Loosely, since a randomised PCA moves its own training rows a little.
        spread = np.linalg.norm(wanted - wanted.mean(axis=0), axis=1)
        if not np.median(misses) <= 0.2 * np.median(spread) + 1e-6 * np.abs(wanted).max():
            raise ValueError(
                "The two estimators were not fitted on the same rows of the same raw columns. If "
                "one was given scaled or reduced data, save it in a Pipeline with those steps."
            )


def _donors(resolved: list[tuple[Steps, Any]], n_columns: int) -> Donors:
    """Take the fitted rows back through the steps, since no estimator keeps its raw columns."""
    sample = Donors.sample(resolved[0][1].features.shape[0], n_columns)
    rows, scale = np.empty((len(sample), n_columns)), np.ones(n_columns)
    functions = np.full(n_columns, "none", dtype=object)
    # The last to be written stands: one with a log if there is any, and then the more exact.
    for has_function in (False, True):
        for steps, fitted in sorted(resolved, key=lambda part: part[0].matrix is None):
            own = (steps.functions.names != "none") == has_function
            columns = steps.columns[own]
            rows[:, columns] = steps.undo_scaling(dense(fitted.features[sample]))[:, own]
            scale[columns], functions[columns] = steps.scale[own], steps.functions.names[own]
    projected = all(steps.matrix is not None for steps, _ in resolved)
    return Donors.fit(rows, Functions(functions), scale, projected)


def _settings(estimator: Any) -> dict[str, Any]:
    """The parameters, for people to read. Nothing is rebuilt from them."""
    return {
        name: value if isinstance(value, str | int | float | None) else setting_text(value)
        for name, value in estimator.get_params(deep=False).items()
    }
