"""Assembling the page."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from bokeh.resources import Resources
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from embedtrust._io import atomic_file
from embedtrust._pipelines import Step, check_pairing, find_step
from embedtrust._validation import check_ids, check_same_order, row_ids, row_names
from embedtrust.model_selection import describe_methods
from embedtrust.plot import Columns
from embedtrust.plot.palette import FLAG_COLORS, VERDICT_COLORS
from embedtrust.propagation import PriorWeightedLabelPropagation
from embedtrust.reliability import EmbeddingReliability
from embedtrust.report import _provenance, _sections, _tables
from embedtrust.report._columns import add_columns
from embedtrust.report._details import add_details
from embedtrust.report._map_data import map_data
from embedtrust.report._notebook import ReportPath
from embedtrust.report._results import build_results
from embedtrust.report._rows import Rows
from embedtrust.report._wording import percent, setting


def write_report(
    path: str | os.PathLike[str],
    reliability: EmbeddingReliability | Pipeline,
    propagation: PriorWeightedLabelPropagation | Pipeline | None = None,
    *,
    ids: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    color_by: Columns | None = None,
    axes: tuple[int, int] = (0, 1),
    held_out: Any = None,
    sensitivity: Any = None,
    suggestions: pd.DataFrame | None = None,
    tuning: Any = None,
    X_new: ArrayLike | None = None,
    new_ids: ArrayLike | None = None,
    X_new_propagation: ArrayLike | None = None,
    results: pd.DataFrame | None = None,
    settings: Mapping[str, object] | None = None,
    notes: Iterable[str] = (),
    title: str | None = None,
) -> Path:
    """Write one self-contained HTML page about a fitted map.

    The page gives the verdict in plain words, then a map on which clicking a row lights up its
    true neighbours, then the tables, a methods paragraph and the settings. It needs no network
    and no WebGL.

    Parameters
    ----------
    path : path-like
        The file to write. It appears whole or not at all.
    reliability : EmbeddingReliability, or a Pipeline that holds one
        Fitted. Without a null, the page shows scores and no flags.
    propagation : PriorWeightedLabelPropagation, or a Pipeline that holds one, optional
        Fitted on the same rows, in the same order.
    ids : array-like of shape (n_rows,), optional
        A name for each row. By default, the fitted DataFrame's index, or else its position,
        counted from 0.
    labels : array-like of shape (n_rows,), optional
        The known classes, with unlabelled rows marked as for the propagation. By default, the
        labels that the propagation was fitted with.
    groups : array-like of shape (n_rows,), optional
        Cell types, batches or the like, for tables of which fare worst, and of the pairs that
        the map shows falsely.
    color_by : DataFrame, Series or mapping of columns, optional
        Features or other columns of the fitted rows, to colour the map by. The page holds their
        values, and those of no other feature.
    axes : tuple of int, default=(0, 1)
        The two dimensions shown first, of a map that has more.
    held_out : optional
        The result of :func:`~embedtrust.model_selection.leave_one_out`. This and the next two
        must come from ``propagation``.
    sensitivity : optional
        The result of :func:`~embedtrust.model_selection.prior_sensitivity`.
    suggestions : DataFrame, optional
        The result of :func:`~embedtrust.model_selection.suggest_labels`.
    tuning : optional
        The result of :func:`~embedtrust.model_selection.tune`.
    X_new : array-like of shape (n_new, n_features), optional
        New rows to place, flag, classify and mark with stars. They go through a Pipeline's
        earlier steps.
    new_ids : array-like of shape (n_new,), optional
        Their names. By default, the index of ``X_new``.
    X_new_propagation : array-like, optional
        The new rows as the propagation takes them, if that differs from ``X_new``.
    results : DataFrame, optional
        The table of ``results.csv``, if it is already made. It takes the place of ``ids``,
        ``labels``, ``new_ids`` and ``X_new_propagation``, and may have dropped rows as well.
    settings : mapping, optional
        Anything else needed to reproduce the run, listed before the estimators' parameters.
    notes : iterable of str, optional
        Sentences to show under the verdict.
    title : str, optional
        The page's title.

    Returns
    -------
    pathlib.Path
        The file written. A notebook displays it as the page itself.
    """
    mapping = find_step(reliability, EmbeddingReliability, "reliability")
    steps: dict[str, Step[Any]] = {"map": mapping}
    audit = mapping.estimator
    if X_new is None and (new_ids is not None or X_new_propagation is not None):
        raise ValueError("new_ids and X_new_propagation describe X_new, which was not given.")
    check_ids(row_names(X_new), new_ids)
    check_same_order(row_names(X_new), X_new_propagation, "X_new_propagation")
    new = None if X_new is None else mapping.prepare(X_new)
    model = new_for_model = None
    if propagation is not None:
        last = find_step(propagation, PriorWeightedLabelPropagation, "propagation")
        steps["propagation"], model = last, last.estimator
        if X_new is not None:
            new_for_model = last.prepare(X_new if X_new_propagation is None else X_new_propagation)
    check_pairing([*steps.values()], ids, labels=labels, groups=groups, color_by=color_by)

    naming = {"ids": ids, "new_ids": new_ids, "labels": labels}
    if results is None:
        naming["new_ids"] = row_ids(X_new) if new_ids is None else new_ids
        results = build_results(audit, model, new, new_for_model, **naming)
    elif repeated := [name for name, value in naming.items() if value is not None]:
        raise ValueError(f"results already holds the ids and labels; leave out {repeated}.")
    rows = Rows(results, audit, model)
    add_details(
        rows,
        audit,
        model,
        groups=groups,
        held_out=held_out,
        sensitivity=sensitivity,
        suggestions=suggestions,
    )
    columns = add_columns(rows, color_by)
    page = _render(
        title=title or "Map reliability report",
        data=map_data(rows, audit, new, axes) | {"ownColumns": columns},
        notes=[notes] if isinstance(notes, str) else list(notes),
        map=_sections.about_the_map(audit, rows, groups),
        classes=model and _sections.about_the_classes(model, rows, held_out, sensitivity),
        held_out=held_out and _tables.held_out_tables(held_out, rows),
        search=tuning and _sections.about_the_search(audit, tuning),
        methods=describe_methods(reliability, propagation, tuning),
        provenance=_provenance.describe(audit, model, settings, steps),
    )
    with atomic_file(path) as draft:
        draft.write_text(page, encoding="utf-8", newline="")
    written = ReportPath(path)
    written.page = page
    return written


def _render(**content: Any) -> str:
    environment = Environment(
        loader=PackageLoader("embedtrust.report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, setting=setting)
    return environment.get_template("report.html").render(
        flag_colors=FLAG_COLORS,
        verdict_colors=VERDICT_COLORS,
        libraries=Resources(mode="inline", components=["bokeh", "bokeh-api"]).js_raw,
        **content,
    )
