"""The few lines that end a run."""

import textwrap
from argparse import Namespace
from typing import Any

import pandas as pd

from embedtrust._io.tables import some
from embedtrust.cli._analysis import Analysis
from embedtrust.propagation import PriorWeightedLabelPropagation
from embedtrust.reliability import MAX_COMPARED_GROUPS, EmbeddingReliability, misleading_pairs

_MAX_LINES = 12
_WIDTH = 100


def summarise(options: Namespace, analysis: Analysis, tables: dict[str, pd.DataFrame]) -> str:
    """Return the main results as text."""
    parts, results = [], tables["results.csv"]
    if options.check_islands:
        parts.append(_islands(analysis.reliability, tables["islands.csv"]))
    if analysis.tuning is not None:
        best = ", ".join(
            f"{name.removeprefix('reducer__')}={value}"
            for name, value in analysis.tuning.best_params_.items()
        )
        ranked = tables["tuning.csv"].sort_values("mean_score", ascending=False)
        ranked = ranked.rename(
            columns=lambda name: name.removeprefix("param_").removeprefix("reducer__")
        )
        ranked["rank"] = ranked["rank"].astype("string").fillna("existing map")
        shown = ranked.drop(columns=["fit_time", "baseline"])
        parts.append(f"Best settings: {best}\n{_text(shown)}")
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
        parts.append(f"Groups, worst first\n{_text(tables['groups.csv'].filter(wanted))}")
    if "group_pairs.csv" in tables:
        parts.append(_pairs(tables["group_pairs.csv"]))
    if analysis.propagation is not None:
        parts.append(_classes(analysis.propagation, tables["classes.csv"]))
        ids = results.iloc[:, 0][~results["status"].str.contains("new|dropped")]
        if novel := analysis.propagation.describe_novelty(ids):
            parts.append(textwrap.fill(novel, _WIDTH))
        if analysis.held_out is not None:
            parts.append(_held_out(analysis.held_out))
        if len(suggested := tables["label_next.csv"]):
            parts.append(f"Label next\n{_text(suggested)}")
    if "prior_rows.csv" in tables:
        parts.append(
            f"Over the ranges of the priors, {len(tables['prior_rows.csv']):,} rows change class, "
            "and each class is the most probable one in this share of rows\n"
            + _text(tables["prior_shares.csv"])
        )
    if len(new := results[results["status"].str.startswith("new")]):
        shown = new.filter([new.columns[0], "score", "flag", "island", "predicted", "novelty"])
        if analysis.propagation is not None:
            shown = shown.assign(probability=new.iloc[:, 1:].filter(regex="^p_").max(axis=1))
        parts.append(f"New rows\n{_text(shown.assign(status=new['status']))}")
    return "\n\n".join(parts)


def _islands(reliability: EmbeddingReliability, islands: pd.DataFrame) -> str:
    if len(islands) == 1:
        return reliability.describe_islands()
    shown = islands[["island", "rows", "cluster", "verdict"]]
    shown = shown.assign(joined_to=islands["joined_to"].astype("string").fillna(""))
    limit = "Only the map's gaps are tested: an island may hide several groups."
    return f"{reliability.describe_islands()}\n{_text(shown)}\n  {limit}"


def _pairs(pairs: pd.DataFrame) -> str:
    if pairs.empty:
        return f"Groups are compared in pairs only if there are 2 to {MAX_COMPARED_GROUPS}."
    return "\n".join(f"{kind}: {text}" for kind, text in misleading_pairs(pairs).items())


def _audit(reliability: EmbeddingReliability) -> str:
    mean, local = reliability.scores_.mean(), reliability.local_scores_.mean()
    lines = [
        f"Map of {len(reliability.scores_):,} rows, by {reliability.metric} distances: "
        f"mean score {mean:.3f}, mean local score {local:.3f}"
    ]
    if hasattr(reliability, "flags_"):
        total = reliability.summary().iloc[0]
        lines += [
            f"  {flag:<13}{total[flag]:>9,.0f}{total[f'{flag}_share']:>8.1%}"
            for flag in ("trustworthy", "intermediate", "dubious")
        ]
        limits = (
            f"{limit:.3f}" + (f" +/- {error:.3f}" if pd.notna(error) else "")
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
    return "\n".join(lines)


def _classes(model: PriorWeightedLabelPropagation, classes: pd.DataFrame) -> str:
    shown = classes.drop(columns=["echoes_prior", "prior_from"], errors="ignore")
    if model.priors is None:
        del shown["prior"]
    lines = ["Classes (confident: unlabelled rows above 99%; low to high: a 90% interval)"]
    lines.append(_text(shown))
    if len(echoes := classes["class"][classes["echoes_prior"]]):
        lines.append(
            f"  The share of {some(echoes)} mostly echoes its prior: the labels cannot measure it."
        )
    return "\n".join(lines)


def _held_out(held_out: Any) -> str:
    n_tested = int(held_out.rows["testable"].sum())
    how = f"in {held_out.n_folds} folds" if held_out.n_folds else "one at a time"
    lines = [f"Held-out labels, hidden {how}"]
    if n_tested:
        low, high = held_out.accuracy_interval
        lines += [
            f"  {round(held_out.accuracy * n_tested):,} of {n_tested:,} right: accuracy "
            f"{held_out.accuracy:.1%} (95% interval {low:.1%} to {high:.1%})",
            f"  Balanced accuracy {held_out.balanced_accuracy:.1%}, "
            f"log loss {held_out.log_loss:.3f}",
        ]
    if held_out.not_testable:
        lines.append(f"  Not testable, with one example: {', '.join(held_out.not_testable)}")
    return "\n".join(lines)


def _text(table: pd.DataFrame) -> str:
    percents = {
        name: "{:.1%}".format for name in table if name.endswith(("share", "prior", "low", "high"))
    }
    text = table.head(_MAX_LINES).to_string(
        index=False, na_rep="", formatters=percents, float_format="{:.3f}".format
    )
    more = [f"... and {len(table) - _MAX_LINES:,} more"] * (len(table) > _MAX_LINES)
    return "\n".join(f"  {line}" for line in [*text.split("\n"), *more])
