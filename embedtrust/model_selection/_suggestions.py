"""What to label next."""

import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_scalar

from embedtrust._labels import as_labels, check_confidence, check_no_placeholder, is_labelled
from embedtrust._pipelines import ending_in
from embedtrust._settings import MAX_SUGGESTIONS, check_settings
from embedtrust._validation import check_features, check_same_order, row_names
from embedtrust.exceptions import EmbedTrustWarning
from embedtrust.model_selection._fit_record import fit_record
from embedtrust.propagation import PriorWeightedLabelPropagation, first_labels

_N_PROBES = 50


def suggest_labels(
    estimator: PriorWeightedLabelPropagation | Pipeline,
    X: Any = None,
    y: Any = None,
    n: int = 10,
    *,
    candidates: Any = None,
    label_confidence: Any = None,
) -> pd.DataFrame:
    """Choose the rows whose labels would most improve the whole classification.

    Each row is chosen as if those before it had been labelled, so the batch is diverse, and any
    start of it is the best batch of that size. Nothing is random.

    Parameters
    ----------
    estimator : PriorWeightedLabelPropagation, or a Pipeline that ends in one
        It is not changed. Its priors may name classes that have no label yet.
    X, y, label_confidence : array-like, optional
        As for ``fit``, but `y` may hold one class or none. Without `y`, a fitted estimator's own
        rows and labels are used (only a Pipeline then needs `X`), and an unfitted one starts from
        no labels.
    n : int, default=10
        How many, up to 1,000. There are fewer if the unlabelled, distinct candidates run out.
    candidates : array-like, optional
        The rows that can still be labelled: a boolean mask, or their names in the index of `X`
        (their positions, if it has none). The other rows still count as rows to classify.

    Returns
    -------
    DataFrame
        Best first, indexed by the rows' names or else positions: the position ``row``, and a
        ``reason`` in words.

    Examples
    --------
    >>> from embedtrust import PriorWeightedLabelPropagation
    >>> from embedtrust.datasets import make_grb_like
    >>> bursts = make_grb_like()
    >>> suggest_labels(PriorWeightedLabelPropagation(), bursts.data, bursts.target, n=5).shape
    (5, 2)
    """
    check_scalar(n, "n", Integral, min_val=1, max_val=MAX_SUGGESTIONS)
    steps, model = ending_in(estimator, PriorWeightedLabelPropagation)
    as_fitted = y is None and hasattr(model, "reached_")
    if y is None and label_confidence is not None:
        raise ValueError("label_confidence needs the labels y.")
    if X is None and not as_fitted:
        raise ValueError("suggest_labels needs X, unless the estimator is fitted and y is None.")
    if X is None and len(steps) > 1 and model.row_names_ is None:
        raise ValueError("A Pipeline does not keep the rows' names, so pass the fitted table X.")
    names = row_names(model if X is None else X)
    check_same_order(names, y, "y")
    check_same_order(names, label_confidence, "label_confidence")
    allowed = _as_mask(candidates, names, len(model.reached_) if X is None else np.shape(X)[0])

    if as_fitted:
        if X is not None:
            check_same_order(model.row_names_, X, "the X given here")
            _check_are_fitted_rows(steps, X)
        found = _choose(model, n, allowed)
    else:
        features = clone(steps[:-1]).fit_transform(X) if len(steps) > 1 else X
        found = _fit_and_choose(clone(model), features, y, label_confidence, allowed, n)
    names = model.row_names_ if names is None and as_fitted else names
    return found.set_axis(found["row"].to_numpy() if names is None else names[found["row"]])


def _fit_and_choose(
    model: PriorWeightedLabelPropagation, X: Any, y: Any, confidence: Any, allowed: NDArray, n: int
) -> pd.DataFrame:
    labels = as_labels(np.full(len(allowed), -1) if y is None else y, len(allowed))
    labelled = is_labelled(labels)
    known = labelled * check_confidence(confidence, labelled)
    classes = pd.unique(labels[known > 0]).tolist()
    if len(classes) < 2:
        check_settings(**model.get_params())
        check_no_placeholder(classes, classes)
        return first_labels(model.get_params(), check_features(model, X), known, allowed, n)

    # Finding a class's first label is what this is for, so its prior may come before it.
    if isinstance(model.priors, Mapping | pd.Series):
        priors = {name: share for name, share in model.priors.items() if name in classes}
        model.set_params(priors=priors)
    elif model.priors is not None and np.size(model.priors) > len(classes):
        model.set_params(priors=None)
    with warnings.catch_warnings(action="ignore", category=EmbedTrustWarning):
        return _choose(model.fit(X, labels, confidence), n, allowed)


def _choose(model: PriorWeightedLabelPropagation, n: int, allowed: NDArray) -> pd.DataFrame:
    found = model.next_labels(n, allowed)
    found.attrs["fit_record"] = fit_record(model)  # so that another's report can refuse them
    return found


def _as_mask(candidates: Any, names: pd.Index | None, n_rows: int) -> NDArray[np.bool_]:
    if candidates is None:
        return np.ones(n_rows, dtype=bool)
    given = pd.Index(list(candidates) if isinstance(candidates, set) else candidates)
    if given.inferred_type == "boolean":
        check_same_order(names, candidates, "candidates")
        if len(given) != n_rows:
            raise ValueError(f"candidates has {len(given)} entries for {n_rows} rows.")
        return given.to_numpy(dtype=bool, na_value=False)
    if len(given) == n_rows > 2 and given.isin([0, 1]).all():
        raise ValueError("candidates holds only 0 and 1. For a mask, pass candidates == 1.")
    rows = pd.RangeIndex(n_rows) if names is None else names
    if len(unknown := given[~given.isin(rows)]):
        kind = "positions of rows" if names is None else "names in the index of X"
        raise ValueError(
            f"candidates must be a boolean mask, or {kind}; got {unknown.tolist()[0]!r}."
        )
    return rows.isin(given)


def _check_are_fitted_rows(steps: Pipeline, X: Any) -> None:
    """Raise if `X` is another table, whose rows would be named after the fitted ones' positions."""
    fitted = steps[-1].label_distributions_
    probes = np.linspace(0, len(fitted) - 1, _N_PROBES).astype(int)
    # Duplicates with labels of their own, and a randomised PCA, move some rows a little.
    if np.shape(X)[0] != len(fitted) or (
        np.abs(steps.predict_proba(_safe_indexing(X, probes)) - fitted[probes]).max(axis=1).mean()
        > 0.05
    ):
        raise ValueError(
            "X is not the table that the estimator was fitted on. To choose among other rows, "
            "pass all the rows with their labels y, and name the choice with candidates=."
        )
