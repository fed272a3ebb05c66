"""Which files a command writes, and what goes in them."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib import pyplot as plt

from embedtrust.cli._analysis import Analysis
from embedtrust.cli._record import RECORD, write_record
from embedtrust.cli._study import Study
from embedtrust.plot import ClassProbabilityDisplay, ReliabilityDisplay, TuningDisplay
from embedtrust.report import write_report
from embedtrust.tables import some, write_csv


def planned_files(options: Namespace) -> list[str]:
    """Return the names of the files that the command will write."""
    tunes, classifies = options.command == "tune", options.classifies
    written = {
        "results.csv report.html": True,
        "reliability.{}": options.audits,
        "summary.csv": options.flags,
        "groups.csv": options.flags and getattr(options, "groups", None),
        "tuning.csv tuning.{}": tunes,
        "classes.csv classes.{}": classifies,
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
    for name, table in tables.items():
        write_csv(table, folder / name)
    # Journals refuse the Type 3 fonts that matplotlib embeds by default.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        for name, display in _displays(options, study, analysis):
            for suffix in options.format:
                display.figure_.savefig(folder / f"{name}.{suffix}", dpi=300)
            plt.close(display.figure_)
    _write_report(folder / "report.html", study, analysis, settings, notes)
    write_record(folder, settings | {"notes": notes})


def _displays(options: Namespace, study: Study, analysis: Analysis) -> Iterator[tuple[str, Any]]:
    matplotlib.use("agg")
    reliability, classification = analysis.reliability, analysis.classification
    new = reliability.transform(study.new.X) if study.new and study.new.kept.any() else None
    if options.audits:
        yield (
            "reliability",
            ReliabilityDisplay.from_estimator(
                reliability, labels=study.rows.y, new=new, axes=options.axes
            ),
        )
    if analysis.tuning is not None:
        yield "tuning", TuningDisplay.from_estimator(analysis.tuning)
    if classification is not None:
        model = classification.propagation
        yield (
            "classes",
            ClassProbabilityDisplay.from_estimator(
                model,
                reliability.embedding_,
                dubious=reliability.flags_ == "dubious" if options.flags else None,
                new=new,
                new_probabilities=None
                if new is None
                else model.predict_proba(classification.X_new),
                axes=options.axes,
            ),
        )


def _write_report(
    path: Path, study: Study, analysis: Analysis, settings: dict[str, Any], notes: list[str]
) -> None:
    rows, new, classification = study.rows, study.new, analysis.classification
    more: dict[str, Any] = {}
    if new and new.kept.any():
        more |= {"X_new": new.X, "new_ids": new.ids[new.kept]}
    if classification:
        more |= {
            "propagation": classification.propagation,
            "held_out": classification.held_out,
            "X_new_propagation": classification.X_new,
        }
    write_report(
        path,
        analysis.reliability,
        ids=rows.ids[rows.kept],
        labels=rows.y,
        groups=study.groups,
        tuning=analysis.tuning,
        settings=settings | {"features": some(study.features, 200)},
        notes=notes,
        title=study.name,
        **more,
    )
