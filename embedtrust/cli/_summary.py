"""The few lines that end a run."""

from argparse import Namespace
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from embedtrust._io.tables import some
from embedtrust.cli._analysis import Analysis
from embedtrust.cli._text import new_rows_text, table_text
from embedtrust.model_selection import SensitivityResult, TuningResult, candidate_names, error_texts
from embedtrust.propagation import PriorWeightedLabelPropagation
from embedtrust.reliability import MAX_COMPARED_GROUPS, EmbeddingReliability, misleading_pairs

_WIDTH = 100
_HIGH_NOVELTY = 0.9


def summarise(options: Namespace, analysis: Analysis, tables: dict[str, pd.DataFrame]) -> str:
    """Return the main results as text."""
    results = tables["results.csv"]
    parts = [] if analysis.tuning is None else [_tuning(analysis.tuning)]
    if options.check_islands:
        parts.append(_islands(analysis.reliability, tables["islands.csv"]))
    if options.audits:
        parts.append(_audit(analysis.reliability))
    if "groups.csv" in tables:
        wanted = [
            "group",
            "n",
            "trustworthy_share",
            "dubious_share",
            "mean_score",
            "mean_local_score",
        ]
        parts.append(f"Groups, worst first\n{table_text(tables['groups.csv'].filter(wanted))}")
    if "group_pairs.csv" in tables:
        parts.append(_pairs(tables["group_pairs.csv"]))
    if analysis.propagation is not None:
        parts.append(_classes(analysis.propagation, tables["classes.csv"]))
        ids = results.iloc[:, 0][~results["status"].str.match("new|dropped")]
        if novel := analysis.propagation.describe_novelty(ids):
            parts.append(fill(novel, _WIDTH))
        if lone := _lone_novel_rows(analysis.propagation, ids):
            parts.append(lone)
        if analysis.held_out is not None:
            parts.append(_held_out(analysis.held_out))
        if len(suggested := tables["label_next.csv"]):
            parts.append(f"Label next\n{table_text(suggested)}")
        elif getattr(options, "candidates", None):
            parts.append(
                f"Nothing to label next: --candidates {options.candidates} leaves no row to "
                "suggest."
            )
    if analysis.sensitivity is not None:
        parts.append(_other_priors(analysis.sensitivity))
    if len(new := results[results["status"].str.startswith("new")]):
        parts.append(new_rows_text(new))
    return "\n\n".join(parts)


def _tuning(tuning: TuningResult) -> str:
    table = tuning.cv_results_
    verdicts = [table.index == tuning.best_index_, table["tied_with_best"], table["ruled_out"]]
    shown = table[["mean_score", "score_error", "neighbor_recall", "n_seeds"]].assign(
        score_error=error_texts(table),
        verdict=np.select(verdicts, ["best", "tied", "poor recall"], ""),
    )
    shown.insert(0, "candidate", candidate_names(table))
    # An existing map comes first, where a long table cannot cut it off.
    shown = shown.loc[table["rank"].sort_values(na_position="first", kind="stable").index]
    *verdict, audited = (fill(line, _WIDTH) for line in tuning.describe().splitlines())
    return "\n".join([*verdict, table_text(shown), audited])


def _islands(reliability: EmbeddingReliability, islands: pd.DataFrame) -> str:
    if len(islands) == 1:
        return reliability.describe_islands()
    shown = islands[["island", "rows", "cluster", "verdict"]]
    shown = shown.assign(joined_to=islands["joined_to"].astype("string").fillna(""))
    limit = "Only the map's gaps are tested: an island may hide several groups."
    return f"{reliability.describe_islands()}\n{table_text(shown)}\n  {limit}"


def _pairs(pairs: pd.DataFrame) -> str:
    if pairs.empty:
        return f"Groups are compared in pairs only if there are 2 to {MAX_COMPARED_GROUPS}."
    return "\n".join(f"{kind}: {text}" for kind, text in misleading_pairs(pairs).items())


def _audit(reliability: EmbeddingReliability) -> str:
    mean, local = reliability.scores_.mean(), reliability.local_scores_.mean()
    lines = [
        f"Map of {len(reliability.scores_):,} rows, by {reliability.metric} distances: "
        f"mean score {mean:z.3f}, mean local score {local:z.3f}"
    ]
    if hasattr(reliability, "flags_"):
        total = reliability.summary().iloc[0]
        lines += [
            f"  {flag:<13}{total[flag]:>9,.0f}{total[f'{flag}_share']:>8.1%}"
            for flag in ("trustworthy", "intermediate", "dubious")
        ]
        limits = (
            f"{limit:z.3f}" + (f" +/- {error:.3f}" if pd.notna(error) else "")
            for limit, error in zip(
                reliability.thresholds_, reliability.threshold_errors_, strict=True
            )
        )
        lines += [
            f"  Broken, and so dubious whatever their score: {total['broken']:,.0f}"
            if hasattr(reliability, "islands_")
            else f"  Trustworthy with a broken neighbourhood: {total['trustworthy_broken']:,.0f}",
            f"  Thresholds {' and '.join(limits)} "
            f"(shuffles: {reliability.n_permutations_}, permute: {reliability.permute_})",
        ]
        if reliability.n_repeats > 1:
            stable = (reliability.flag_stability_ == 1).mean()
            lines.append(f"  Same flag in all {reliability.n_repeats} repeats: {stable:.1%}")
    if reliability.sampled_:
        lines.append(f"  Scores are sampled, from {reliability.n_reference_:,} reference rows")
    lines.append(_recall(reliability.neighbor_recall_, reliability.exact_neighbors_))
    return "\n".join(lines)


def _recall(recall: float, exact: bool) -> str:
    how = "exact search" if exact else "approximate search, measured on a sample"
    return f"  Search for neighbours in the data: recall {recall:.1%} ({how})"


def _classes(model: PriorWeightedLabelPropagation, classes: pd.DataFrame) -> str:
    shown = classes.drop(columns=["echoes_prior", "prior_from"], errors="ignore")
    if model.priors is None:
        del shown["prior"]
    lines = ["Classes (confident: unlabelled rows above 99%; low to high: a 90% interval)"]
    lines.append(table_text(shown))
    if len(echoes := classes["class"][classes["echoes_prior"]]):
        lines.append(
            f"  The share of {some(echoes)} mostly echoes its prior: the labels cannot measure it."
        )
    lines.append(_recall(model.neighbor_recall_, model.graph_settings_.get("exact", True)))
    return "\n".join(lines)


def _lone_novel_rows(model: PriorWeightedLabelPropagation, ids: pd.Series) -> str | None:
    rows = np.flatnonzero((model.novelty_ > _HIGH_NOVELTY) & (model.novel_groups_ < 0))
    if not len(rows):
        return None
    highest = rows[np.argsort(-model.novelty_[rows], kind="stable")[:3]]
    return (
        f"Ungrouped rows with novelty above {_HIGH_NOVELTY}: {len(rows):,} "
        f"(highest: {some(ids.iloc[highest])})."
    )


def _other_priors(sensitivity: SensitivityResult) -> str:
    shares = sensitivity.shares.reset_index()
    estimated = shares[["class", "estimated_share", "estimated_low", "estimated_high"]]
    winning = shares[["class", "share", "low", "high"]]
    return (
        "Each class's estimated share, as fitted and over the ranges of the priors\n"
        f"{table_text(estimated)}\n"
        f"  The rows that each class wins, which can move far less ({len(sensitivity.rows):,} "
        "change class)\n" + table_text(winning.rename(columns={"share": "most_probable_share"}))
    )


def _held_out(held_out: Any) -> str:
    n_tested = int(held_out.rows["testable"].sum())
    how = f"in {held_out.n_folds} folds" if held_out.n_folds else "one at a time"
    lines = [f"Held-out labels, hidden {how}"]
    if n_tested:
        low, high = held_out.accuracy_interval
        lines += [
            fill(held_out.describe(), _WIDTH, initial_indent="  ", subsequent_indent="  "),
            f"  {round(held_out.accuracy * n_tested):,} of {n_tested:,} right: accuracy "
            f"{held_out.accuracy:.1%} (95% interval {low:.1%} to {high:.1%})",
            f"  Balanced accuracy {held_out.balanced_accuracy:.1%}, "
            f"log loss {held_out.log_loss:z.3f}",
        ]
    if held_out.caution:
        lines.append(fill(held_out.caution, _WIDTH, initial_indent="  ", subsequent_indent="  "))
    if held_out.not_testable:
        lines.append(f"  Not testable, with one example: {', '.join(held_out.not_testable)}")
    return "\n".join(lines)
