"""A methods paragraph for a paper, from fitted estimators."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from embedtrust._neighbors import check_metric
from embedtrust._pipelines import find_step
from embedtrust._setting_text import setting_text
from embedtrust._settings import is_count
from embedtrust.model_selection._credits import Credits
from embedtrust.model_selection._phrases import counted, listed, method_name, named
from embedtrust.model_selection._tuning_result import (
    TuningResult,
    candidate_names,
    recall_size,
    setting_name,
)
from embedtrust.propagation import PriorWeightedLabelPropagation
from embedtrust.reliability import EmbeddingReliability

_DISTANCES = {
    "cityblock": "Manhattan",
    "sqeuclidean": "squared Euclidean",
    "braycurtis": "Bray-Curtis",
    "cosine": "cosine",
    "correlation": "correlation",
}
_SHUFFLES = {
    "columns": "each feature was shuffled across the rows",
    "rows": "the values within each row were shuffled",
    "centred-rows": "the values within each row were shuffled after centring each feature",
}
_BURST_PAPER = "Cibrario & Negro 2025"
_PRIOR_PAPER = (
    '"Label Propagation for Identifying Gamma-Ray Burst Progenitors from Prompt Emission"'
)


def describe_methods(reliability: Any, propagation: Any = None, tuning: Any = None) -> str:
    """Write a methods paragraph with the settings that were used, versions and citations.

    Parameters
    ----------
    reliability : EmbeddingReliability, a Pipeline that holds one, or None
        Fitted. With ``tuning``, None stands for its best estimator.
    propagation : PriorWeightedLabelPropagation or a Pipeline that holds one, optional
        Fitted.
    tuning : TuningResult, optional

    Returns
    -------
    str
        Plain text: the paragraph on one line, a blank line, and then one reference a line. The
        versions are those installed now. What was done to the table beforehand is yours to add.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from embedtrust import EmbeddingReliability
    >>> from embedtrust.model_selection import describe_methods
    >>> audit = EmbeddingReliability("pca", random_state=0).fit(load_iris().data)
    >>> describe_methods(audit)[:52]
    'The data for the map had 150 rows and 4 features. We'
    """
    if not isinstance(tuning, TuningResult | None):
        raise TypeError(f"tuning must be the result of tune; got {type(tuning).__name__}.")
    if reliability is None and tuning is not None:
        reliability = tuning.best_estimator_
    if reliability is None and propagation is None:
        raise ValueError("There is nothing to describe: pass reliability, propagation or both.")
    credits, sentences = Credits(), list[str]()
    if reliability is not None:
        step = find_step(reliability, EmbeddingReliability, "reliability")
        audit = step.estimator
        sentences += _map(audit, step.earlier, credits, searched=tuning is not None)
        sentences += _search(tuning, audit, credits) if tuning else []
        sentences += [*_scores(audit, credits), *_flags(audit, credits), *_islands(audit)]
        sentences.append(_seed(audit.random_state))
    if propagation is not None:
        last = find_step(propagation, PriorWeightedLabelPropagation, "propagation")
        sentences += _classes(last.estimator, last.earlier, credits)
        sentences += _shares_and_novelty(last.estimator)
    own, *others = credits.versions()
    sentences.append(f"We used {own} with {listed(others)}; settings not given had their defaults.")
    return "\n".join([" ".join(" ".join(sentences).split()), "", *credits.references()])


def _data(purpose: str, model: Any, steps: list[Any], n_rows: int, credits: Credits) -> str:
    names = [named(step, credits, n_rows, reseeded=False) for step in steps]
    after = f"After {' and then '.join(names)}, the" if steps else "The"
    column = "component" if steps and hasattr(steps[-1], "components_") else "feature"
    size = f"{counted(n_rows, 'row')} and {counted(model.n_features_in_, column)}"
    return f"{after} data for the {purpose} had {size}."


def _distance(metric: str) -> str:
    metric = check_metric(metric)
    return f"{_DISTANCES.get(metric, metric.title())} distance"


def _approximate(recall: float) -> str:
    return (
        f"Nearest neighbours came from an approximate search, which found {recall:.1%} of the ten "
        "nearest for a sample of rows."
    )


def _map(
    audit: EmbeddingReliability, steps: list[Any], credits: Credits, *, searched: bool
) -> Iterator[str]:
    n_rows, n_axes = audit.embedding_.shape
    # Other sentences tell these in full.
    told = ["distance", "null", *["tuning"] * searched]
    told += ["features"] * ("preparation" in audit.origin_)
    origin = {name: text for name, text in audit.origin_.items() if name not in told}
    yield origin.pop("preparation", "")
    yield _data("map", audit, steps, n_rows, credits)
    if audit.preprocessor_ is not None:
        preprocessor = named(audit.preprocessor_, credits, n_rows)
        yield f"These were preprocessed with {preprocessor}, and neighbours were taken after that."
    size = f"{n_axes}-dimensional map"
    if audit.embedding_given_:
        clauses = {"map": " ({})", "made by": ", made by {}", "graph": ', from the graph "{}"'}
        known = [form.format(origin.pop(name)) for name, form in clauses.items() if name in origin]
        yield f"We audited an existing {size}{''.join(known)}."
    else:
        yield f"We made a {size} with {named(audit.reducer_, credits, n_rows)}."
    if "tuning" in origin:
        yield f"It was {origin.pop('tuning')}."
    if others := [f"its {name} as {text}" for name, text in origin.items()]:
        yield f"We recorded {listed(others)}."


def _search(tuning: TuningResult, audit: EmbeddingReliability, credits: Credits) -> Iterator[str]:
    table = tuning.cv_results_[~tuning.cv_results_["baseline"]]
    winner = find_step(tuning.best_estimator_, EmbeddingReliability, "tuning").estimator
    is_audited = np.array_equal(winner.embedding_, audit.embedding_, equal_nan=True)
    papers: dict[str, dict[str, None]] = {}
    for reducer in tuning.reducers_:
        papers.setdefault(method_name(reducer), {}).update(dict.fromkeys(credits.use(reducer)))
    methods = [name + f" ({'; '.join(cited)})" * bool(cited) for name, cited in papers.items()]
    names, best = candidate_names(table), table.loc[tuning.best_index_]
    # A lone method that made the audited map has just been cited.
    using = "" if is_audited and len(methods) == 1 else f" The search used {listed(methods)}."
    yield (
        f"{'The settings came from' if is_audited else 'Separately, we ran'} a search over "
        f"{counted(len(table), 'candidate')} ({_grid(table)}), ranked by mean reliability score, "
        f"in which the top of the ranking was repeated with other seeds.{using}"
    )
    if n_out := int(table["ruled_out"].sum()):
        yield (
            f"We ruled out {counted(n_out, 'candidate')} whose recall of each row's "
            f"{recall_size(winner)} nearest neighbours was under "
            f"{100 * tuning.min_recall_ratio:g}% of the highest."
        )
    n_tied = int(table["tied_with_best"].sum()) - 1
    tied = f", and could not be told apart from {counted(n_tied, 'other')}" * bool(n_tied)
    yield (
        f"The best ({names[tuning.best_index_]}) scored {best['mean_score']:z.3f} over "
        f"{counted(best['n_seeds'], 'seed')}{tied}."
    )
    if tuning.beats_existing_ is not None:
        existing = tuning.cv_results_.iloc[-1]
        yield (
            f"It was {'' if tuning.beats_existing_ else 'no '}better overall than an existing map, "
            f"which scored {existing['mean_score']:z.3f} (neighbour recall "
            f"{existing['neighbor_recall']:.1%}, against the best's {best['neighbor_recall']:.1%})."
        )


def _grid(table: pd.DataFrame) -> str:
    """The values that each setting took."""
    values: dict[str, dict[str, None]] = {}
    for params in table["params"]:
        for name, value in params.items():
            values.setdefault(setting_name(name), {})[setting_text(value)] = None
    return "; ".join(f"{name}: {', '.join(tried)}" for name, tried in values.items()) or "as given"


def _scores(audit: EmbeddingReliability, credits: Credits) -> Iterator[str]:
    among = f"a random sample of {audit.n_reference_:,} rows" if audit.sampled_ else "the rows"
    neighbors = (
        f"its {audit.neighborhood:,} nearest neighbours"
        if is_count(audit.neighborhood)
        else f"the nearest {100 * audit.neighborhood:g}% of {among}"
    )
    yield (
        f"Each row was given the reliability score of scDEED ({credits.cite('Xia, Lee & Li 2024')})"
        f": the Pearson correlation between its map distances to {neighbors}, in order of "
        f"{_distance(audit.metric)} in the data, and as many of its smallest map distances. "
        f"A local score used its {audit.neighbors_.shape[1]:,} nearest neighbours."
    )
    if not audit.exact_neighbors_:
        yield _approximate(audit.neighbor_recall_)
    if n_off := int((~np.isfinite(audit.embedding_)).any(axis=1).sum()):
        yield f"The lowest score went to {counted(n_off, 'row')} without finite coordinates."


def _flags(audit: EmbeddingReliability, credits: Credits) -> Iterator[str]:
    if not audit.n_permutations_:
        yield "No null distribution was computed, so rows were not flagged."
        return
    n_copies, shuffle = audit.n_permutations_, str(audit.permute_)
    automatic = ["the kind of shuffle"] * (audit.permute == "auto")
    automatic += ["the number of copies"] * (audit.n_permutations == "auto")
    # Pooling many copies, and shuffling within rows, are that paper's; scDEED does neither.
    follows = n_copies > 1 or shuffle == "rows"
    yield (
        f"The null distribution{f' (after {credits.cite(_BURST_PAPER)})' if follows else ''} came "
        f"from {counted(n_copies, 'copy', 'copies')} of the data in which {_SHUFFLES[shuffle]}"
        + f"; embedtrust chose {listed(automatic)}" * bool(automatic)
        + "."
    )
    how = "in the same way"
    if audit.embedding_given_:
        how = f"with {named(audit.reducer_, credits, len(audit.scores_))},"
    refitted = "preprocessed afresh, " * (audit.preprocessor_ is not None)
    n_scored = audit.n_null_rows_
    part = f" on a sample of {n_scored:,} rows" * (n_scored < len(audit.scores_))
    yield f"{'Each' if n_copies > 1 else 'The'} copy was {refitted}mapped {how} and scored{part}."
    low, high = audit.thresholds_
    yield (
        f"Rows that scored above the null's {audit.trustworthy_quantile:g} quantile ({high:z.3f}) "
        f"were flagged trustworthy, those below its {audit.dubious_quantile:g} quantile "
        f"({low:z.3f}) dubious, and the rest intermediate"
        + (
            ", except that a row which the map had parted from its neighbours in the data was "
            "dubious whatever its score."
            if hasattr(audit, "islands_")
            else "."
        )
    )
    if audit.n_repeats > 1:
        more = counted(audit.n_repeats - 1, "further map")
        yield f"The stability of each flag was measured on {more} of the data, with other seeds."


def _islands(audit: EmbeddingReliability) -> Iterator[str]:
    if not hasattr(audit, "islands_"):
        yield "The map's islands were not checked."
        return
    n_islands = int(audit.islands_.max()) + 1
    yield "embedtrust's islands check, which is not part of scDEED, " + (
        f"found {n_islands:,} islands on the map and tested the gaps between them in the data."
        if n_islands > 1
        else "found the map to be in one piece."
    )


def _seed(random_state: Any) -> str:
    if isinstance(random_state, Integral):
        return f"The audit's random seed was {random_state}."
    return "The audit had no fixed seed, so a rerun may differ."


def _classes(
    model: PriorWeightedLabelPropagation, steps: list[Any], credits: Credits
) -> Iterator[str]:
    n_rows = len(model.reached_)
    given = model.given_labels_[model.label_confidence_ > 0]
    counts = np.array([np.sum(given == name) for name in model.classes_])
    if model.kernel == "precomputed":
        names = [named(step, credits, n_rows, reseeded=False) for step in steps]
        graph = f"precomputed affinities between {n_rows:,} rows"
        graph += f", from {' and then '.join(names)}" * bool(steps)
    else:
        yield _data("classification", model, steps, n_rows, credits)
        graph = _graph(model)
    of_each = listed([f"{n:,} {name}" for n, name in zip(counts, model.classes_, strict=True)])
    yield (
        f"The labels of {counted(counts.sum(), 'row')} ({of_each}) were propagated "
        f"({credits.cite('Zhu & Ghahramani 2002')}) over {graph}."
    )
    if not model.graph_settings_.get("exact", True):
        yield _approximate(model.neighbor_recall_)
    doubtful = model.label_confidence_[
        (model.label_confidence_ > 0) & (model.label_confidence_ < 1)
    ]
    if len(doubtful):
        span = " to ".join(dict.fromkeys(f"{c:.3g}" for c in (doubtful.min(), doubtful.max())))
        yield f"We gave {counted(len(doubtful), 'label')} a chance of being right of only {span}."
    priors = listed(
        [f"{100 * p:.3g}% {name}" for p, name in zip(model.priors_, model.classes_, strict=True)]
    )
    stand_in = f"the labels' counts, plus one each, stood in ({priors})"
    if model.priors is not None:
        yield f"The class priors were {priors}."
    elif model.calibrate and model.prior_mode == "soft":
        yield (
            "No priors were given, so the class borders were pulled weakly towards equal shares"
            + f"; for unreached rows {stand_in}" * (not model.reached_.all())
            + "."
        )
    else:
        yield f"No priors were given, so {stand_in}."
    if model.calibrate:
        yield (
            "Class probabilities came from embedtrust's calibrated rule, which takes the place of "
            f"the prior weighting in {_PRIOR_PAPER}."
        )
    else:
        weight = "a weight" if model.prior_mode == "match" else "its prior over its total mass"
        yield (
            f"Each class's propagated values were multiplied by {weight}, and each row was scaled "
            f"to sum to 1, following {_PRIOR_PAPER}."
        )
    if model.prior_mode == "match":
        yield (
            "In an addition to that method, the classes were weighted so that their predicted "
            "shares matched the priors as nearly as the labels allowed."
        )
    if n_unreached := int((~model.reached_).sum()):
        yield f"The priors were assigned to {counted(n_unreached, 'row')} that no label reached."


def _shares_and_novelty(model: PriorWeightedLabelPropagation) -> Iterator[str]:
    combined = ", and then combined in log odds with a rough prior centred on the given one"
    yield (
        "Each class's share of the rows was estimated from embedtrust's calibrated probabilities, "
        f"made without priors{combined * (model.priors is not None)}; its 90% interval is "
        "empirical, with a width that was fitted to cover 90% on other data sets."
    )
    yield (
        "Each row's novelty, a ranking from 0 to 1, measured how far it lay from all that the "
        "labels covered, and an unlabelled cluster of five or more rows far from every label "
        "counted as a novel group."
    )
    if model.kernel != "knn":
        yield "Shares and novelty were found on the graph of each row's nearest neighbours."


def _graph(model: PriorWeightedLabelPropagation) -> str:
    k = model.graph_settings_["n_neighbors"]
    if model.kernel == "knn":
        return f"a weighted {k}-nearest-neighbour graph, by {_distance(model.metric)}"
    gamma = f"gamma={model.graph_settings_['gamma']:.6g}"
    gamma += f", set from the rows' {k} nearest neighbours" * (model.gamma == "auto")
    return f"a dense Gaussian (RBF) graph of the {_distance(model.metric)}, with {gamma}"
