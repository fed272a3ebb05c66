"""How well the labelled rows predict each other."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from embedtrust._pipelines import ending_in
from embedtrust._validation import check_same_order, row_names
from embedtrust.exceptions import EmbedTrustWarning
from embedtrust.model_selection._fit_record import FitRecord, fit_record
from embedtrust.model_selection._phrases import counted
from embedtrust.model_selection._scorers import log_loss
from embedtrust.propagation import PriorWeightedLabelPropagation

_STANDARD_ERRORS = 3.5  # of two gaps together
_LEAST_GAP = 0.03
_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class HeldOutResult:
    """The outcome of :func:`leave_one_out`.

    The figures cover the testable rows, and are NaN if there are none.

    Attributes
    ----------
    rows : DataFrame
        One line a labelled row, indexed by its name in `X`, or else by its position: ``label``,
        ``predicted``, the ``probability`` of that prediction, ``p_label`` (that of the label),
        ``testable`` and ``position``.
        A row that no other label reaches has no ``predicted`` or ``probability``, and counts as
        wrong.
    accuracy, balanced_accuracy, log_loss : float
    accuracy_interval : tuple of float
        Wilson's 95% interval.
    confusion : DataFrame
        Counts by label (rows) and predicted class (columns).
    not_testable : list
        The classes with one example, which cannot be predicted once it is hidden.
    n_folds : int or None
        The number of folds, or None if the labels were hidden one at a time.
    expected_accuracy : float
        The mean probability of the unlabelled rows' classes: their accuracy, as far as the
        probabilities are calibrated. NaN without calibration, or if every row has a label.
    caution : str or None
        Says so if the labelled rows are easier or harder than the others, as gated and suggested
        ones are. Their accuracy is then not that of the others.
    """

    rows: pd.DataFrame
    accuracy: float
    accuracy_interval: tuple[float, float]
    balanced_accuracy: float
    log_loss: float
    confusion: pd.DataFrame
    not_testable: list[Any]
    n_folds: int | None = None
    expected_accuracy: float = np.nan
    caution: str | None = None
    fit_record: FitRecord | None = field(default=None, repr=False)

    @property
    def beats_guessing(self) -> bool:
        """Whether the lead over always guessing the commonest label is more than luck."""
        return self._against_guessing()[0]

    def describe(self) -> str:
        """Say in one sentence whether the classes did better than guessing."""
        return self._against_guessing()[1]

    def _against_guessing(self) -> tuple[bool, str]:
        tested = self.rows[self.rows["testable"]].reset_index(drop=True)
        if tested.empty:
            return False, "The classes are untested, since no class has two labelled rows."
        commonest = tested["label"].mode()[0]
        right, guessed = tested["label"] == tested["predicted"], tested["label"] == commonest
        times = counted(right.sum(), "time")
        counts = (
            f"with its own label hidden, a labelled row got the right class {times} "
            f"in {len(tested):,}, and always guessing {commonest} would get {guessed.sum():,}."
        )
        if right.sum() <= guessed.sum():
            return False, f"The classes did no better than guessing: {counts}"
        # McNemar's exact test: only the rows that just one of the two gets right tell them apart.
        wins, differing = int((right & ~guessed).sum()), int((right != guessed).sum())
        if binomtest(wins, differing, alternative="greater").pvalue > _SIGNIFICANCE:
            return False, f"The classes' lead over guessing could be luck: {counts}"
        return True, f"The classes did better than guessing: {counts}"


def leave_one_out(
    estimator: PriorWeightedLabelPropagation | Pipeline,
    X: Any = None,
    y: Any = None,
    label_confidence: Any = None,
) -> HeldOutResult:
    """Hide each label in turn, and predict it from the others.

    Each prediction is that of a new fit in which the row is unlabelled, so its label plays no
    part in the calibration or the priors. All of them follow from one graph and one solve.
    With over 300 labels, or when rows x labels x (labels + 25 x classes) exceeds 4e8, the labels
    are hidden in ten stratified folds instead.

    Parameters
    ----------
    estimator : PriorWeightedLabelPropagation, or a Pipeline that ends in one
        It is not changed. Earlier steps of a Pipeline are fitted without the labels.
    X, y, label_confidence : array-like, optional
        As for ``fit``. Without them the estimator must be fitted, and its own graph is used.

    Returns
    -------
    HeldOutResult
    """
    steps, model = ending_in(estimator, PriorWeightedLabelPropagation)
    if X is not None:
        check_same_order(row_names(X), y, "y")
        features = clone(steps[:-1]).fit_transform(X) if len(steps) > 1 else X
        with warnings.catch_warnings(action="ignore", category=EmbedTrustWarning):
            model = clone(model).fit(features, y, label_confidence)

    known, codes, probabilities, reached, n_folds = model.held_out()
    predicted = model.classes_.astype(object)[probabilities.argmax(axis=1)]
    predicted[~reached] = None
    names = model.row_names_ if X is None else row_names(X)
    rows = pd.DataFrame(
        {
            "label": model.classes_[codes],
            "predicted": predicted,
            "probability": np.where(reached, probabilities.max(axis=1), np.nan),
            "p_label": probabilities[np.arange(len(known)), codes],
            "testable": ~np.isnan(probabilities[:, 0]),
            "position": known,
        },
        index=pd.Index(known, name="row") if names is None else names[known],
    )
    result = replace(_summarize(rows, model.classes_, n_folds), fit_record=fit_record(model))
    # A row that no label reaches counts as wrong here too.
    others = np.delete(model.label_distributions_.max(axis=1) * model.reached_, known)
    if not (model.calibrate and len(others)):
        return result
    hidden = rows["probability"].fillna(0)[rows["testable"]].to_numpy()
    caution = _caution(result.accuracy, hidden, others) if len(hidden) else None
    return replace(result, expected_accuracy=float(others.mean()), caution=caution)


def _caution(accuracy: float, hidden: NDArray, others: NDArray) -> str | None:
    """Compare the hidden labels' accuracy and probabilities with the other rows' probabilities."""
    expected = others.mean()
    gaps = np.array([accuracy, hidden.mean()]) - expected
    variances = np.array([expected * (1 - expected), max(hidden.var(), others.var())])
    errors = np.sqrt(variances * (1 / len(hidden) + 1 / len(others))) + 1e-12
    if gaps.prod() <= 0 or abs(gaps[0]) < _LEAST_GAP or abs(sum(gaps / errors)) < _STANDARD_ERRORS:
        return None
    kind, bias = ("easier", "high") if gaps[0] > 0 else ("harder", "low")
    return (
        f"The labelled rows are {kind} than the others, so their accuracy is probably too {bias} "
        f"for those. The probabilities of the unlabelled rows suggest {expected:.0%}."
    )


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
        log_loss=log_loss(tested["p_label"]),
        confusion=confusion.reindex(index=classes, columns=classes, fill_value=0),
        not_testable=rows.loc[~rows["testable"], "label"].sort_values().tolist(),
        n_folds=n_folds,
    )
