"""How well the labelled rows predict each other."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from embedtrust._inference import Spread
from embedtrust._kernels import Similarity
from embedtrust._labels import resolve_priors
from embedtrust._numerics.harmonic import absorption
from embedtrust._numerics.walks import (
    class_scores,
    hide_label,
    probe_groups,
    smoothing_steps,
    trace_walks,
)
from embedtrust._propagation import PriorWeightedLabelPropagation
from embedtrust._validation import check_same_order, row_names
from embedtrust.model_selection._splits import deal_folds

# Hiding each label in turn costs rows x labels**2. Beyond these limits labels go in folds.
_MAX_LABELS = 300
_MAX_WORK = 1e9
_N_FOLDS = 10

Trials = Iterator[tuple[NDArray[np.intp], Spread]]


@dataclass(frozen=True)
class HeldOutResult:
    """The outcome of :func:`leave_one_out`.

    The figures cover the testable rows, and are NaN if there are none.

    Attributes
    ----------
    rows : DataFrame
        One line a labelled row, indexed by its position: ``label``, ``predicted``, the
        ``probability`` of that prediction, ``p_label`` (that of the label) and ``testable``.
        A row that no other label reaches has no prediction, and counts as wrong.
    accuracy, balanced_accuracy, log_loss : float
    accuracy_interval : tuple of float
        Wilson's 95% interval.
    confusion : DataFrame
        Counts by label (rows) and predicted class (columns).
    not_testable : list
        The classes with one example, which cannot be predicted once it is hidden.
    n_folds : int or None
        The number of folds, or None if the labels were hidden one at a time.
    """

    rows: pd.DataFrame
    accuracy: float
    accuracy_interval: tuple[float, float]
    balanced_accuracy: float
    log_loss: float
    confusion: pd.DataFrame
    not_testable: list[Any]
    n_folds: int | None = None


def leave_one_out(
    estimator: PriorWeightedLabelPropagation | Pipeline, X: ArrayLike, y: ArrayLike
) -> HeldOutResult:
    """Hide each label in turn, and predict it from the others.

    Each prediction is that of a new fit in which the row is unlabelled, so its label plays no
    part in the calibration or the priors. All of them follow from one graph and one solve.
    With over 300 labels, or when rows x labels**2 exceeds 1e9, the labels are hidden in ten
    stratified folds instead.

    Parameters
    ----------
    estimator : PriorWeightedLabelPropagation, or a Pipeline that ends in one
        It is not changed. Earlier steps of a Pipeline are fitted without the labels.
    X, y : array-like
        As for ``fit``.

    Returns
    -------
    HeldOutResult
    """
    check_same_order(row_names(X), y, "y")
    model = clone(estimator)
    if isinstance(model, Pipeline):
        X, model = model[:-1].fit_transform(X) if len(model) > 1 else X, model[-1]
    if not isinstance(model, PriorWeightedLabelPropagation):
        raise TypeError(f"Expected a PriorWeightedLabelPropagation, got {type(model).__name__}.")
    features, classes, codes, _ = model._check_inputs(X, y)
    graph = model._make_kernel().fit(features)

    known = np.flatnonzero(codes >= 0)
    testable = known[np.bincount(codes[known])[codes[known]] > 1]
    singly = len(known) <= _MAX_LABELS and len(codes) * len(known) ** 2 <= _MAX_WORK
    trials = (_hide_singly if singly else _hide_folds)(model, graph, codes, testable)

    probabilities = np.full((len(codes), len(classes)), np.nan)
    reached = np.zeros(len(codes), dtype=bool)
    for hidden, spread in trials:
        priors = resolve_priors(model.priors, classes, np.bincount(spread.codes[spread.codes >= 0]))
        probabilities[hidden] = spread.weigh(priors, model.prior_mode).probabilities[hidden]
        reached[hidden] = spread.reached[hidden]

    predicted = classes.astype(object)[probabilities[known].argmax(axis=1)]
    predicted[~reached[known]] = None
    rows = pd.DataFrame(
        {
            "label": classes[codes[known]],
            "predicted": predicted,
            "probability": probabilities[known].max(axis=1),
            "p_label": probabilities[known, codes[known]],
            "testable": np.isin(known, testable),
        },
        index=pd.Index(known, name="row"),
    )
    return _summarize(rows, classes, None if singly else _N_FOLDS)


def _hide_singly(
    model: PriorWeightedLabelPropagation,
    graph: Similarity,
    codes: NDArray[np.intp],
    testable: NDArray[np.intp],
) -> Trials:
    is_known = codes >= 0
    position = np.where(is_known, np.cumsum(is_known) - 1, -1)
    absorbed = absorption(graph.weights, position, model.n_jobs)
    steps = smoothing_steps(_without(codes, testable[:1])) if model.calibrate else 0
    all_walks = trace_walks(graph.weights, absorbed, is_known, steps)
    for row in testable:
        remaining = _without(codes, row)
        groups, is_probe = probe_groups(remaining)
        columns = (groups if model.calibrate else remaining)[is_known]
        merge = (columns[:, None] == np.arange(columns.max() + 1)).astype(float)
        walks = hide_label(all_walks, position[row], merge)
        if walks is None:
            # Its whole component is left unreached, which a fresh solve accounts for.
            yield row, model._propagate(graph, remaining)[1]
            continue
        source = class_scores(walks, remaining, groups, is_probe) if model.calibrate else walks.ends
        yield row, Spread(source, remaining, walks.reached, graph.familiarity, graph.originals)


def _hide_folds(
    model: PriorWeightedLabelPropagation,
    graph: Similarity,
    codes: NDArray[np.intp],
    testable: NDArray[np.intp],
) -> Trials:
    for hidden in deal_folds(testable, codes[testable], _N_FOLDS):
        yield hidden, model._propagate(graph, _without(codes, hidden))[1]


def _without(codes: NDArray[np.intp], rows: NDArray[np.intp]) -> NDArray[np.intp]:
    remaining = codes.copy()
    remaining[rows] = -1
    return remaining


def _summarize(rows: pd.DataFrame, classes: NDArray[Any], n_folds: int | None) -> HeldOutResult:
    tested = rows[rows["testable"]]
    right = tested["label"] == tested["predicted"]
    interval = (np.nan, np.nan)
    if len(tested):
        interval = binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
    confusion = pd.crosstab(tested["label"], tested["predicted"])
    return HeldOutResult(
        rows=rows,
        accuracy=float(right.mean()),
        accuracy_interval=(float(interval[0]), float(interval[1])),
        balanced_accuracy=float(right.groupby(tested["label"]).mean().mean()),
        log_loss=float(-np.log(tested["p_label"].clip(lower=np.finfo(float).eps)).mean()),
        confusion=confusion.reindex(index=classes, columns=classes, fill_value=0),
        not_testable=rows.loc[~rows["testable"], "label"].sort_values().tolist(),
        n_folds=n_folds,
    )
