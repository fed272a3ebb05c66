"""The tables that a command writes."""

from argparse import Namespace

import numpy as np
import pandas as pd

from embedtrust._propagation import PriorWeightedLabelPropagation
from embedtrust._reliability import EmbeddingReliability
from embedtrust.cli._analysis import Analysis
from embedtrust.cli._study import Rows, Study


def result_tables(options: Namespace, study: Study, analysis: Analysis) -> dict[str, pd.DataFrame]:
    """Return each table under the name of its file."""
    reliability, classification = analysis.reliability, analysis.classification
    tables = {"results.csv": _results(study, analysis)}
    if options.flags:
        tables["summary.csv"] = reliability.summary().reset_index(drop=True)
    if study.groups is not None:
        tables["groups.csv"] = reliability.summary(study.groups).reset_index(names="group")
    if analysis.tuning is not None:
        tables["tuning.csv"] = analysis.tuning.cv_results_.drop(columns="params")
    if classification is None:
        return tables

    ids = study.rows.ids[study.rows.kept]
    tables["classes.csv"] = classification.propagation.summary().reset_index(names="class")
    if (held_out := classification.held_out) is not None:
        tables["held_out.csv"] = _with_ids(held_out.rows, ids[held_out.rows.index])
        confusion = held_out.confusion.rename(columns="predicted_{}".format)
        tables["confusion.csv"] = confusion.reset_index(names="label")
    if (sensitivity := classification.sensitivity) is not None:
        tables["prior_shares.csv"] = sensitivity.shares.reset_index(names="class")
        tables["prior_rows.csv"] = _with_ids(sensitivity.rows, ids[sensitivity.rows.index])
    return tables


def _with_ids(frame: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    name = "id" if ids.name in frame.columns else ids.name
    return frame.set_axis(ids.rename(name)).reset_index()


def _results(study: Study, analysis: Analysis) -> pd.DataFrame:
    """Return one line for each row of the table, in its order, and then for each new row."""
    reliability, classification = analysis.reliability, analysis.classification
    fitted, classes = _fitted_map(reliability, study), None
    if classification:
        model = classification.propagation
        classes = _classes(model, model.label_distributions_, model.transduction_, model.reached_)
    parts, ids = [_lines(study.rows, fitted, classes, new=False)], study.rows.ids

    if study.new:
        placed, classes = pd.DataFrame(), None
        if study.new.kept.any():
            placed = reliability.place(study.new.X)
            if classification:
                X = classification.X_new
                classes = _classes(
                    model, model.predict_proba(X), model.predict(X), model.reaches(X)
                )
        parts.append(_lines(study.new, placed, classes, new=True))
        ids = ids.append(study.new.ids).rename(ids.name)
    results = pd.concat([part.dropna(axis=1, how="all") for part in parts]).reindex(
        columns=parts[0].columns
    )
    if (results["problem"] == "").all():
        del results["problem"]
    return _with_ids(results, ids)


def _fitted_map(reliability: EmbeddingReliability, study: Study) -> pd.DataFrame:
    # Under the names that new rows' coordinates get.
    axes = reliability.place(study.rows.X[:1]).columns[: reliability.embedding_.shape[1]]
    frame = pd.DataFrame(reliability.embedding_, columns=axes)
    frame["score"], frame["local_score"] = reliability.scores_, reliability.local_scores_
    if hasattr(reliability, "flags_"):
        frame["flag"] = reliability.flags_
        if reliability.n_repeats > 1:
            frame["flag_stability"] = reliability.flag_stability_
    return frame


def _classes(
    model: PriorWeightedLabelPropagation,
    probabilities: np.ndarray,
    predicted: np.ndarray,
    reached: np.ndarray,
) -> pd.DataFrame:
    frame = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in model.classes_])
    frame.insert(0, "predicted", np.where(reached, predicted, ""))
    return frame


def _lines(
    rows: Rows, placed: pd.DataFrame, classes: pd.DataFrame | None, *, new: bool
) -> pd.DataFrame:
    """Spread the kept rows' results over all the rows, and say what became of each."""

    def spread(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.set_axis(np.flatnonzero(rows.kept)).reindex(range(len(rows.ids)))

    lines = spread(placed)
    if rows.labels is not None:
        lines["label"] = rows.labels
    if classes is not None:
        lines = lines.join(spread(classes))
    states = {
        "new": np.full(len(lines), new),
        "dropped": ~rows.kept,
        "filled": rows.kept & (rows.problems != ""),
        "far": lines.pop("far").eq(True) if "far" in lines else False,
        "unreached": lines["predicted"].eq("") if classes is not None else False,
    }
    status = np.full(len(lines), "", dtype=object)
    for word, holds in states.items():
        status = status + np.where(holds, f";{word}", "").astype(object)
    return lines.assign(status=[words[1:] or "ok" for words in status], problem=rows.problems)
