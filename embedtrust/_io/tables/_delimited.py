"""Delimited text. pandas reads the rows, once every line is accounted for."""

import csv
import io
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from embedtrust._io.tables._cells import MISSING, fold, looks_numeric, some
from embedtrust._io.tables._kinds import may_hold_ids
from embedtrust._io.tables._layout import Row, Sample, find_marks, reader, refuse_computed_rows
from embedtrust._io.tables._table import Dialect, Table, numbered_columns

# The first wins a tie, so the comma comes late: it may be a decimal mark.
_SEPARATORS = "\t|;, "
# pandas' quick parser can be off in the last bit, which is enough to change a UMAP. The exact one
# takes twice as long, so it is used where nobody can feel that.
_EXACT_SIZE = 8_000_000
_FAULTS = (csv.Error, pd.errors.ParserError, pd.errors.ParserWarning)


def parse_delimited(
    lines: list[str], path: Path, dialect: Dialect, verbatim: Sequence[str], expected: Sequence[str]
) -> Table:
    """Return the table in `lines`, with the `verbatim` columns as they were typed."""
    # Under a wrong separator, each line of a wide table is one huge cell.
    limit = csv.field_size_limit(2**31 - 1)
    try:
        sample, header = _find_start(lines, dialect, [*verbatim, *expected])
        first = next((i for i in range(header + 1, len(sample.rows)) if sample.rows[i]), header + 1)
        start = first + (header >= 0 and any(map(sample.is_units, sample.rows[first : first + 1])))
        end = len(lines) - sample.count_footer(lines[start:][-min(50, len(sample.lines)) :])
        body = [row for row in sample.rows[start:end] if row and not sample.is_comment(row)]
        rest = (row for row in map(sample.split, lines[header + 1 :]) if row)
        if not body and dialect.new_rows and header >= 0 and all(map(sample.is_comment, rest)):
            frame = pd.DataFrame(columns=sample.names(header), dtype=object)
            return Table(path, _with_blank_rows(frame, [], lines, header, sample), dialect)
        if not body:
            raise csv.Error("it has no rows of data; expected a header, then rows")
        names = _column_names(sample, header, body)
        marks = (dialect.decimal, "") if dialect.decimal else find_marks(body, sample.separator)

        columns = [[row[j] for row in body if row[j:] and row[j]] for j in range(len(names))]
        # pandas would strip an id of its zeros, and settle any doubt about 4.984 by itself.
        typed = set(map(fold, names if marks[1] == ".," else verbatim))
        text = [j for j, n in enumerate(names) if fold(n) in typed or may_hold_ids(n, columns[j])]
        read = partial(_read_records, sample.separator, marks[0], len(names), text)
        last = max((j for j, c in enumerate(columns) if any(map(looks_numeric, c))), default=0)
        frame, comments, spans = None, list[str](), list[range]()
        if len(body) == len(sample.rows) - start and not any(names[max(map(len, body)) :]):
            with suppress(*_FAULTS):
                frame = read(lines[start:end])
        # A row for each line, each with its last number, spares us a look at every line.
        if frame is None or frame[last].dtype.kind not in "if" or frame[last].hasnans:
            spans, comments = _account_for(lines, start, end, sample, names, last)
            records = ["".join(lines[span.start : span.stop]) for span in spans]
            frame = read(records) if frame is None or len(frame) != len(records) else frame
        refuse_computed_rows(frame)
    except _FAULTS as error:
        cause = str(error).strip().rstrip(".").replace(" --", f" {dialect.option_prefix}")
        raise ValueError(f"Cannot read {path}: {cause}.") from error
    finally:
        csv.field_size_limit(limit)
    around = lines[: max(header, 0)], lines[first:start], comments, lines[end:]
    notes = [
        f"{path.name}: passed over the {part} {some(map(_shortened, skipped), 3)}."
        for part, found in zip(("title", "row of units", "comment", "footer"), around, strict=True)
        if (skipped := [bare for line in found if (bare := line.strip(sample.separator + " \n"))])
    ]
    if dialect.new_rows:
        spans = spans or [range(i, i + 1) for i in range(start, end)]
        frame = _with_blank_rows(frame, spans, lines, header if start == first else first, sample)
    # That is how pandas writes a row of NaN, and the rows below it are now numbered otherwise.
    elif empty := sum(
        not line.strip(sample.separator + "\n") and sample.separator in line for line in comments
    ):
        notes.append(f"{path.name}: passed over rows of empty cells ({empty:,}).")
    return Table(path, frame.set_axis(names, axis=1), dialect, *marks, notes=notes)


def _with_blank_rows(
    frame: pd.DataFrame, spans: list[range], lines: list[str], heading: int, sample: Sample
) -> pd.DataFrame:
    """Put back the blank rows below the line `heading`, among those on the lines `spans`.

    An empty line is one too, unless it is at the end of the file or the file is double-spaced.
    """
    starts, taken = [span.start for span in spans], {i for span in spans for i in span}
    others = [i for i in range(heading + 1, len(lines)) if i not in taken]
    blank = [i for i in others if not lines[i].strip(sample.separator + ' \t"\n')]
    last = max(taken, default=heading)
    if any(i > last for i in set(others) - set(blank)):  # they only set a footer apart
        blank = [i for i in blank if i < last]
    with_cells = [i for i in blank if lines[i].strip(" \n")]
    spaced = heading + 1 in blank and heading + 1 not in with_cells
    blank = with_cells if spaced else [i for i in blank if i <= max([last, *with_cells[-1:]])]
    return frame.reindex(np.argsort([*starts, *blank])).reset_index(drop=True)


def _find_start(lines: list[str], dialect: Dialect, expected: list[str]) -> tuple[Sample, int]:
    """Return the first lines, split, and the header's position among them or -1 for none."""
    top = next((i for i, line in enumerate(lines) if line.strip() and line[0] != "#"), 0)
    if (top := max(top, dialect.header_line or 0)) > len(lines):
        raise csv.Error(f"it ends before --header-line {top}")
    longest = max(map(len, lines[top : top + 20]), default=1)
    head = lines[: top + min(max(200_000 // longest, 12), 200)]
    if not any(map(str.strip, head)):
        raise csv.Error("it is empty; expected a header, then rows")
    # A header with no rows shows its separator only by the names that it holds.
    known = set(map(fold, expected if dialect.new_rows else ()))

    def evidence(sample: Sample) -> tuple[bool, float]:
        rows = [row for row in sample.rows if row and not row[0].startswith("#")]
        alone = len(rows) == 1 and len(known.intersection(map(fold, rows[0]))) > 1
        return alone, sample.evidence()

    sample = max((Sample(head, s) for s in dialect.separator or _SEPARATORS), key=evidence)
    if dialect.header_line is not None:
        return sample, dialect.header_line - 1
    if (header := sample.find_header(expected)) is None:
        raise csv.Error(
            f"no line above the numbers has names for its {sample.width} columns. Pass "
            "--header-line N if line N holds the names, or --header-line 0 if there are none"
        )
    return sample, header


def _column_names(sample: Sample, header: int, body: list[Row]) -> list[str]:
    """Return as many names as the rows have cells."""
    width = max(map(len, body))
    names = sample.names(header) if header >= 0 else numbered_columns(width)
    if not any(any(row[len(names) :]) for row in body):
        return names + [""] * (width - len(names))
    # R writes no name above its row names. They are distinct, and no measurements.
    firsts = {row[0] for row in body if len(row) == len(names) + 1}
    measured = any(re.fullmatch(r"-?\d*[.,]\d+(e.*)?", cell) for cell in firsts)
    from_r = len(firsts) == len(body) and not measured and sample.lines[header][0] != "#"
    return ["", *names] if from_r else names


def _account_for(
    lines: list[str], start: int, end: int, sample: Sample, names: Row, last_number: int
) -> tuple[list[range], list[str]]:
    """Return the lines of each row, and the comments among them. Any other line is blank."""
    spans, comments, widest, i = [], [], 0, start
    while i < end:
        row = [lines[i]] if lines[i][0].isalnum() else sample.split(lines[i])
        if not row or sample.is_comment(row):
            comments.append(lines[i] if row or not lines[i].strip(sample.separator + "\n") else "")
            i += 1
            continue
        rows = reader(map(lines.__getitem__, range(i, end)), sample.separator)
        count, record = len(next(rows)), lines[i : i + rows.line_num]
        inside = (sample.split(line.replace('"', "")) for line in record)
        if len(record) > 1 and sum(map(sample.is_whole, inside)) > 1:
            raise csv.Error(f"a quote on line {i + 1} runs to line {i + len(record)}; remove it")
        # A row may end early if it leaves out only text: a slip would then show as a bad value.
        if not last_number < count <= len(names):
            raise _uneven(i, count, len(names))
        spans.append(range(i, i + len(record)))
        widest, i = max(widest, count), i + len(record)
    if any(names[widest:]):
        raise _uneven(start, widest, len(names))
    return spans, comments


def _uneven(position: int, count: int, width: int) -> csv.Error:
    return csv.Error(
        f"it is not an even table: line {position + 1} has {count} cells, and the header {width}. "
        "Look for a gap, or a stray separator or quote, or pass --separator or --header-line"
    )


class _Joined(io.TextIOBase):
    """Lines as a file, with no second copy of them in memory."""

    def __init__(self, lines: list[str]) -> None:
        self._pieces = ("".join(lines[i : i + 500]) for i in range(0, len(lines), 500))

    def read(self, size: int | None = -1) -> str:
        return next(self._pieces, "")


def _read_records(
    separator: str, decimal: str, width: int, text: list[int], records: list[str]
) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)
        # A column with a word far down comes back as numbers and text, which Table.numbers reads.
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        # From pandas 3.1 on, every parser is the exact one.
        warnings.filterwarnings("ignore", "The 'float_precision' argument")
        frame = pd.read_csv(
            _Joined(records),
            sep=r"\s+" if separator == " " else separator,
            decimal=decimal,
            names=range(width),
            index_col=False,
            skipinitialspace=True,
            converters=dict.fromkeys(text, str),
            # In text, NA may be a name and None a class.
            na_values=dict.fromkeys(set(range(width)) - set(text), MISSING),
            keep_default_na=False,
            float_precision="round_trip" if sum(map(len, records)) < _EXACT_SIZE else None,
        )
    if len(frame) != len(records):
        raise csv.Error(f"its {len(records):,} rows were read as {len(frame):,}; look for a quote")
    return frame


def _shortened(line: str) -> str:
    return repr(line if len(line) <= 60 else line[:57] + "...")
