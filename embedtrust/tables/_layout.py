"""Where the table is in a text file: its separator, its header and its last row."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise

from embedtrust.tables._cells import fold, looks_numeric

Row = list[str]

# The comma is last, so it loses a tie: it may be a decimal mark, and the others cannot.
SEPARATORS = "\t|;,"
_TOTAL = re.compile(r"((grand )?totals?|sum|mean|average|median):?", re.IGNORECASE)
_RULE = re.compile(r"[-=+:| ]*(---|===)[-=+:| ]*")


def split_lines(lines: list[str], separator: str) -> list[Row]:
    """Return the stripped cells of each line; a rule such as ``----+----`` has none."""
    # Line by line, so that a stray quote in a title cannot swallow the header.
    rows = (
        next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines
    )
    stripped = ([cell.strip() for cell in row] for row in rows)
    return [[] if is_rule(row) else row for row in stripped]


def is_rule(row: Row) -> bool:
    """Say whether the row is a line drawn with dashes."""
    return any(row) and all(_RULE.fullmatch(cell) for cell in row if cell)


def usual_width(rows: list[Row]) -> tuple[int, int]:
    """Return the commonest number of cells among rows that have several, and how many have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1 and any(row))
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def find_separator(lines: list[str]) -> str:
    """Return the separator that splits most lines evenly, and then into most numbers."""

    def evidence(separator: str) -> tuple[int, int]:
        rows = split_lines(lines, separator)
        return usual_width(rows)[1], sum(map(_count_numbers, rows[-10:]))

    return max(SEPARATORS, key=evidence)


def find_header(rows: list[Row], expected: Collection[str]) -> int | None:
    """Return the position of the row of column names, or None if it cannot be told from data.

    `expected` are names that the caller will look for; they settle most doubts.
    """
    names = set(map(fold, expected))
    filled = [sum(map(bool, row)) for row in rows]
    numbers = [_count_numbers(row) for row in rows]
    width = usual_width(rows)[0]
    # A title has few cells, and a header about as many as the rows under it.
    typical = sorted(count for count in filled if count)[sum(map(bool, filled)) * 3 // 4]
    wide = [i for i, count in enumerate(filled) if 2 * count >= typical and count]
    data = next((i for i in wide if 2 * numbers[i] > max(numbers)), len(rows))

    def merit(i: int) -> tuple[int, bool, int, bool]:
        known = len(names.intersection(fold(cell.lstrip("#")) for cell in rows[i]))
        fits = len(rows[i]) in (width - 1, width)
        return known, fits, filled[i], not "".join(rows[i]).startswith("#")

    best = max((i for i in wide if i <= data), key=merit)
    if merit(best)[0]:
        return best
    above = [i for i in wide if i < data and (filled[i] > 1 or typical == 1 or merit(i)[1])]
    if above:
        return max(above, key=merit)
    return data if _counts_columns(rows[data]) else None


def count_footer(rows: list[Row], body: list[Row]) -> int:
    """Return how many of the last `rows` are not data; `body` is a sample of rows that are."""
    body = [row for row in body if any(row)]
    if not body:
        return 0
    first_half = body[: (len(body) + 1) // 2]
    width = usual_width(first_half)[0]
    words = max(len(_first_cell(row).split()) for row in first_half)
    numbers = max(map(_count_numbers, first_half))
    hashed = any(_first_cell(row).startswith("#") for row in first_half)

    def is_footer(i: int) -> bool:
        row, first = rows[i], _first_cell(rows[i])
        if not first or _TOTAL.fullmatch(first) or (first.startswith("#") and not hashed):
            return True
        cells, found = sum(map(bool, row)), _count_numbers(row)
        # A row that was cut short or has gaps is data, and must be reported as faulty.
        prose = len(first.split()) > words or first.endswith(":")
        if len(row) != width:
            apart = not any(rows[i - 1]) or not any(map(str.isdigit, first))
            return (apart and not found) or (prose and 2 * found <= numbers)
        return prose and (cells == 1 or (2 * cells <= width and 2 * found < numbers))

    return next((n for n in range(len(rows)) if not is_footer(len(rows) - 1 - n)), len(rows))


def _first_cell(row: Row) -> str:
    return next(filter(None, row), "")


def _count_numbers(row: Row) -> int:
    return sum(map(looks_numeric, row))


def _counts_columns(row: Row) -> bool:
    """Say whether the row is 0, 1, 2..., the names that pandas gives the columns of an array."""
    cells = [cell for cell in row if looks_numeric(cell)]
    whole = all(cell.isdigit() for cell in cells) and cells[0] in ("0", "1")
    return whole and len(cells) > 1 and all(int(b) - int(a) == 1 for a, b in pairwise(cells))
