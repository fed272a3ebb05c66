"""What the results mean, in sentences that claim no more than was tested."""

from typing import Any

import numpy as np
import pandas as pd

from embedtrust.plot.palette import FLAG_COLORS
from embedtrust.propagation import PriorWeightedLabelPropagation
from embedtrust.reliability import MAX_COMPARED_GROUPS, EmbeddingReliability, misleading_pairs
from embedtrust.report._islands import island_finding
from embedtrust.report._rows import Rows
from embedtrust.report._wording import counted, decimal, percent, setting


def flag_counts(reliability: EmbeddingReliability) -> dict[str, int]:
    """Count the rows with each flag; empty when there is no null."""
    if not hasattr(reliability, "flags_"):
        return {}
    return {flag: int(np.sum(reliability.flags_ == flag)) for flag in FLAG_COLORS}


def headline(
    reliability: EmbeddingReliability, propagation: PriorWeightedLabelPropagation | None
) -> str:
    """Return the one sentence about the rows."""
    n_rows = len(reliability.scores_)
    if counts := flag_counts(reliability):
        share, chance = counts["trustworthy"] / n_rows, 1 - reliability.trustworthy_quantile
        if share <= min(2 * chance, 0.5):
            return (
                f"This map shows little sign of beating shuffled data: {percent(share)} of its "
                f"{n_rows:,} rows pass a test that {setting(chance)} pass by chance."
            )
        return (
            f"{'Only ' if share < 0.5 else ''}{percent(share)} of the {n_rows:,} rows are placed "
            "better on this map than shuffled data is."
        )
    if propagation is None:
        return f"These {n_rows:,} rows are scored, but not tested against shuffled data."
    classes = propagation.summary().iloc[: len(propagation.classes_)]
    shares = classes["most_probable_share"]
    return (
        f"From {classes['labelled'].sum():,} labels in {len(classes):,} classes, "
        f"{percent(shares.max())} of the {n_rows:,} rows are most probably {shares.idxmax()}."
    )


def findings(
    reliability: EmbeddingReliability,
    propagation: PriorWeightedLabelPropagation | None,
    held_out: Any,
    rows: Rows,
    by_group: pd.DataFrame | None,
    pairs: pd.DataFrame | None,
) -> list[tuple[str, str]]:
    """Return the results that qualify the headline, each under a short heading."""
    found = [("Close up", _close_up(reliability))]
    if "island" in rows.table and reliability.islands_.max() > 0:
        found.insert(0, ("Islands", island_finding(reliability.island_summary())))
    if "flag_stability" in rows.table:
        found.append(
            (
                "Other seeds",
                f"{percent(np.mean(reliability.flag_stability_ == 1))} of the rows keep their flag "
                f"in all {reliability.n_repeats} repeats of the map.",
            )
        )
    if by_group is not None and len(by_group) > 1:
        found.append(("Worst group", _worst_group(by_group)))
    if pairs is not None:
        found += [(kind, f"{text}.") for kind, text in misleading_pairs(pairs).items()]
    elif by_group is not None and "island" in rows.table:
        limit = f"Groups are compared in pairs only if there are 2 to {MAX_COMPARED_GROUPS}."
        found.append(("Pairs", limit))
    if propagation is not None:
        found.append(("Classes", _classes(propagation)))
    if held_out is not None:
        found.append(("Held out", _held_out(held_out)))
    if len(rows.new):
        found.append(("New rows", _new_rows(rows.new)))
    return found


def cautions(
    reliability: EmbeddingReliability,
    propagation: PriorWeightedLabelPropagation | None,
    rows: Rows,
) -> list[str]:
    """Return what a reader must know before quoting the numbers."""
    said = []
    if not hasattr(reliability, "flags_"):
        said.append(
            "No shuffled copies were mapped (n_permutations=0), so no row is flagged. The scores "
            "rank the rows, but do not say whether the map beats chance."
        )
    if reliability.sampled_:
        said.append(
            "The scores are sampled estimates: each row is compared with "
            f"{reliability.n_reference_:,} reference rows, not all {rows.n_fitted:,}."
        )
    if unplaced := int(np.isnan(rows.coordinates[: rows.n_fitted, 0]).sum()):
        said.append(
            f"{counted(unplaced, 'row has', 'rows have')} no coordinates and cannot be drawn."
            + (" Such rows count as dubious." if "flag" in rows.table else "")
        )
    if propagation is not None and propagation.priors is None:
        said.append(
            "No priors were given, so the labels' counts, plus one each, stand in for them. That "
            "is right only if the labelled rows are a random sample."
        )
    if propagation is not None and (unreached := int(np.sum(~propagation.reached_))):
        said.append(
            f"{counted(unreached, 'row is', 'rows are')} reached by no label, so given no class."
        )
    return said


def _close_up(reliability: EmbeddingReliability) -> str:
    broken, kind, flagged = reliability.broken_, "rows", hasattr(reliability, "flags_")
    meaning = "the map puts their true neighbours far away"
    if hasattr(reliability, "islands_"):
        meaning += ", or puts them on a piece torn from a larger island"
        meaning += ". They are dubious whatever their score" * flagged
    elif flagged:
        broken, kind = broken[reliability.flags_ == "trustworthy"], "trustworthy rows"
    count = int(broken.sum())
    return (
        f"{count:,} of the {len(broken):,} {kind} {'is' if count == 1 else 'are'} broken. "
        f"Rows are broken if {meaning}."
    )


def _worst_group(by_group: pd.DataFrame) -> str:
    worst = by_group.iloc[0]
    measure = f"a mean score of {decimal(worst['mean_score'])}"
    if "trustworthy_share" in by_group:
        measure = (
            f"{percent(worst['trustworthy_share'])} trustworthy and "
            f"{percent(worst['dubious_share'])} dubious"
        )
    return f"{by_group.index[0]} ({counted(int(worst['n']), 'row', 'rows')}), with {measure}."


def _classes(propagation: PriorWeightedLabelPropagation) -> str:
    classes = propagation.summary().iloc[: len(propagation.classes_)]
    largest = classes["most_probable_share"].sort_values(ascending=False, kind="stable")
    listed = ", ".join(f"{name} {percent(share)}" for name, share in largest.head(5).items())
    if len(largest) > 5:
        listed += f", and {len(largest) - 5:,} more"
    return (
        f"By most probable class: {listed}. In all, {percent(classes['confident_share'].sum())} "
        f"of the unlabelled rows are above 99% for a class. This rests on "
        f"{classes['labelled'].sum():,} labels and on the priors."
    )


def _held_out(held_out: Any) -> str:
    tested = held_out.rows[held_out.rows["testable"]]
    if tested.empty:
        return "Nothing could be tested, since no class has two labelled rows."
    low, high = held_out.accuracy_interval
    return (
        f"With their own label hidden, {round(held_out.accuracy * len(tested)):,} of "
        f"{len(tested):,} labelled rows got the right class ({percent(held_out.accuracy)}; 95% "
        f"interval {percent(low)} to {percent(high)}). Always guessing the commonest label would "
        f"get {tested['label'].value_counts().max():,}."
    )


def _new_rows(new: pd.DataFrame) -> str:
    sentence = f"{counted(len(new), 'is marked with a star', 'are marked with stars')}"
    if "flag" in new:
        sentence += ": " + ", ".join(f"{(new['flag'] == f).sum():,} {f}" for f in FLAG_COLORS)
    if far := int(new["far"].sum()):
        sentence += f". {counted(far, 'lies', 'lie')} far from all the fitted rows"
    if broken := int(new["broken"].sum()):
        sentence += f". {counted(broken, 'is', 'are')} broken"
    if "predicted" in new and (unreached := int(new["predicted"].isna().sum())):
        sentence += f". {counted(unreached, 'is', 'are')} reached by no label"
    return sentence + "."
