"""The ``predict`` command. It imports no plotting library, reducer or scikit-learn."""

import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from embedtrust._io.tables import json_lines, part_of, write_csv
from embedtrust._progress import shown, stage
from embedtrust.cli._folder import OutputFolder
from embedtrust.cli._new_rows import describe_gaps, read_new_table
from embedtrust.cli._record import RECORD, write_record
from embedtrust.cli._screen import Screen
from embedtrust.cli._text import new_rows_text, tidied_labels, with_ids
from embedtrust.saved import Predictor, load_predictor

NO_CLASS = 3  # the exit status if some row got none


def predict(options: Namespace, stop_if_interrupted: Callable[[], None]) -> int:
    """Answer the rows of a table from a saved model, and return the exit status."""
    prints_json = options.json or options.out is None
    screen = Screen(sys.stderr if prints_json else None)
    model = load_predictor(options.model)
    with screen.watching(options.quiet), shown(not options.quiet), stage("answering the rows"):
        results, unanswered = _results(options, model, screen)
    if options.out is not None:
        folder = OutputFolder(options.out, "predict", [options.model, options.table], screen.say)
        with folder.claimed(["results.csv", RECORD]) as drafts:
            write_csv(results, drafts / "results.csv")
            facts = {"command": options.command_line, "model": model.record, "notes": screen.notes}
            write_record(drafts, facts)
            stop_if_interrupted()
            folder.publish(drafts)
    if prints_json:
        for line in json_lines(results):
            print(line)
    elif len(results) and not options.quiet:
        screen.say(f"{new_rows_text(results)}\n")
    if options.out is not None:
        screen.say(f"Wrote to {options.out}: results.csv, {RECORD}")
    if unanswered:
        noun = "class" if model.classifier else "results"
        screen.say(f"No {noun} for {part_of(unanswered, len(results), 'row')}; see the status.")
    return NO_CLASS if unanswered else 0


def _results(options: Namespace, model: Predictor, screen: Screen) -> tuple[pd.DataFrame, int]:
    """Return the lines of results.csv, and how many of them have no answer."""
    inputs = replace(
        model.inputs,
        bad_values=options.bad_values or model.inputs.bad_values,
        id_column=options.id or model.inputs.id_column,
    )
    new = read_new_table(options, "table", inputs, screen)
    answers = model.answer(new.rows)
    screen.note(*describe_gaps(answers))
    if new.labels is not None and model.classifier:
        classes = list(map(str, model.classifier[1].classes))
        labels = tidied_labels(pd.Series(new.labels), classes)[0]
        new.labels = labels.mask(labels == "").to_numpy()
    lines = pd.DataFrame(answers.lines(new.labels))
    unanswered = lines["predicted"].isna() if model.classifier else ~answers.kept
    return with_ids(lines, new.ids), int(unanswered.sum())
