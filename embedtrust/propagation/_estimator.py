"""Classify every row from a few labelled ones and rough class shares."""

import warnings
from collections.abc import Iterator, Mapping
from copy import copy
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_scalar, gen_batches
from sklearn.utils.validation import check_is_fitted

from embedtrust._labels import (
    as_labels,
    check_confidence,
    encode_labels,
    is_labelled,
    resolve_priors,
)
from embedtrust._progress import stage
from embedtrust._settings import check_settings
from embedtrust._validation import check_features, check_same_order, row_names, whole_or_nothing
from embedtrust.exceptions import EmbedTrustWarning
from embedtrust.propagation._evidence import Evidence, propagate
from embedtrust.propagation._findings import Findings
from embedtrust.propagation._fitted_classifier import FittedClassifier
from embedtrust.propagation._graph import (
    BATCH_SIZE,
    NeighborKernel,
    NewAffinities,
    SimilarityGraph,
    make_kernel,
)
from embedtrust.propagation._held_out import HeldOutLabels, hold_out
from embedtrust.propagation._inference import Inference, infer
from embedtrust.propagation._labelling import Labels
from embedtrust.propagation._suggestions import next_labels
from embedtrust.propagation._summary import class_table, describe_groups, group_table


class PriorWeightedLabelPropagation(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Spread a few labels over a similarity graph, then weight the classes by their priors.

    1. Propagate the labels over a graph of the features, which gives ``P``, rows x classes.
    2. Multiply each class's column by its prior over its mass, the column's sum.
    3. Scale each row to sum to 1.

    With few labels ``P`` is nearly flat and the priors swamp it. So by default steps 2 and 3 give
    way to a calibrated rule: borders go midway between the classes, priors move them only so far
    and never across another class's labels, and confidence follows from how well the labels
    predict each other and how near they are.

    Parameters
    ----------
    priors : mapping, array-like or None, default=None
        Each class's expected share, on any positive scale: ``{class: share}``, or an array in
        the order of ``classes_``. With None no class is favoured at the borders; where a prior
        cannot be done without, the labels' counts, plus one each, stand in.
    kernel : {"knn", "rbf", "precomputed"}, default="knn"
        A sparse graph of nearest neighbours; the dense ``exp(-gamma * distance**2)``; or `X`
        itself as non-negative affinities to the fitted rows. Dense graphs take 10,000 rows at most.
    n_neighbors : int, default=10
        Neighbours of each row. Suggestions, novelty and shares use them with every kernel.
    gamma : float or "auto", default="auto"
        For ``"rbf"``. ``"auto"`` is 4 over the squared median distance to the last neighbour.
    metric : str, default="euclidean"
        Distance between rows.
    calibrate : bool, default=True
        False applies steps 2 and 3 to ``P`` as it is, which is the published method.
    prior_mode : {"soft", "match"}, default="soft"
        ``"match"`` moves the borders until the predicted class shares equal the priors, as far as
        the labels allow. Use it only for shares that you know.
    n_jobs : int or None, default=None
        Threads for the neighbour search and the solve. None takes every core.
    random_state : int, RandomState or None, default=None
        Seeds the approximate neighbour search of large data. Nothing else is random.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    label_distributions_ : ndarray of shape (n_samples, n_classes)
        The final probabilities. A labelled row keeps its label; an unreached row has the priors.
    transduction_ : ndarray of shape (n_samples,)
        Each row's most probable class.
    propagated_ : ndarray of shape (n_samples, n_classes)
        ``P`` of step 1, converged; zero in unreached rows.
    class_mass_ : ndarray of shape (n_classes,)
        The masses of step 2 or, if calibrated, the sums of the inferred probabilities.
    priors_ : ndarray of shape (n_classes,)
        The priors, summing to 1.
    reached_ : ndarray of shape (n_samples,)
        False where no path in the graph leads to a label.
    novelty_ : ndarray of shape (n_samples,)
        From 0 to 1: how far each row lies from all that the labels cover.
    novel_groups_ : ndarray of shape (n_samples,)
        Each row's line in :meth:`novel_groups`, or -1.
    given_labels_ : ndarray of shape (n_samples,)
        The labels that the fit used, with None for a row without one.
    label_confidence_ : ndarray of shape (n_samples,)
        Each label's chance of being right; 0 for a row without one.
    graph_settings_ : dict
        The ``n_neighbors`` and ``gamma`` that the graph really has, and whether its search for
        neighbours was ``exact``, as far as the kernel has them.
    neighbor_recall_ : float
        The share of rows' ten nearest neighbours that the search finds: 1.0 if it is exact, and
        otherwise measured on 1,000 rows.
    row_names_ : Index or None
        The index of `X`, if it was a DataFrame.

    Examples
    --------
    >>> from embedtrust.datasets import GRB_PRIORS, make_grb_like
    >>> bursts = make_grb_like()
    >>> model = PriorWeightedLabelPropagation(GRB_PRIORS).fit(bursts.data, bursts.target)
    >>> model.label_distributions_.shape
    (2512, 4)
    """

    def __init__(
        self,
        priors: Mapping[Any, float] | ArrayLike | None = None,
        *,
        kernel: str = "knn",
        n_neighbors: int = 10,
        gamma: float | str = "auto",
        metric: str = "euclidean",
        calibrate: bool = True,
        prior_mode: str = "soft",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.priors = priors
        self.kernel = kernel
        self.n_neighbors = n_neighbors
        self.gamma = gamma
        self.metric = metric
        self.calibrate = calibrate
        self.prior_mode = prior_mode
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, label_confidence: ArrayLike | None = None) -> Self:
        """Classify the rows of `X`; in `y`, -1, "-1", None, NaN, pd.NA and "" mean unlabelled.

        `label_confidence` has one entry a row: its label's chance of being right, from 0 to 1.
        A missing entry is 1, and 0 is as good as no label.
        """
        with whole_or_nothing(self), stage("classifying"):
            check_settings(**self.get_params(deep=False))
            self.row_names_ = row_names(X)
            features = check_features(self, X, reset=True)
            labels = self._read_labels(y, label_confidence, features.shape[0])
            self._kernel = make_kernel(self.get_params(deep=False))
            self._propagate(self._kernel.fit(features), *labels)
            self.graph_settings_ = self._kernel.settings()
            self.neighbor_recall_ = self._kernel.recall()
            self._apply_priors()
        self._warn_of_shortfalls()
        return self

    def with_labels(self, y: ArrayLike, label_confidence: ArrayLike | None = None) -> Self:
        """Return a copy fitted to other labels of the same rows, on the same graph."""
        check_is_fitted(self)
        return copy(self)._relabel(y, label_confidence)  # noqa: SLF001  (our own copy)

    def with_priors(self, priors: Mapping[Any, float] | ArrayLike | None) -> Self:
        """Return a copy fitted with other priors, without propagating the labels again."""
        check_is_fitted(self)
        return copy(self).set_params(priors=priors)._apply_priors()  # noqa: SLF001  (our own copy)

    @stage("holding out labels")
    def held_out(self) -> HeldOutLabels:
        """Predict each labelled row as a fit would in which that row had no label.

        `~embedtrust.model_selection.leave_one_out` gives the same as a table, with its figures.
        """
        check_is_fitted(self)
        return hold_out(self._evidence, self._infer, self.n_jobs)

    @stage("choosing rows to label")
    def next_labels(self, n: int, allowed: NDArray[np.bool_]) -> pd.DataFrame:
        """Choose up to `n` of the `allowed` rows to label next.

        `~embedtrust.model_selection.suggest_labels` checks the arguments, and names the rows.
        """
        check_is_fitted(self)
        evidence = self._findings.evidence
        inference = self._inference if evidence is self._evidence else self._infer(evidence)
        return next_labels(self._findings, inference.probabilities, self.classes_, allowed, n)

    def fit_transform(
        self, X: ArrayLike, y: Any = None, label_confidence: ArrayLike | None = None
    ) -> NDArray[np.float64]:
        """Fit, and return class probabilities that hold no row's own label, for a later step.

        Labelled rows are cross-fitted, as in scikit-learn's ``TargetEncoder``: each gets what the
        other labels say of it, or the priors if it is its class's only one.
        """
        probabilities = self.fit(X, y, label_confidence).label_distributions_.copy()
        rows, _, hidden, *_ = self.held_out()
        probabilities[rows] = np.where(np.isnan(hidden), self.priors_, hidden)
        return probabilities

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return class probabilities, each row's from its neighbours among the fitted rows.

        A row equal to a fitted row gets that row's values, and one that no label reaches (see
        :meth:`reaches`) gets the priors.
        """
        return self._extend(X)[0]

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return the class probabilities of :meth:`predict_proba`."""
        return self.predict_proba(X)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return each row's most probable class, with a warning if no label reaches some."""
        probabilities, reached = self._extend(X)
        if unreached := np.flatnonzero(~reached).tolist():
            warnings.warn(
                f"No label reaches {len(unreached)} of {len(reached)} rows (the first is row "
                f"{unreached[0]}), so their class is only that of the largest prior. "
                "reaches(X) says which they are.",
                EmbedTrustWarning,
                stacklevel=2,
            )
        return self.classes_[probabilities.argmax(axis=1)]

    def reaches(self, X: ArrayLike) -> NDArray[np.bool_]:
        """Say which rows a label reaches.

        None reaches a row whose neighbours are all unreached, or whose nearest neighbour is over
        3.15 times as far away as the radius of those neighbours' own neighbourhoods.
        """
        return self._extend(X)[1]

    @property
    def given_labels_(self) -> NDArray[np.object_]:
        """The labels that the fit used, with None for a row without one."""
        check_is_fitted(self)
        labels, given = self._evidence.labels, np.full(len(self.reached_), None)
        given[labels.rows] = self.classes_.astype(object)[labels.codes]
        return given

    @property
    def novelty_(self) -> NDArray[np.float64]:
        """From 0 to 1: how far each fitted row lies from all that the labels cover."""
        check_is_fitted(self)
        return self._findings.novelty.fitted

    @property
    def novel_groups_(self) -> NDArray[np.intp]:
        """Each fitted row's line in :meth:`novel_groups`, or -1."""
        check_is_fitted(self)
        return self._findings.groups

    def novelty(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return the novelty of any rows. One that equals a fitted row gets that row's."""
        return np.concatenate([self._findings.novelty.of_new(new) for new in self._relate(X)])

    def novel_groups(self, ids: ArrayLike | None = None) -> pd.DataFrame:
        """Tabulate the clusters that are far from every label, from the largest.

        The columns are ``rows``, their median ``novelty``, the class most often ``predicted`` for
        them, and a ``typical_row`` to label: one of `ids`, else its name in `X` or its position.
        """
        check_is_fitted(self)
        names = self.row_names_ if ids is None else pd.Index(ids)
        if names is not None and len(names) != len(self.reached_):
            raise ValueError(f"ids has {len(names)} entries for {len(self.reached_)} rows.")
        return group_table(self._findings, self.transduction_, names)

    def describe_novelty(self, ids: ArrayLike | None = None) -> str | None:
        """Put :meth:`novel_groups` into words, or return None if there are none."""
        return describe_groups(self.novel_groups(ids))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy on the labelled rows of `X`, or NaN if it has none."""
        check_same_order(row_names(X), y, "y")
        predicted = self.classes_[self.predict_proba(X).argmax(axis=1)]
        labels = as_labels(y, np.shape(X)[0])
        known = is_labelled(labels)
        if not known.any():
            return np.nan
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(predicted[known] == labels[known], weights=weights))

    def summary(self, threshold: float = 0.99) -> pd.DataFrame:
        """Tabulate each class: its labels, its prior, and its shares of the rows.

        ``share`` is the class's estimated share of the rows, and ``share_low`` to ``share_high``
        a 90% interval that allows for the luck of the labels and for rough priors. Where
        ``echoes_prior`` is true, the share says more of the prior than of the data.

        ``most_probable_share`` is the share of all rows where it is the most probable class, and
        ``confident_share`` that of the unlabelled rows where its probability exceeds `threshold`.
        Rows that no label reaches count in neither, but in a last line ``"(unreached)"``, present
        if there are any. Without priors, a column ``prior_from`` says what stood in for them.
        """
        check_is_fitted(self)
        check_scalar(threshold, "threshold", Real, min_val=0, max_val=1)
        shares = self._findings.shares.given(resolve_priors(self.priors, self.classes_))
        table = class_table(self._evidence, self._inference, threshold).assign(**shares._asdict())
        table.index = self.classes_
        if not self.reached_.all():
            counted = [0, 0, np.mean(~self.reached_), 0]
            table.loc["(unreached)"] = [*counted, np.nan, np.nan, np.nan, False]
        if self.priors is None:
            table["prior_from"] = "label counts"
        return table.astype({"labelled": int, "echoes_prior": bool}).rename_axis("class")

    def fitted_classifier(self) -> FittedClassifier:
        """Return the parts that answer for new rows, which are what a saved model keeps.

        :meta private:
        """
        check_is_fitted(self)
        if not isinstance(self._kernel, NeighborKernel):
            raise ValueError(
                "Cannot save a classifier with kernel='precomputed': it has no features by which "
                "to relate new rows."
            )
        answering = self._kernel, self._inference.extend, self._findings.novelty
        return FittedClassifier(self.classes_.tolist(), *answering)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Name the columns of :meth:`transform`: ``p_<class>``."""
        check_is_fitted(self)
        # The mixin is scikit-learn's public way to check `input_features` against the fitted names.
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.array([f"p_{name}" for name in self.classes_], dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "label_distributions_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.kernel == "precomputed"
        return tags

    def _read_labels(self, y: ArrayLike, confidence: Any, n_rows: int) -> tuple[NDArray, NDArray]:
        """Return each row's class code and confidence, having checked that the priors fit them."""
        check_same_order(self.row_names_, y, "y")
        check_same_order(self.row_names_, confidence, "label_confidence")
        labels = as_labels(y, n_rows)
        confidence = check_confidence(confidence, is_labelled(labels))
        self.classes_, codes = encode_labels(np.ma.array(labels, mask=confidence == 0))
        resolve_priors(self.priors, self.classes_)
        return codes, confidence

    def _relabel(self, y: ArrayLike, confidence: Any) -> Self:
        self._propagate(self._evidence.graph, *self._read_labels(y, confidence, len(self.reached_)))
        return self._apply_priors()

    def _propagate(self, graph: SimilarityGraph, codes: NDArray, confidence: NDArray) -> None:
        labels = Labels.of(graph, codes, confidence)
        self._evidence = propagate(graph, labels, self.calibrate, self.n_jobs)
        self._findings = Findings(self._evidence, self.n_jobs)
        self.propagated_, self.reached_ = self._evidence.propagated, self._evidence.reached
        self.label_confidence_ = np.where(codes >= 0, confidence, 0.0)

    def _infer(self, evidence: Evidence) -> Inference:
        return infer(evidence, resolve_priors(self.priors, self.classes_), self.prior_mode)

    def _apply_priors(self) -> Self:
        self._inference = self._infer(self._evidence)
        self.priors_, self.class_mass_ = self._inference.priors, self._inference.mass
        self.label_distributions_ = self._inference.probabilities
        self.transduction_ = self.classes_[self.label_distributions_.argmax(axis=1)]
        return self

    def _warn_of_shortfalls(self) -> None:
        if unreached := np.count_nonzero(~self.reached_):
            warnings.warn(
                f"No label reaches {unreached} of {len(self.reached_)} rows, which get the priors. "
                "Label one of them, or join them up with more neighbours or a wider kernel.",
                EmbedTrustWarning,
                stacklevel=3,
            )
        if self.prior_mode == "match":
            winners = self.label_distributions_[self.reached_].argmax(axis=1)
            shares = np.bincount(winners, minlength=len(self.classes_)) / len(winners)
            if np.abs(shares - self.priors_).max() > 0.01 + 1 / len(winners):
                warnings.warn(
                    f"The predicted shares {shares.round(3).tolist()} cannot match the priors "
                    f"{self.priors_.round(3).tolist()}: the labels, or rows that the graph "
                    "cannot tell apart, do not divide that way.",
                    EmbedTrustWarning,
                    stacklevel=3,
                )

    def _extend(self, X: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return the probabilities of any rows, and whether a label reaches them."""
        found = [self._inference.extend(new) for new in self._relate(X)]
        probabilities, reached = map(np.concatenate, zip(*found, strict=True))
        return probabilities, reached

    def _relate(self, X: ArrayLike) -> Iterator[NewAffinities]:
        """Relate any rows to the fitted ones, batch by batch."""
        check_is_fitted(self)
        features = check_features(self, X, reset=False)
        batches = gen_batches(features.shape[0], BATCH_SIZE)
        return (self._kernel.relate(features[rows]) for rows in batches)
