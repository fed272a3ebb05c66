"""Which files a command writes, and what goes in them."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib import pyplot as plt

from embedtrust._io.tables import some, write_csv
from embedtrust._progress import stage
from embedtrust.cli._analysis import Analysis
from embedtrust.cli._record import RECORD, write_record
from embedtrust.cli._study import Study
from embedtrust.plot import (
    ClassProbabilityDisplay,
    ColumnDisplay,
    IslandDisplay,
    ReliabilityDisplay,
    TuningDisplay,
)
from embedtrust.report import write_report


def planned_files(options: Namespace) -> list[str]:
    """Return the names of the files that the command will write."""
    tunes, classifies = options.command == "tune", options.classifies
    groups = getattr(options, "groups", None)
    written = {
        "results.csv report.html": True,
        "reliability.{}": options.audits,
        "islands.csv islands.{}": options.check_islands,
        "columns.{}": getattr(options, "color_by", None),
        "summary.csv": options.flags,
        "groups.csv": groups and options.flags,
        "group_pairs.csv": groups and options.check_islands,
        "tuning.csv tuning.{}": tunes,
        "classes.csv classes.{} label_next.csv": classifies,
        "held_out.csv confusion.csv": classifies and not options.no_held_out,
        "prior_shares.csv prior_rows.csv": classifies and options.prior_range,
        RECORD: True,
    }
    names = [name for group, wanted in written.items() if wanted for name in group.split()]
    return list(dict.fromkeys(name.format(suffix) for name in names for suffix in options.format))


def write_outputs(
    folder: Path,
    options: Namespace,
    study: Study,
    analysis: Analysis,
    tables: dict[str, pd.DataFrame],
    notes: list[str],
) -> None:
    """Write the run's files to the empty `folder`."""
    settings = {"command": options.command_line, "seed": options.seed, "features": study.features}
    folder.mkdir(parents=True, exist_ok=True)  # the user may have tidied up during the long work
    with stage("writing the tables"):
        for name, table in tables.items():
            write_csv(table, folder / name)
    # Journals refuse the Type 3 fonts that matplotlib embeds by default.
    with stage("drawing the figures"), matplotlib.rc_context({"pdf.fonttype": 42}):
        for name, display in _displays(options, study, analysis):
            for suffix in options.format:
                display.figure_.savefig(folder / f"{name}.{suffix}", dpi=300)
            plt.close(display.figure_)
    with stage("writing the report"):
        write_report(
            folder / "report.html",
            analysis.reliability,
            analysis.classifier,
            results=tables["results.csv"],
            X_new=_new_features(study, analysis),
            groups=study.groups,
            color_by=study.colors,
            axes=options.axes,
            held_out=analysis.held_out,
            sensitivity=analysis.sensitivity,
            suggestions=analysis.suggestions,
            tuning=analysis.tuning,
            settings=settings | {"features": some(study.features, 200)},
            notes=notes,
            title=study.name,
        )
    write_record(folder, settings | {"notes": notes})


def _new_features(study: Study, analysis: Analysis) -> Any:
    """Return those of the new rows that have results, with their gaps filled; None if none has."""
    if not (study.recipe and analysis.answers and analysis.answers.kept.any()):
        return None
    return study.recipe.steps.apply(analysis.answers.values)


def _displays(options: Namespace, study: Study, analysis: Analysis) -> Iterator[tuple[str, Any]]:
    matplotlib.use("agg")
    audit, fitted = analysis.reliability, analysis.table
    added = pd.DataFrame(analysis.answers.results if analysis.answers else None)
    new = added.iloc[:, : audit.embedding_.shape[1]] if len(added) else None
    shown = {"new": new, "axes": options.axes}
    known: dict[str, Any] = {"labels": study.rows.y, "ids": study.rows.ids[study.rows.kept]}
    if options.audits:
        yield "reliability", ReliabilityDisplay.from_estimator(audit, **known, **shown)
    if study.colors is not None:
        # Names would hide the colours in these small panels.
        unnamed: dict[str, Any] = known | {"ids": False}
        yield "columns", ColumnDisplay.from_estimator(audit, study.colors, **unnamed, **shown)
    if options.check_islands:
        yield "islands", IslandDisplay.from_estimator(audit, **shown)
    if analysis.tuning is not None:
        yield "tuning", TuningDisplay.from_estimator(analysis.tuning)
    if (model := analysis.propagation) is not None:
        shown |= known
        shown["dubious"] = fitted["flag"] == "dubious" if options.flags else None
        if len(added):  # a row with no class holds the priors, which are no finding
            probabilities = added[model.get_feature_names_out()]
            shown["new_probabilities"] = probabilities.where(added["predicted"].notna(), axis=0)
        yield "classes", ClassProbabilityDisplay.from_estimator(model, audit.embedding_, **shown)
