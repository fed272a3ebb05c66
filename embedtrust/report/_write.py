"""Assembling the page."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from bokeh.resources import Resources
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import ArrayLike

from embedtrust._io import atomic_file
from embedtrust.plot import check_fitted
from embedtrust.plot.palette import FLAG_COLORS, VERDICT_COLORS
from embedtrust.propagation import PriorWeightedLabelPropagation
from embedtrust.reliability import EmbeddingReliability, comparable_pairs, group_summary
from embedtrust.report import _charts, _provenance, _tables, _verdict
from embedtrust.report._map_data import map_data
from embedtrust.report._rows import collect_rows
from embedtrust.report._wording import group_name, percent, setting


def write_report(
    path: str | os.PathLike[str],
    reliability: EmbeddingReliability,
    propagation: PriorWeightedLabelPropagation | None = None,
    *,
    ids: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    held_out: Any = None,
    tuning: Any = None,
    X_new: ArrayLike | None = None,
    new_ids: ArrayLike | None = None,
    X_new_propagation: ArrayLike | None = None,
    settings: Mapping[str, object] | None = None,
    notes: Iterable[str] = (),
    title: str | None = None,
) -> Path:
    """Write one self-contained HTML page about a fitted map.

    The page gives the verdict in plain words, then a map on which clicking a row lights up its
    true neighbours, then the histograms, tables and settings. It needs no network and no WebGL.

    Parameters
    ----------
    path : path-like
        The file to write. It appears whole or not at all.
    reliability : EmbeddingReliability
        Fitted. Without a null, the page shows scores and no flags.
    propagation : PriorWeightedLabelPropagation, optional
        Fitted on the same rows, in the same order.
    ids : array-like of shape (n_rows,), optional
        A name for each row. By default, its position, counted from 0.
    labels : array-like of shape (n_rows,), optional
        The known classes, with unlabelled rows marked as for the propagation.
    groups : array-like of shape (n_rows,), optional
        Cell types, batches or the like, for tables of which fare worst, and of the pairs that
        the map shows falsely.
    held_out : optional
        The result of :func:`~embedtrust.model_selection.leave_one_out`.
    tuning : optional
        The result of :func:`~embedtrust.model_selection.tune`.
    X_new : array-like of shape (n_new, n_features), optional
        New rows to place, flag, classify and mark with stars.
    new_ids : array-like of shape (n_new,), optional
        Their names.
    X_new_propagation : array-like, optional
        The new rows as the propagation takes them, if that differs from ``X_new``.
    settings : mapping, optional
        Anything else needed to reproduce the run, listed before the estimators' parameters.
    notes : iterable of str, optional
        Sentences to show under the verdict.
    title : str, optional
        The page's title.

    Returns
    -------
    pathlib.Path
        The file written.
    """
    check_fitted(reliability, EmbeddingReliability, "reliability")
    if propagation is not None:
        check_fitted(propagation, PriorWeightedLabelPropagation, "propagation")
    rows = collect_rows(
        reliability,
        propagation,
        ids=ids,
        labels=labels,
        groups=groups,
        X_new=X_new,
        new_ids=new_ids,
        X_new_propagation=X_new_propagation,
    )
    by_group = None if groups is None else group_summary(reliability, groups).rename(group_name)
    checked = hasattr(reliability, "islands_")
    pairs = None if groups is None else comparable_pairs(reliability, groups)
    environment = Environment(
        loader=PackageLoader("embedtrust.report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, setting=setting)
    page = environment.get_template("report.html").render(
        title=title or "Map reliability report",
        island_sentence=reliability.describe_islands() if checked else None,
        island_table=_tables.island_table(reliability) if checked else None,
        verdict_colors=VERDICT_COLORS,
        pair_table=None if pairs is None else _tables.pair_table(pairs),
        headline=_verdict.headline(reliability, propagation),
        flag_counts=_verdict.flag_counts(reliability),
        flag_colors=FLAG_COLORS,
        findings=_verdict.findings(reliability, propagation, held_out, rows, by_group, pairs),
        cautions=[
            *_verdict.cautions(reliability, propagation, rows),
            *([notes] if isinstance(notes, str) else notes),
        ],
        reliability=reliability,
        charts=_charts.histograms(reliability),
        group_table=None if by_group is None else _tables.group_table(by_group, checked),
        class_table=None if propagation is None else _tables.class_table(propagation),
        held_out=None if held_out is None else _tables.held_out_tables(held_out, rows),
        new_table=_tables.new_row_table(rows),
        tuning_chart=None if tuning is None else _charts.tuning_chart(tuning.cv_results_),
        tuning_table=None if tuning is None else _tables.tuning_table(tuning.cv_results_),
        provenance=_provenance.describe(reliability, propagation, settings),
        data=map_data(rows, reliability),
        libraries=Resources(mode="inline", components=["bokeh", "bokeh-api"]).js_raw,
    )
    with atomic_file(path) as draft:
        draft.write_text(page, encoding="utf-8")
    return Path(path)
