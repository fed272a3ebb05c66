"""From a study and the options to fitted estimators."""

import warnings
from argparse import Namespace
from dataclasses import KW_ONLY, dataclass
from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from embedtrust._fields import Fields, Tree
from embedtrust._neighbors import METRICS
from embedtrust._results import result_table
from embedtrust.cli._model import check_model_size, run_fields, widen_filled_rows
from embedtrust.cli._preparation import describe_preparation
from embedtrust.cli._study import Study
from embedtrust.exceptions import EmbedTrustWarning
from embedtrust.model_selection import leave_one_out, prior_sensitivity, suggest_labels, tune
from embedtrust.propagation import PriorWeightedLabelPropagation, natural_gamma
from embedtrust.reducers import make_reducer
from embedtrust.reliability import EmbeddingReliability, check_audit
from embedtrust.saved import Answers, Predictor

_GAMMA_LATITUDE = 100  # which is tenfold in distance


@dataclass
class Classes:
    """The classifier, the PCA before it if there is one, and what was asked of it."""

    propagation: PriorWeightedLabelPropagation | None = None
    pca: Any = None
    held_out: Any = None
    sensitivity: Any = None
    suggestions: Any = None

    @property
    def classifier(self) -> Any:
        """The propagation, after its PCA if it has one."""
        return make_pipeline(self.pca, self.propagation) if self.pca else self.propagation


@dataclass
class Analysis(Classes):
    """Everything that a command computed."""

    _: KW_ONLY
    reliability: EmbeddingReliability
    tuning: Any
    table: pd.DataFrame  #: of the fitted rows
    model: Tree | None = None  #: the fields of a saved model, if one was needed
    answers: Answers | None = None  #: for the rows of --new


def analyse(options: Namespace, study: Study) -> Analysis:
    """Check the settings against the data, then do the quick work, and then the long."""
    audit, X, tuning = _build_reliability(options, study), study.rows.X, None
    if options.save_model:
        check_model_size(X, audit.preprocessor)
    if options.command == "tune" and not options.grid:
        _check_default_grid(audit.reducer)
    classes = Classes()
    if options.classifies:
        check_audit(clone(audit), X, embedding=study.embedding)
        classes = _classify(options, study, audit)
    if options.command == "tune":
        grid = {
            name if name == "reducer" else f"reducer__{name.removeprefix('reducer__')}": values
            for name, values in options.grid
        }
        tuning = tune(audit, X, grid or None, embedding=study.embedding)
    audit = tuning.best_estimator_ if tuning else audit.fit(X, embedding=study.embedding)
    if preparation := describe_preparation(study):
        audit.origin_["preparation"] = preparation  # for the report's methods paragraph
    table = result_table(audit, classes.propagation)
    analysis = Analysis(**vars(classes), reliability=audit, tuning=tuning, table=table)
    if options.save_model or study.new:
        # New rows go through the model's fields, so that `predict` cannot come to differ.
        parts = (None, audit), (classes.pca, classes.propagation)
        analysis.model = run_fields(options, study, *parts)
        model = Predictor.restore(Fields(analysis.model))
        analysis.answers = model.answer(study.new.rows) if study.new else None
    return analysis


def _check_default_grid(reducer: Any) -> None:
    if not getattr(reducer, "default_grid", None):
        raise ValueError(
            f"{type(reducer).__name__} has no default grid. Name the settings to try, with "
            "--grid NAME=VALUE,VALUE."
        )


def _given(**settings: Any) -> dict[str, Any]:
    """Leave out the options that were not given, so that each default stands in one place."""
    return {name: value for name, value in settings.items() if value is not None}


def _build_reducer(options: Namespace, study: Study) -> Any:
    name = options.reducer or (study.scanpy and study.scanpy.reducer)
    audited = None if options.command == "tune" else study.embedding
    if audited is not None and name is None and options.flags:
        raise ValueError(
            "An existing map needs --reducer, and --reducer-param for any settings that it was "
            "made with: shuffled data is mapped in the same way, and a UMAP null says nothing "
            "about a t-SNE map."
        )
    name, given = name or "umap", dict(options.reducer_param)
    params = study.scanpy.settings_for(name) if study.scanpy else {}
    if {"min_dist", "spread"} & set(given):  # they replace a recorded curve
        params = {key: value for key, value in params.items() if key not in ("a", "b")}
    reducer = make_reducer(name, **params | given)
    if study.embedding is not None and hasattr(reducer, "n_components"):
        reducer.n_components = given.get("n_components", study.embedding.shape[1])

    n_axes = getattr(reducer, "n_components", None)
    if options.axes != (0, 1) and isinstance(n_axes, int) and max(options.axes) >= n_axes:
        raise ValueError(f"--axes names axis {max(options.axes) + 1}, but the map has {n_axes}.")
    return reducer


def _build_preprocessor(options: Namespace, study: Study) -> Any:
    if not options.pca:
        return study.scanpy and study.scanpy.preprocessor
    n_rows, n_features = study.rows.X.shape
    if options.pca > min(n_rows, n_features):
        raise ValueError(
            f"--pca is {options.pca}, but the table has {n_rows:,} rows of {n_features:,} features."
        )
    return PCA(options.pca, random_state=options.seed)


def _scoring_metric(options: Namespace, study: Study, reducer: Any) -> str:
    metric = options.metric or (study.scanpy.metric if study.scanpy else "euclidean")
    own = getattr(reducer, "metric", None) or metric
    if own == "minkowski":  # scikit-learn's default
        own = {1: "manhattan", 2: "euclidean"}.get(getattr(reducer, "p", 2), own)
    if not options.metric and own in METRICS and METRICS[own] != METRICS.get(metric, metric):
        warnings.warn(
            f"The reducer uses {own} distances, but the scores use {metric} distances. "
            f"--metric {own} scores as the reducer does; --metric {metric} keeps this.",
            EmbedTrustWarning,
            stacklevel=1,
        )
    return metric


def _build_reliability(options: Namespace, study: Study) -> EmbeddingReliability:
    reducer = _build_reducer(options, study)
    return EmbeddingReliability(
        reducer,
        metric=_scoring_metric(options, study, reducer),
        preprocessor=_build_preprocessor(options, study),
        permute=options.permute,
        n_permutations=options.permutations if options.audits else 0,
        n_repeats=options.repeats if options.flags else 1,
        check_islands=options.check_islands,
        n_jobs=options.jobs,
        random_state=options.seed,
        verbose=int(not options.quiet),
        **_given(
            neighborhood=options.neighborhood,
            local_neighborhood=options.local_neighborhood,
            dubious_quantile=options.dubious_quantile,
            trustworthy_quantile=options.trustworthy_quantile,
            max_reference=options.max_reference,
        ),
    )


def _prior_ranges(options: Namespace, study: Study) -> dict[str, tuple[float, float]]:
    """Return the ranges as fractions; they are given on the scale of the priors."""
    total = sum((study.priors or {}).values())
    for name, (low, high) in options.prior_range:
        if not 0 < low <= high < total:
            raise ValueError(
                f"--prior-range {name}={low:g}:{high:g} must lie between 0 and {total:g}, "
                "the sum of --priors."
            )
    return {name: (low / total, high / total) for name, (low, high) in options.prior_range}


def _check_paper_gamma(model: PriorWeightedLabelPropagation, X: Any) -> None:
    """Say how a gamma that the user did not choose suits the features' units; stop if it cannot."""
    natural = natural_gamma(X, model.n_neighbors, model.metric)
    message = (
        f"--paper grb takes gamma={model.gamma}, whose effect depends on the features' scale. For "
        f"these features, --gamma auto would take {natural:.3g}"
    )
    if not natural / _GAMMA_LATITUDE < float(model.gamma) < natural * _GAMMA_LATITUDE:
        raise ValueError(
            f"{message}. Pass that, --standardise, or --gamma {model.gamma} to insist."
        )
    warnings.warn(f"{message}.", EmbedTrustWarning, stacklevel=1)


def _classify(options: Namespace, study: Study, reliability: EmbeddingReliability) -> Classes:
    """Propagate the labels over the features, after any PCA. The map is only for looking."""
    ranges = _prior_ranges(options, study)
    X, y, pca = study.rows.X, study.rows.y, None
    if reliability.preprocessor is not None:
        pca = clone(reliability.preprocessor).fit(X)
        X = pca.transform(X)
    propagation = PriorWeightedLabelPropagation(
        study.priors,
        kernel=options.kernel,
        gamma=options.gamma,
        metric=reliability.metric,
        calibrate=options.calibrate,
        prior_mode=options.prior_mode,
        n_jobs=options.jobs,
        random_state=options.seed,
        **_given(n_neighbors=options.neighbors),
    )
    if options.paper_gamma and options.kernel == "rbf":
        _check_paper_gamma(propagation, X)
    propagation.fit(X, y, study.confidence)
    sensitivity = prior_sensitivity(propagation, ranges) if ranges else None
    held_out = None if options.no_held_out else leave_one_out(propagation)
    widen_filled_rows(options, study, pca, propagation)
    suggestions = suggest_labels(propagation, candidates=study.candidates)
    return Classes(propagation, pca, held_out, sensitivity, suggestions)
