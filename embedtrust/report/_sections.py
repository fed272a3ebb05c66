"""The sentences, tables and charts that the templates set out, gathered by subject."""

from typing import Any

from numpy.typing import ArrayLike

from embedtrust.propagation import PriorWeightedLabelPropagation
from embedtrust.reliability import EmbeddingReliability, comparable_pairs, group_summary
from embedtrust.report import _charts, _classes, _tables, _tuning, _verdict
from embedtrust.report._rows import Rows
from embedtrust.report._wording import Lead


def about_the_map(
    reliability: EmbeddingReliability, rows: Rows, groups: ArrayLike | None
) -> dict[str, Any]:
    """The flags, islands, groups and new rows."""
    checked = hasattr(reliability, "islands_")
    by_group = pairs = None
    if groups is not None:
        by_group = group_summary(reliability, rows.table["group"].to_numpy(object)[rows.fitted])
        pairs = comparable_pairs(reliability, groups)
    return {
        "reliability": reliability,
        "island_sentence": reliability.describe_islands() if checked else None,
        "headline": _verdict.headline(reliability),
        "flag_counts": _verdict.flag_counts(reliability),
        "findings": _verdict.findings(reliability, rows, by_group, pairs),
        "row_findings": _verdict.row_findings(rows),
        "cautions": _verdict.cautions(reliability, rows),
        "charts": _charts.histograms(reliability),
        "island_table": _tables.island_table(reliability, rows) if checked else None,
        "group_table": None if by_group is None else _tables.group_table(by_group, rows),
        "pair_table": None if pairs is None else _tables.pair_table(pairs),
        "new_table": _tables.new_row_table(rows),
        "suggestion_table": _tables.suggestion_table(rows),
    }


def about_the_classes(
    propagation: PriorWeightedLabelPropagation, rows: Rows, held_out: Any, sensitivity: Any
) -> dict[str, Any]:
    """The classes' shares, and how far they can be relied on."""
    summary = propagation.summary()
    classes = summary.iloc[: len(rows.classes)]  # without the line of the unreached rows
    # The sentence puts "row" before each id.
    novel = propagation.describe_novelty(
        rows.table["id"].iloc[rows.fitted].str.removeprefix("row ")
    )
    if propagation.priors is None and not _classes.counts_stand_in(propagation):
        summary = summary.drop(columns="prior")
    return {
        "headline": _classes.class_headline(classes, len(rows.fitted)),
        "leads": [
            _classes.class_verdict(held_out),
            *([Lead(novel, True, {"data-list": "novel_group"})] if novel else []),
        ],
        "findings": _classes.class_findings(classes, held_out, sensitivity),
        "cautions": _classes.class_cautions(propagation, classes),
        "table": _tables.class_table(summary, held_out, rows),
        "prior_table": None if sensitivity is None else _tables.prior_table(sensitivity),
    }


def about_the_search(reliability: EmbeddingReliability, tuning: Any) -> dict[str, Any]:
    """What won, and which map the page shows."""
    return {
        "shown": _tuning.map_shown(reliability, tuning),
        "statements": _tuning.search_verdict(reliability, tuning),
        "chart": _charts.tuning_chart(tuning.cv_results_),
        "table": _tables.tuning_table(tuning.cv_results_),
    }
