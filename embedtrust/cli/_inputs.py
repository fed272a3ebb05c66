"""From the files named on the command line to a study. All their faults are found here."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd

from embedtrust._io import tables
from embedtrust._io.tables import FeatureRecipe, Table, some
from embedtrust.cli import _h5ad
from embedtrust.cli._color_by import read_colors
from embedtrust.cli._map_file import read_coordinates
from embedtrust.cli._new_rows import read_file, read_new_table
from embedtrust.cli._screen import Screen
from embedtrust.cli._study import NewTable, Rows, Study
from embedtrust.cli._text import tidied_labels
from embedtrust.datasets import GRB_PRIORS, make_grb_like
from embedtrust.saved import FeatureNames

_FILES = ("table", "ids", "labels", "embedding_file", "new")
_FEW_CLASSES = 20


def input_paths(options: Namespace) -> list[Path]:
    """Return every file that the command reads."""
    return [path for name in _FILES if (path := getattr(options, name, None))]


def simulate_study(options: Namespace, screen: Screen) -> Study:
    """Return the simulated bursts of the demo."""
    bursts = make_grb_like(options.rows, random_state=options.seed)
    rows = Rows.whole(pd.Index(bursts.ids), bursts.data.to_numpy())
    rows.labels = bursts.target.fillna("").to_numpy(dtype=object)
    screen.note(f"These {options.rows:,} bursts are simulated, and say nothing about real ones.")
    priors = options.priors or {name: 100 * share for name, share in GRB_PRIORS.items()}
    return Study("simulated gamma-ray bursts", rows, list(bursts.data), priors=priors)


def load_study(options: Namespace, screen: Screen) -> Study:
    """Read the table and the files that go with it."""
    id_column: str | None
    roles: dict[str, str] = {}
    adata = None
    if _h5ad.is_h5ad(options.table):
        table, study, adata = _h5ad.load(options, screen)
        id_column = table.find(options.id or table.columns[0])
        features = _h5ad.feature_table(options, study)
    else:
        table, id_column, roles = _read_main_table(options, screen)
        study = Study(options.table.name, Rows.whole(_row_names(table, id_column), None), [])
        features = table

    study.id_column = id_column
    colors = read_colors(options.color_by, table, study) if options.color_by else None
    if features is not None:
        recipe = _choose_recipe(options, features, roles, screen)
        study.recipe, study.features = recipe, list(recipe.columns)
        study.columns = features.columns
        study.rows = _prepare(recipe, features, study.rows.ids)
        if recipe.strays and features is table:
            strays = some(f"{value:g} in {name}" for name, value in recipe.strays.items())
            screen.note(
                f"Took these repeated values as real, though far from all others: {strays}. "
                "--range can rule out a code for no value."
            )
    if adata is not None and (options.new or options.save_model):
        study.cells = _h5ad.describe_cells(adata, study)
    if options.new:
        study.new = _read_new_rows(options, study, screen)
    study.priors = options.priors
    if options.label:
        _add_labels(options, study, table, id_column, screen)
    if options.embedding_file or (options.embedding and study.embedding is None):
        source, ids = table, [options.embedding_id or id_column]
        if options.embedding_file:
            source = read_file(options, "embedding_file", screen, ids, options.embedding or [])
        study.embedding = read_coordinates(options, study.rows, table, source, id_column, screen)
    if study.embedding is not None:
        _drop_unplaced(options, study.rows, study.embedding)
        study.embedding = study.embedding[study.rows.kept]
    if colors is not None:
        study.colors = colors[study.rows.kept]
    if options.candidates:
        study.candidates = _yes_or_no(table, options.candidates)[study.rows.kept]
    if study.confidence is not None:
        study.confidence = study.confidence[study.rows.kept]
    if options.groups and (options.flags or options.check_islands):
        groups, notes = tables.tidy_labels(table.text(options.groups), ["-1"])
        screen.note(*(notes if options.groups != options.label else ()))
        study.groups = np.where(groups == "", np.array(None), groups)[study.rows.kept]
    _report_problems(study.rows, screen)
    return study


def _read_main_table(
    options: Namespace, screen: Screen
) -> tuple[Table, str | None, dict[str, str]]:
    """Return the table, its id column, and the part that each special column plays."""
    if options.neighbors_key:
        raise ValueError(f"--neighbors-key is for .h5ad files, not {options.table}.")
    if options.matrix:
        raise ValueError(f"--matrix is for .h5ad files, not {options.table}; use --features.")
    coordinates = [] if options.embedding_file else options.embedding or []
    text = [options.id, options.label, options.groups]
    table = read_file(
        options, "table", screen, text, [*options.features, *options.log, *coordinates]
    )
    if options.ids:
        tables.add_ids(table, options.ids, options.id or "id")
    id_column = table.find(options.id) if options.id else table.guess_id_column()
    roles = dict.fromkeys(tables.match_columns(table, coordinates), "coordinate")
    # The table may have its own copy of what a second file supplies, and that is no feature.
    roles |= {table.find(name): "coordinate" for name in options.embedding or [] if table.has(name)}
    errors = FeatureNames.among(table.columns).error_columns(table, options.errors)
    roles |= {name: "error" for name in errors.values() if name}
    special = [(options.groups, "group"), (options.label, "label"), (id_column, "id")]
    special += [(options.confidence, "confidence"), (options.candidates, "candidates")]
    for name, role in special:
        if name and (table.has(name) or not (role in ("label", "confidence") and options.labels)):
            roles[table.find(name)] = role
    return table, id_column, roles


def _row_names(table: Table, id_column: str | None) -> pd.Index:
    """Return the ids, or else the numbers that rows kept when they were sorted or filtered."""
    if id_column is None and (saved := table.row_numbers_column()) and not table.counts_rows(saved):
        return table.ids(saved).rename("row")
    return table.ids(id_column)


def _choose_recipe(
    options: Namespace, table: Table, roles: dict[str, str], screen: Screen
) -> FeatureRecipe:
    # The matrix of an .h5ad holds only measurements, whatever its genes are called.
    stored = _h5ad.is_h5ad(options.table)
    kinds = ("numbers", "ids", "codes", "saved index") if stored else ("numbers",)
    columns, skipped = tables.choose_features(
        table, options.features, options.exclude, roles, kinds
    )
    # A pattern means the features that it matches, not the id as well.
    meant = {*columns, *(table.find(name) for name in options.log if table.has(name))}
    logs = dict.fromkeys(name for name in tables.match_columns(table, options.log) if name in meant)
    ranges = {
        column: ends
        for name, ends in options.range
        for column in tables.match_columns(table, [name])
    }
    scale = "standard" if options.standardise else "none" if options.keep_scale or stored else None
    shown = [f"log10({name})" if name in logs else name for name in columns]
    screen.say(f"{table.path.name}: {len(table):,} rows.")
    screen.say(
        f"Features ({len(shown)}{', standardised' * options.standardise}): {some(shown, 60)}"
    )
    if skipped:
        reasons = {
            why: [name for name in skipped if skipped[name] == why]
            for why in dict.fromkeys(skipped.values())
        }
        screen.say("Skipped: " + "; ".join(f"{some(n, 40)} ({why})" for why, n in reasons.items()))
    if guessed := [name for name, why in skipped.items() if why in ("ids", "codes")]:
        screen.note(
            f"Left out {some(guessed)} as ids or codes; --features can name any that is not."
        )
    # Whole numbers among measurements may be counts or codes, and only the user knows which.
    whole = [] if stored or options.features else list(filter(table.is_whole, columns))
    if 2 * len(whole) > len(columns):
        # Among counts, a code stands out by having few values.
        levels = table.frame[whole].nunique()
        whole = list(levels.index[levels.between(2, min(levels.median() / 3, _FEW_CLASSES))])
    if whole:
        screen.note(
            f"Took the whole numbers in {some(whole)} as features; --exclude any id or code."
        )
    return FeatureRecipe(columns, logs, ranges, options.bad_values, scale)


def _prepare(recipe: FeatureRecipe, table: Table, ids: pd.Index) -> Rows:
    X, problems = recipe.apply(table, ids)
    kept = ~np.isnan(X).any(axis=1)
    return Rows(ids, X[kept], kept, problems.to_numpy(copy=True))


def _read_new_rows(options: Namespace, study: Study, screen: Screen) -> NewTable | None:
    assert study.recipe
    new = read_new_table(options, "new", study.inputs(options), screen, study.recipe.donors)
    if not len(new.ids):
        return None
    if len(repeated := new.ids.intersection(study.rows.ids)):
        screen.note(f"These new rows have an id that is also in the table: {some(repeated)}.")
    return new


def _second_ids(table: Table, given: str | None, id_column: str | None, option: str) -> pd.Index:
    """Return the ids by which a second file is joined to the table."""
    name = given or (id_column if id_column and table.has(id_column) else table.guess_id_column())
    if name is None or id_column is None:
        raise ValueError(
            f"{table.path} is joined to the table by id, so both need an id column: "
            f"pass --id COL and {option} COL. Its columns are {some(table.columns, 20)}."
        )
    return table.ids(name)


def _add_labels(
    options: Namespace, study: Study, table: Table, id_column: str | None, screen: Screen
) -> None:
    rows, new = study.rows, study.new

    def tidy(cells: pd.Series) -> tuple[pd.Series, list[str]]:
        return tidied_labels(cells, options.priors or (), options.unlabelled)

    if options.labels:
        source = read_file(
            options, "labels", screen, [options.labels_id or id_column, options.label]
        )
        labels, notes = tidy(source.text(options.label))
        known = _with_confidence(labels, source, options.confidence)
        known, join_notes = tables.join_labels(
            known.set_axis(_second_ids(source, options.labels_id, id_column, "--labels-id")),
            source,
            rows.ids.append(new.ids) if new else rows.ids,
            prefix=options.id_prefix,
            skip_unmatched=options.skip_unmatched,
        )
        notes += join_notes
    else:
        cells = pd.Series(
            [*table.text(options.label), *(new.labels if new and new.labels is not None else ())],
            dtype=object,
        )
        labels, notes = tidy(cells)
        known = _with_confidence(labels, table, options.confidence)
    labels, study.confidence = known["label"], known["confidence"].to_numpy()[: len(rows.ids)]
    _check_are_classes(labels, options.label)
    screen.note(*notes)
    rows.labels = labels.to_numpy()[: len(rows.ids)]
    if new:
        new.labels = labels.to_numpy()[len(rows.ids) :]
        if len(known := new.ids[new.labels != ""]):
            screen.note(f"The labels of new rows are shown but not used: {some(known)}.")


def _with_confidence(labels: pd.Series, table: Table, column: str | None) -> pd.DataFrame:
    """Return the labels beside each one's chance of being right, NaN where none is given."""
    known = pd.DataFrame({"label": labels, "confidence": np.nan})
    if column:
        cells, chances = table.text(column), table.numbers(column)
        given = ~cells.isin(tables.MISSING).to_numpy() & (labels.to_numpy()[: len(table)] != "")
        if len(bad := np.flatnonzero(given & ~((chances >= 0) & (chances <= 1)))):
            raise ValueError(
                f"{table.path}, column {column!r}, row {bad[0] + 1}: expected a chance from 0 to "
                f"1, such as 0.8, or a blank for 1; got {cells.iloc[bad[0]]!r}."
            )
        known["confidence"] = pd.Series(chances)
    return known


def _yes_or_no(table: Table, column: str) -> np.ndarray:
    cells = table.text(column)
    words = cells.str.lower().str.removesuffix(".0")
    yes = words.isin(["true", "yes", "1"]).to_numpy()
    no = words.isin(["false", "no", "0"]) | cells.isin(tables.MISSING)
    if len(bad := np.flatnonzero(~yes & ~no)):
        raise ValueError(
            f"{table.path}, column {column!r}, row {bad[0] + 1}: expected true, yes or 1, or else "
            f"false, no, 0 or a blank; got {cells.iloc[bad[0]]!r}."
        )
    return yes


def _check_are_classes(labels: pd.Series, column: str) -> None:
    """Refuse a column of measurements or names, each of which would become a class."""
    classes = labels[labels != ""].drop_duplicates()
    measured = classes.str.fullmatch(r"-?\d*[.,]\d+([eE].*)?").any()
    if len(classes) > _FEW_CLASSES and (measured or 2 * len(classes) > len(labels)):
        raise ValueError(
            f"The label column {column!r} has {len(classes):,} different values, such as "
            f"{some(classes[:3])}; expected classes, not measurements or names."
        )


def _drop_unplaced(options: Namespace, rows: Rows, embedding: np.ndarray) -> None:
    unplaced = ~np.isfinite(embedding).all(axis=1) & rows.kept
    if unplaced.any() and options.bad_values == "stop":
        raise ValueError(
            f"The coordinates {','.join(options.embedding or [])} in "
            f"{options.embedding_file or options.table} are missing or not numbers for the rows "
            f"{some(rows.ids[unplaced])}. Pass --bad-values drop to leave them out."
        )
    if unplaced.any():
        rows.drop(unplaced, "has no coordinates")


def _report_problems(rows: Rows, screen: Screen) -> None:
    for verb, affected in [
        ("Dropped", ~rows.kept),
        ("Filled in", rows.kept & (rows.problems != "")),
    ]:
        if not affected.any():
            continue
        note = f"{verb} {affected.sum():,} of the {len(affected):,} rows, for bad values."
        if rows.labels is not None and (known := affected & (rows.labels != "")).any():
            named = map("{} ({})".format, rows.ids[known], rows.labels[known])
            note += f" Labelled among them: {some(named, 50)}."
        screen.note(note)
