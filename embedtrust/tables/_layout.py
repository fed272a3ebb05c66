"""Where the table is in a text file, judged from a sample of its lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

from embedtrust.tables._cells import MISSING, OTHER_MARK, fold, is_doubtful, looks_numeric

Row = list[str]

_RULE = re.compile(r"[-=+:| ]*(---|===)[-=+:| ]*")
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|avg|median|s\.?d\.?|se|sem|st(d|andard)?[. _]*dev\w*"
    r"|std|var(iance)?|min(imum)?|max(imum)?|count)\s*(:|\(.*\))?",
    re.IGNORECASE,
)


def reader(lines: Iterable[str], separator: str) -> Any:
    """Return a CSV reader; a space stands for any run of spaces and tabs."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def split(line: str, separator: str) -> Row:
    """Return the stripped cells of one line; a blank line or a rule of dashes has none."""
    row = [cell.strip() for cell in next(reader([line], separator))]
    return [] if all(_RULE.fullmatch(cell) for cell in row if cell) else row


class Sample:
    """The first lines of a file, split by one separator."""

    def __init__(self, lines: list[str], separator: str) -> None:
        self.lines, self.separator = lines, separator
        self.rows = [split(line, separator) for line in lines]
        plain = [row for row in self.rows if row and not row[0].startswith("#")]
        widths = Counter(len(row) for row in plain + self.rows[-3:] if len(row) > 1)
        self.width = max(widths, key=lambda width: (widths[width], width), default=1)
        self.even = [row for row in self.rows if len(row) == self.width]
        self.n_numbers = max(map(_count_numbers, self.even[-20:]), default=0)

    def evidence(self) -> float:
        """Return how well the separator splits the lines into a header and even rows."""
        headed = any(len(r) >= max(2, self.width - 1) and not self.is_data(r) for r in self.rows)
        # Any text has spaces, so they need more proof than the others.
        weight = (2 if headed or not self.n_numbers else 1) * (0.75 if self.separator == " " else 1)
        return weight * len(self.even) * (self.width > 1)

    def is_data(self, row: Row) -> bool:
        """Say whether the row is plainly data: it has most of the numbers that rows have."""
        return 2 * _count_numbers(row) > self.n_numbers and not _is_remark(row)

    def is_comment(self, row: Row) -> bool:
        """Say whether the row is a comment, and not a whole row whose id is like ``#7``."""
        whole = len(row) == self.width and (self.is_data(row) or not self.n_numbers)
        return _is_remark(row) or (row[0].startswith("#") and not whole)

    def names(self, position: int) -> Row:
        """Return the cells of a line, without the # that NumPy puts before a header."""
        line = self.lines[position].lstrip(" ")
        bare = split(line.removeprefix("#"), self.separator)
        return self.rows[position] if len(bare) < self.width == len(self.rows[position]) else bare

    def find_header(self, expected: Collection[str]) -> int | None:
        """Return the position of the column names, or None if they cannot be told from data.

        `expected` are names that the caller will look for; they settle most doubts.
        """
        wanted = set(map(fold, expected))
        filled = max((sum(map(bool, row)) for row in self.even[-20:]), default=1)
        wide = [i for i, row in enumerate(self.rows) if 2 * sum(map(bool, row)) >= filled]
        data = next((i for i in wide if self.is_data(self.rows[i])), len(self.rows))

        def merit(i: int) -> tuple[int, ...]:
            names = self.names(i)
            words = {name for name in names if name[:1].isalpha() and name not in MISSING}
            known = len(wanted.intersection(map(fold, names)))
            fits = len(names) >= self.width - 1 and i < data
            flaws = sum(name not in words for name in names[1:]) + len(names) - len(set(names))
            plain, misfit = "#" not in self.lines[i][:1], abs(len(names) - self.width)
            return known, fits, -flaws, plain, -misfit, any(self.rows[i + 1 : i + 2])

        # In a table of text alone, no later row can show itself a better header than the first.
        last = data if self.n_numbers else next((i for i in wide if all(merit(i)[1:4:2])), data)
        best = max((i for i in wide if i <= last), key=merit, default=None)
        if best is not None and any(merit(best)[:2]):
            return best
        # 0, 1, 2... are the names that pandas gives the columns of an array.
        numbers = [
            cell for row in self.rows[data : data + 1] for cell in row if looks_numeric(cell)
        ]
        counts = [[str(j + start) for j in range(len(numbers))] for start in (0, 1)]
        return data if len(numbers) > 1 and numbers in counts else None

    def is_units(self, row: Row) -> bool:
        """Say whether the row has words above the numbers, and no id above the text."""
        if len(row) != self.width or _count_numbers(row):
            return False
        numeric = [any(map(looks_numeric, column)) for column in zip(*self.even[-20:], strict=True)]
        pairs = list(zip(row, numeric, strict=True))
        named = any(re.search(r"\d", cell) for cell, number in pairs if not number)
        return not named and any(cell not in MISSING for cell, number in pairs if number)

    def count_footer(self, lines: list[str]) -> int:
        """Return how many of the file's last `lines` are not data."""
        rows = [split(line, self.separator) for line in lines]
        starts = [next(filter(None, row), "") for row in rows]
        words = max((len(row[0].split()) for row in self.even if self.is_data(row)), default=9)
        for i in reversed(range(len(rows))):
            row, start = rows[i], starts[i]
            if not row or self.is_comment(row):
                continue
            top = max((j + 1 for j in range(i) if not rows[j]), default=0)
            summaries = [s for s in starts if _SUMMARY.fullmatch(s) and starts.count(s) == 1]
            if "total" in start.lower() and start in summaries:
                continue
            if top and i - top < 10 and starts[top] in summaries:
                continue
            if start in summaries:
                raise csv.Error(
                    f"the row {start!r} at its end could be data or a summary of the rows above. "
                    "Put a blank line above a summary, or move a row of data higher up"
                )
            # A row that was cut short or has gaps is data, and must be reported as faulty.
            prose = len(start.split()) > words or re.search(r":\s", lines[i].split('"')[0])
            stray = len(row) != self.width and (top == i > 0 or not re.search(r"\d", lines[i]))
            whole = self.is_data(row) or (len(row) == self.width and sum(map(bool, row)) > 1)
            if whole or lines[i].count('"') % 2 or not (prose or stray):
                return len(rows) - 1 - i
        return len(rows)


def find_marks(rows: list[Row], separator: str) -> tuple[str, str]:
    """Return the decimal mark, and the marks that leave a number such as ``1,234`` in doubt."""
    cells = [cell for row in rows for cell in row if looks_numeric(cell) and not is_doubtful(cell)]
    text = "\n".join(cells)
    proofs = {m: len(re.findall(rf"(?m)^[^{m}\n]*[{m}][^.,\n]+$", text)) for m in ".,"}
    decimal = max(proofs, key=proofs.__getitem__)
    if re.search(rf"[{OTHER_MARK[decimal]}]\d{{3}}[.,]", text) and proofs[decimal]:
        return decimal, ""
    # Semicolons come from places that write 4984 as 4.984; so does a column that also holds 908.
    mixed = separator != "," and any(
        any(map(is_doubtful, column)) and any(map(str.isdecimal, column))
        for column in zip(*rows, strict=False)
    )
    unproven = not proofs[decimal] and (separator == ";" or mixed)
    return decimal, ".," if unproven else OTHER_MARK[decimal]


def _is_remark(row: Row) -> bool:
    return bool(row) and re.match(r"#(\s|#|$)", row[0]) is not None


def _count_numbers(row: Row) -> int:
    return sum(map(looks_numeric, row))
