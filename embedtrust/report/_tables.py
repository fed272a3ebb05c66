"""The page's tables, as text that the template escapes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from embedtrust.plot import candidate_names
from embedtrust.propagation import PriorWeightedLabelPropagation
from embedtrust.reliability import EmbeddingReliability
from embedtrust.report._rows import Rows
from embedtrust.report._wording import decimal, percent

MAX_TABLE_ROWS = 200
MAX_CONFUSION_CLASSES = 50


@dataclass(frozen=True)
class Table:
    """Formatted cells; ``links`` gives the row of the map that each line names, if any."""

    headings: list[str]
    numeric: list[bool]
    lines: list[list[str]]
    omitted: int
    links: Sequence[int]


def _text(value: object) -> str:
    return "none" if pd.isna(value) else str(value)


def _count(value: float) -> str:
    return f"{int(value):,}"


def _tabulate(
    frame: pd.DataFrame,
    columns: Mapping[Any, tuple[str, Callable[[Any], str]]],
    *,
    linked: bool = False,
) -> Table:
    """Format those of the columns that the frame has; if ``linked``, its index holds map rows."""
    shown = frame.head(MAX_TABLE_ROWS)
    present = {name: column for name, column in columns.items() if name in frame}
    cells = [[write(value) for value in shown[name]] for name, (_, write) in present.items()]
    return Table(
        headings=[heading for heading, _ in present.values()],
        numeric=[write is not _text for _, write in present.values()],
        lines=[list(line) for line in zip(*cells, strict=True)],
        omitted=len(frame) - len(shown),
        links=shown.index.tolist() if linked else (),
    )


def island_table(reliability: EmbeddingReliability) -> Table:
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


def group_table(by_group: pd.DataFrame, broken_is_dubious: bool) -> Table:
    """Flags and scores for each group, worst first."""
    if broken_is_dubious:
        by_group = by_group.drop(columns="trustworthy_broken", errors="ignore")
    return _tabulate(
        by_group.assign(name=by_group.index),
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
    )


def class_table(propagation: PriorWeightedLabelPropagation) -> Table:
    """Labels, priors and predicted shares for each class."""
    summary = propagation.summary()
    return _tabulate(
        summary.assign(name=summary.index),
        {
            "name": ("Class", _text),
            "labelled": ("Labelled rows", _count),
            "prior": ("Prior", percent),
            "most_probable_share": ("Most probable", percent),
            "confident_share": ("Unlabelled rows above 99%", percent),
        },
    )


def held_out_tables(held_out: Any, rows: Rows) -> dict[str, Any]:
    """The held-out figures, the confusion table, and the rows, least expected first."""
    by_position = held_out.rows.set_index("position")
    tested = by_position[by_position["testable"]].sort_values("p_label", kind="stable")
    if (last := by_position.index.max()) >= rows.n_fitted:
        raise ValueError(
            f"held_out must come from the {rows.n_fitted} fitted rows; it names row {last}."
        )
    confusion = held_out.confusion
    # Columns go by position, since a class may have any name.
    counts = pd.DataFrame(confusion.to_numpy()).assign(name=confusion.index)
    headings = {position: (str(name), _count) for position, name in enumerate(confusion.columns)}
    return {
        "figures": {
            "Accuracy": percent(held_out.accuracy),
            "95% interval": " to ".join(map(percent, held_out.accuracy_interval)),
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
            linked=True,
        ),
    }


def new_row_table(rows: Rows) -> Table | None:
    """Where each new row landed, and what it probably is."""
    new = rows.new
    if new.empty:
        return None
    new = new.assign(**{c: new[c].map({True: "yes", False: "no"}) for c in ("far", "broken")})
    if "predicted" in new:
        new = new.assign(probability=rows.probabilities.iloc[rows.n_fitted :].max(axis=1))
    return _tabulate(
        new,
        {
            "id": ("Row", _text),
            "flag": ("Flag", _text),
            "far": ("Far from the data", _text),
            "predicted": ("Class", _text),
            "probability": ("Probability", percent),
            "score": ("Score", decimal),
            "local_score": ("Local score", decimal),
            "island": ("Island", _count),
            "broken": ("Broken", _text),
        },
        linked=True,
    )


def tuning_table(cv_results: pd.DataFrame) -> Table:
    """The candidates of a search, best first."""
    named = cv_results.assign(name=candidate_names(cv_results))
    return _tabulate(
        named.sort_values("mean_score", ascending=False, kind="stable"),
        {
            "name": ("Setting", _text),
            "mean_score": ("Mean score", decimal),
            "mean_local_score": ("Mean local score", decimal),
        },
    )
