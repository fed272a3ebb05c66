"""Delimited text. pandas reads the rows, once every line is accounted for."""

import csv
import io
import re
import warnings
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from embedtrust.tables._cells import MISSING, are_padded_ids, fold, is_doubtful, looks_numeric, some
from embedtrust.tables._layout import Row, Sample, find_marks, reader, split
from embedtrust.tables._table import Dialect, Table, may_hold_ids, numbered_columns

# The first wins a tie, so the comma comes late: it may be a decimal mark.
_SEPARATORS = "\t|;, "
# pandas' quick parser can be off in the last bit, which is enough to change a UMAP. The exact one
# takes twice as long, so it is used where nobody can feel that.
_EXACT_SIZE = 8_000_000
_QUOTED = re.compile(r'"[^"]*"')
_CONTENT = re.compile(r"[^\w#]*\w")


def parse_delimited(
    lines: list[str],
    path: Path,
    dialect: Dialect,
    verbatim: Collection[str],
    expected: Collection[str],
) -> Table:
    """Return the table in `lines`, with the `verbatim` columns as they were typed."""
    try:
        sample, header = _find_start(lines, dialect, [*verbatim, *expected])
        separator = sample.separator
        first = next((i for i in range(header + 1, len(sample.rows)) if sample.rows[i]), header + 1)
        units = header >= 0 and any(map(sample.is_units, sample.rows[first : first + 1]))
        start = first + units
        end = len(lines) - sample.count_footer(lines[max(start, len(lines) - 50) :])
        body = [row for row in sample.rows[start:end] if row and not sample.is_comment(row)]
        if not body:
            raise csv.Error("it has no rows of data; expected a header, then rows")
        names = _column_names(sample, header, body)
        columns = [[row[j] for row in body if row[j:] and row[j]] for j in range(len(names))]
        records, comments = _account_for(lines, start, end, sample, names, columns)
        decimal, doubtful = (
            (dialect.decimal, "") if dialect.decimal else find_marks(body, separator)
        )
        as_typed = set(map(fold, verbatim))
        text = [
            j
            for j, (name, cells) in enumerate(zip(names, columns, strict=True))
            if fold(name) in as_typed or may_hold_ids(name) or are_padded_ids(cells)
            or (decimal in doubtful and any(map(is_doubtful, cells)))
        ]  # fmt: skip
        frame = _read_records(records, separator, decimal, len(names), text)
    except (csv.Error, pd.errors.ParserError, pd.errors.ParserWarning) as error:
        cause = str(error).strip().rstrip(".").replace("--", dialect.option_prefix)
        raise ValueError(f"Cannot read {path}: {cause}.") from error
    around = {
        "title": lines[: max(header, 0)],
        "row of units": lines[first:start],
        "comment": comments,
        "footer": lines[end:],
    }
    notes = [
        f"{path.name}: passed over the {part} {some(map(_shortened, skipped), 3)}."
        for part, found in around.items()
        if (skipped := [text for line in found if (text := line.strip(separator + " \n"))])
    ]
    return Table(path, frame.set_axis(names, axis=1), dialect, decimal, doubtful, notes=notes)


def _find_start(lines: list[str], dialect: Dialect, expected: list[str]) -> tuple[Sample, int]:
    """Return the first lines, split, and the header's position among them or -1 for none."""
    top = next((i for i, line in enumerate(lines) if line.strip() and line[0] != "#"), 0)
    top = max(top, dialect.header_line or 0)
    head = lines[: top + (200 if sum(map(len, lines[top : top + 200])) < 200_000 else 25)]
    if not any(map(str.strip, head)):
        raise csv.Error("it is empty; expected a header, then rows")
    separators = dialect.separator or [s for s in _SEPARATORS if any(s in x for x in head)] or ","
    sample = max((Sample(head, separator) for separator in separators), key=Sample.evidence)
    if dialect.header_line is not None:
        if dialect.header_line > len(lines):
            raise csv.Error(f"--header-line is {dialect.header_line}, past its end")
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
    lines: list[str], start: int, end: int, sample: Sample, names: Row, columns: list[Row]
) -> tuple[list[str], list[str]]:
    """Return the text of each row, and the comments among them. Any other line is blank."""
    separator, width = sample.separator, len(names)
    # A row may end early if it leaves out only text: a slip would then show as a bad value.
    needed = max((j + 1 for j, c in enumerate(columns) if any(map(looks_numeric, c))), default=1)
    records, comments, widest, i = [], [], 0, start
    while i < end:
        line, span = lines[i], 1
        bare = _QUOTED.sub("x", line) if '"' in line else line
        count = len(bare.split()) if separator == " " else bare.count(separator) + 1
        if count != width or '"' in bare or not _CONTENT.match(line):
            if not (row := split(line, separator)) or sample.is_comment(row):
                comments += [line] if row else []
                i += 1
                continue
            rows = reader(map(lines.__getitem__, range(i, end)), separator)
            count, span = len(next(rows)), rows.line_num
            inside = (split(x.replace('"', ""), separator) for x in lines[i : i + span])
            if sum(len(r) >= width and (sample.is_data(r) or needed == 1) for r in inside) > 1:
                raise csv.Error(
                    f"a quote opens on line {i + 1} and swallows the rows up to line {i + span}. "
                    "Remove the quote, or close it"
                )
        if not needed <= count <= width:
            raise _uneven(i, count, width)
        records.append("".join(lines[i : i + span]))
        widest, i = max(widest, count), i + span
    if any(names[widest:]):
        raise _uneven(start, widest, width)
    return records, comments


def _uneven(position: int, count: int, width: int) -> csv.Error:
    return csv.Error(
        f"it is not an even table: line {position + 1} has {count} cells, and the header {width}. "
        "Look for a gap, or a stray separator or quote, or pass --separator or --header-line"
    )


def _read_records(
    records: list[str], separator: str, decimal: str, width: int, text: list[int]
) -> pd.DataFrame:
    content = "".join(records).encode()
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)
        # A column with a word far down comes back as numbers and text, which Table.numbers reads.
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        # From pandas 3.1 on, every parser is the exact one.
        warnings.filterwarnings("ignore", "The 'float_precision' argument")
        frame = pd.read_csv(
            io.BytesIO(content),
            sep=r"\s+" if separator == " " else separator,
            decimal=decimal,
            names=range(width),
            index_col=False,
            skipinitialspace=True,
            converters=dict.fromkeys(text, str),
            na_values=MISSING,
            keep_default_na=False,
            float_precision="round_trip" if len(content) < _EXACT_SIZE else None,
        )
    if len(frame) != len(records):
        raise csv.Error(f"its {len(records):,} rows were read as {len(frame):,}; look for a quote")
    return frame


def _shortened(line: str) -> str:
    return repr(line if len(line) <= 60 else line[:57] + "...")
