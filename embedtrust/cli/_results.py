"""The tables that a command writes."""

from argparse import Namespace

import numpy as np
import pandas as pd

from embedtrust.cli._analysis import Analysis
from embedtrust.cli._study import Rows, Study
from embedtrust.reliability import PAIR_COLUMNS, comparable_pairs

# They come last, so that every other column keeps its place; and a dropped row leaves them blank.
_LAST_COLUMNS = {"island": "Int64", "cluster": "Int64", "broken": "boolean", "novelty": "float64"}


def result_tables(options: Namespace, study: Study, analysis: Analysis) -> dict[str, pd.DataFrame]:
    """Return each table under the name of its file."""
    reliability, tables = analysis.reliability, {"results.csv": _results(study, analysis.table)}
    if options.flags:
        tables["summary.csv"] = reliability.summary().reset_index(drop=True)
    if options.flags and study.groups is not None:
        named = np.where(pd.isna(study.groups), "(none)", study.groups)
        tables["groups.csv"] = reliability.summary(named).reset_index(names="group")
    if options.check_islands:
        tables["islands.csv"] = reliability.island_summary().reset_index()
    if options.check_islands and study.groups is not None:
        pairs = comparable_pairs(reliability, study.groups)
        tables["group_pairs.csv"] = pd.DataFrame(columns=PAIR_COLUMNS) if pairs is None else pairs
    if analysis.tuning is not None:
        tables["tuning.csv"] = analysis.tuning.cv_results_.drop(columns="params")
    if analysis.propagation is None:
        return tables

    ids = study.rows.ids[study.rows.kept]
    tables["classes.csv"] = analysis.propagation.summary().reset_index(names="class")
    tables["label_next.csv"] = _with_ids(
        analysis.suggestions.drop(columns="row"), ids[analysis.suggestions["row"]]
    )
    if (held_out := analysis.held_out) is not None:
        tables["held_out.csv"] = _with_ids(
            held_out.rows.drop(columns="position"), ids[held_out.rows["position"]]
        )
        confusion = held_out.confusion.rename(columns="predicted_{}".format)
        tables["confusion.csv"] = confusion.reset_index(names="label")
    if (sensitivity := analysis.sensitivity) is not None:
        tables["prior_shares.csv"] = sensitivity.shares.reset_index(names="class")
        tables["prior_rows.csv"] = _with_ids(sensitivity.rows, ids[sensitivity.rows.index])
    return tables


def _with_ids(frame: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    name = "id" if ids.name in frame.columns else ids.name
    return frame.set_axis(ids.rename(name)).reset_index()


def _results(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    """Return one line for each row of the table, in its order, and then for each new row."""
    rows, new, n_fitted = study.rows, study.new, study.rows.kept.sum()
    table = table.drop(columns="null_percentile", errors="ignore")
    parts, ids = [_lines(rows, table[:n_fitted], new=False)], rows.ids
    if new:
        parts.append(_lines(new, table[n_fitted:], new=True))
        ids = ids.append(new.ids).rename(ids.name)
    results = pd.concat(parts)
    if (results["problem"] == "").all():
        del results["problem"]
    for name, dtype in _LAST_COLUMNS.items():
        if name in results:
            results[name] = results.pop(name).astype(dtype)
    return _with_ids(results, ids)


def _lines(rows: Rows, table: pd.DataFrame, *, new: bool) -> pd.DataFrame:
    """Spread the kept rows' results over all the rows, and say what became of each."""
    lines = table.set_axis(np.flatnonzero(rows.kept)).reindex(range(len(rows.ids)))
    if rows.labels is not None:
        lines.insert([*lines, "predicted"].index("predicted"), "label", rows.labels)
    states = {
        "new": np.full(len(lines), new),
        "dropped": ~rows.kept,
        "filled": rows.kept & (rows.problems != ""),
        "far": lines.pop("far").eq(True) if "far" in lines else False,
        "unreached": rows.kept & lines["predicted"].isna() if "predicted" in lines else False,
    }
    status = np.full(len(lines), "", dtype=object)
    for word, holds in states.items():
        status = status + np.where(holds, f";{word}", "").astype(object)
    return lines.assign(status=[words[1:] or "ok" for words in status], problem=rows.problems)
