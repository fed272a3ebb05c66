"""The page's tables, as text that the template escapes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from embedtrust.model_selection import candidate_names, error_texts
from embedtrust.reliability import EmbeddingReliability
from embedtrust.report._classes import recognised
from embedtrust.report._rows import Rows
from embedtrust.report._wording import Link, decimal, group_name, percent, span

MAX_TABLE_ROWS = 200
MAX_CONFUSION_CLASSES = 50


@dataclass(frozen=True)
class Table:
    """Formatted cells; ``links`` has the attributes of the button that heads each line, if any."""

    headings: list[str]
    numeric: list[bool]
    lines: list[list[str]]
    omitted: int
    links: Sequence[Link | None]


def _text(value: object) -> str:
    return "none" if pd.isna(value) else str(value)


def _count(value: float) -> str:
    return "n/a" if pd.isna(value) else f"{int(value):,}"


def _figure(text: str) -> str:
    return "n/a" if pd.isna(text) else text


def _to_row(row: int) -> Link:
    return {"data-row": str(row)}


def _tabulate(
    frame: pd.DataFrame,
    columns: Mapping[Any, tuple[str, Callable[[Any], str]]],
    link: Callable[[Any], Link | None] = lambda _: None,
) -> Table:
    """Format those of the columns that the frame has; ``link`` is given each line's index."""
    shown = frame.head(MAX_TABLE_ROWS)
    present = {name: column for name, column in columns.items() if name in frame}
    cells = [[write(value) for value in shown[name]] for name, (_, write) in present.items()]
    return Table(
        headings=[heading for heading, _ in present.values()],
        numeric=[write is not _text for _, write in present.values()],
        lines=[list(line) for line in zip(*cells, strict=True)],
        omitted=len(frame) - len(shown),
        links=[link(name) for name in shown.index],
    )


def island_table(reliability: EmbeddingReliability, rows: Rows) -> Table:
    """The verdict on each island, largest first."""
    summary = reliability.island_summary()
    broken = pd.Series(reliability.broken_).groupby(reliability.islands_).sum()
    joined_to = summary["joined_to"].astype("string").fillna("")
    return _tabulate(
        summary.assign(name=summary.index, broken=broken, joined_to=joined_to),
        {
            "name": ("Island", _text),
            "rows": ("Rows", _count),
            "broken": ("Broken", _count),
            "cluster": ("Cluster", _count),
            "verdict": ("Verdict", _text),
            "joined_to": ("To", _text),
            "evidence": ("Evidence", _text),
        },
        partial(rows.link, "island"),
    )


def pair_table(pairs: pd.DataFrame) -> Table:
    """Each pair of groups, beginning with those that the map shows falsely."""
    words = pairs["in_data"] + " " + pairs["on_map"]
    agrees = ~words.isin(["joined apart", "separate touching"])
    return _tabulate(
        pairs.assign(agrees=agrees).sort_values("agrees", kind="stable"),
        {
            "first": ("Group", _text),
            "second": ("And", _text),
            "in_data": ("In the data", _text),
            "on_map": ("On the map", _text),
            "via": ("Joined through", _text),
        },
    )


def group_table(by_group: pd.DataFrame, rows: Rows) -> Table:
    """Flags and scores for each group, worst first."""
    if "island" in rows.table:  # then no broken row is trustworthy
        by_group = by_group.drop(columns="trustworthy_broken", errors="ignore")
    return _tabulate(
        by_group.assign(name=by_group.index.map(group_name)),
        {
            "name": ("Group", _text),
            "n": ("Rows", _count),
            "trustworthy_share": ("Trustworthy", percent),
            "intermediate_share": ("Intermediate", percent),
            "dubious_share": ("Dubious", percent),
            "broken": ("Broken", _count),
            "trustworthy_broken": ("Trustworthy but broken", _count),
            "mean_score": ("Mean score", decimal),
            "mean_local_score": ("Mean local score", decimal),
        },
        partial(rows.link, "group"),
    )


def class_table(summary: pd.DataFrame, held_out: Any, rows: Rows) -> Table:
    """Labels, priors and shares for each class."""
    summary = summary.assign(interval=list(map(span, summary["share_low"], summary["share_high"])))
    if held_out is not None:
        right = recognised(held_out)
        summary["held_out"] = right["sum"].astype(str) + " of " + right["size"].astype(str)
    return _tabulate(
        summary.assign(name=summary.index),
        {
            "name": ("Class", _text),
            "labelled": ("Labelled rows", _count),
            "held_out": ("Right when held out", _figure),
            "prior": ("Prior, from label counts" if "prior_from" in summary else "Prior", percent),
            "share": ("Estimated share", percent),
            "interval": ("90% interval", _figure),
            "echoes_prior": ("Echoes its prior", lambda echoes: "yes" if echoes else "no"),
            "most_probable_share": ("Most probable", percent),
            "confident_share": ("Unlabelled rows above 99%", percent),
        },
        lambda name: rows.link("predicted", name if str(name) in rows.classes else None),
    )


def prior_table(sensitivity: Any) -> Table:
    """The priors tried for each class, and the shares that they gave."""
    shares = sensitivity.shares
    tried = [sensitivity.scenarios[f"prior_{name}"] for name in shares.index]
    return _tabulate(
        shares.assign(
            name=shares.index,
            priors=[span(priors.min(), priors.max()) for priors in tried],
            estimates=list(map(span, shares["estimated_low"], shares["estimated_high"])),
            shares=list(map(span, shares["low"], shares["high"])),
            leaving=sensitivity.rows["predicted"]
            .value_counts()
            .reindex(shares.index, fill_value=0),
        ),
        {
            "name": ("Class", _text),
            "priors": ("Priors tried", _figure),
            "estimated_share": ("Estimated share, as fitted", percent),
            "estimates": ("Estimated share, over those priors", _figure),
            "share": ("Most probable, as fitted", percent),
            "shares": ("Most probable, over those priors", _figure),
            "leaving": ("Rows that may leave it", _count),
        },
    )


def held_out_tables(held_out: Any, rows: Rows) -> dict[str, Any]:
    """The held-out figures, the confusion table, and the rows, least expected first."""
    on_page = held_out.rows.set_axis(rows.fitted[held_out.rows["position"]])
    tested = on_page[on_page["testable"]].sort_values("p_label", kind="stable")
    confusion = held_out.confusion
    # Columns go by position, since a class may have any name.
    counts = pd.DataFrame(confusion.to_numpy()).assign(name=confusion.index)
    headings = {position: (str(name), _count) for position, name in enumerate(confusion.columns)}
    return {
        "figures": {
            "Accuracy": percent(held_out.accuracy),
            "95% interval": span(*held_out.accuracy_interval),
            "Balanced accuracy": percent(held_out.balanced_accuracy),
            "Log loss": decimal(held_out.log_loss),
        },
        "n_folds": held_out.n_folds,
        "not_testable": [str(name) for name in held_out.not_testable],
        "confusion": _tabulate(counts, {"name": ("Label", _text), **headings})
        if len(confusion) <= MAX_CONFUSION_CLASSES
        else None,
        "rows": _tabulate(
            tested.join(rows.table["id"]),
            {
                "id": ("Row", _text),
                "label": ("Label", _text),
                "predicted": ("Predicted", _text),
                "probability": ("Its probability", percent),
                "p_label": ("Label's probability", percent),
            },
            _to_row,
        ),
    }


def new_row_table(rows: Rows) -> Table | None:
    """Where each new row landed, and what it probably is."""
    new = rows.new
    if new.empty:
        return None
    yes_or_no = {"True": "yes", "False": "no"}
    new = new.assign(
        broken=new["broken"].map(yes_or_no), status=new["status"].str.replace(";", "; ")
    )
    if rows.classes:
        best = new[[f"p_{name}" for name in rows.classes]].max(axis=1)
        new["probability"] = best.where(new["predicted"].notna())
    return _tabulate(
        new,
        {
            "id": ("Row", _text),
            "flag": ("Flag", _text),
            "status": ("Status", _text),
            "predicted": ("Class", _text),
            "probability": ("Probability", percent),
            "novelty": ("Novelty", decimal),
            "score": ("Score", decimal),
            "local_score": ("Local score", decimal),
            "island": ("Island", _count),
            "broken": ("Broken", _text),
        },
        _to_row,
    )


def suggestion_table(rows: Rows) -> Table | None:
    """The rows to label next, best first."""
    if "suggestion_rank" not in rows.table:
        return None
    return _tabulate(
        rows.table.dropna(subset="suggestion_rank").sort_values("suggestion_rank"),
        {
            "id": ("Row", _text),
            "suggestion_reason": ("Why", _text),
            "predicted": ("Class at present", _text),
        },
        _to_row,
    )


def tuning_table(cv_results: pd.DataFrame) -> Table:
    """The candidates of a search, best first, and then any existing map."""
    outcomes = {
        "best": cv_results["rank"].eq(1).fillna(False),
        "keeps far fewer neighbours": cv_results["ruled_out"] & cv_results["baseline"],
        "ruled out": cv_results["ruled_out"],
        "tied with the best": cv_results["tied_with_best"],
    }
    named = cv_results.assign(
        name=candidate_names(cv_results),
        score_error=error_texts(cv_results),
        outcome=np.select([holds.to_numpy(bool) for holds in outcomes.values()], [*outcomes], ""),
    )
    return _tabulate(
        named.sort_values("rank", kind="stable"),
        {
            "name": ("Setting", _text),
            "outcome": ("Outcome", _text),
            "mean_score": ("Mean score", decimal),
            "score_error": ("Standard error", _figure),
            "n_seeds": ("Seeds", _count),
            "neighbor_recall": ("Neighbours kept", percent),
            "mean_local_score": ("Mean local score", decimal),
        },
    )
