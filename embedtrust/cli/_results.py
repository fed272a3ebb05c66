"""The tables that a command writes."""

from argparse import Namespace

import numpy as np
import pandas as pd

from embedtrust.cli._analysis import Analysis
from embedtrust.cli._study import Study
from embedtrust.cli._text import with_ids
from embedtrust.reliability import PAIR_COLUMNS, comparable_pairs
from embedtrust.saved import result_lines


def result_tables(options: Namespace, study: Study, analysis: Analysis) -> dict[str, pd.DataFrame]:
    """Return each table under the name of its file."""
    reliability, tables = analysis.reliability, {"results.csv": _results(study, analysis)}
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
    tables["label_next.csv"] = with_ids(
        analysis.suggestions.drop(columns="row"), ids[analysis.suggestions["row"]]
    )
    if (held_out := analysis.held_out) is not None:
        tables["held_out.csv"] = with_ids(
            held_out.rows.drop(columns="position"), ids[held_out.rows["position"]]
        )
        confusion = held_out.confusion.rename(columns="predicted_{}".format)
        tables["confusion.csv"] = confusion.reset_index(names="label")
    if (sensitivity := analysis.sensitivity) is not None:
        tables["prior_shares.csv"] = sensitivity.shares.reset_index(names="class")
        tables["prior_rows.csv"] = with_ids(sensitivity.rows, ids[sensitivity.rows.index])
    return tables


def _results(study: Study, analysis: Analysis) -> pd.DataFrame:
    """Return one line for each row of the table, in its order, and then for each new row."""
    rows, ids = study.rows, study.rows.ids
    fitted = {name: column.values for name, column in analysis.table.items()}
    parts = [result_lines(fitted, rows.kept, rows.problems, rows.problems != "", rows.labels)]
    if study.new and analysis.answers:
        parts.append(analysis.answers.lines(study.new.labels))
        ids = ids.append(study.new.ids).rename(ids.name)
    results = pd.concat(map(pd.DataFrame, parts))
    # Only new rows have intervals, which go where a saved model puts them.
    order = [*parts[-1]]
    if "flag_stability" in results and study.new:
        order.insert(order.index("flag") + 1, "flag_stability")
    if (results["problem"] == "").all():
        order.remove("problem")
    return with_ids(results[order], ids)
