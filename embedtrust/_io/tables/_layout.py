"""Where the table is in a text file, judged from a sample of its lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from embedtrust._io.tables._cells import MISSING, OTHER_MARK, fold, is_doubtful, looks_numeric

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


class Sample:
    """The first lines of a file, split by one separator."""

    def __init__(self, lines: list[str], separator: str) -> None:
        self.lines, self.separator = lines, separator
        self.rows = list(map(self.split, lines))
        plain = [row for row in self.rows if row and not row[0].startswith("#")]
        widths = Counter(len(row) for row in plain + self.rows[-3:] if len(row) > 1)
        self.width = max(widths, key=lambda width: (widths[width], width), default=1)
        self.even = [row for row in self.rows if len(row) == self.width]
        self.n_numbers = max(map(_count_numbers, self.even[-20:]), default=0)

    def split(self, line: str) -> Row:
        """Return the stripped cells of one line; a blank line or a rule of dashes has none."""
        row = [cell.strip() for cell in next(reader([line], self.separator))]
        return [] if all(_RULE.fullmatch(cell) for cell in row if cell) else row

    def evidence(self) -> float:
        """Return how well the separator splits the lines into a header and even rows."""
        headed = any(len(r) >= max(2, self.width - 1) and not self.is_data(r) for r in self.rows)
        # Any text has spaces, so they need more proof than the others.
        weight = (2 if headed or not self.n_numbers else 1) * (0.75 if self.separator == " " else 1)
        return weight * len(self.even) * (self.width > 1)

    def is_data(self, row: Row) -> bool:
        """Say whether the row is plainly data: it has most of the numbers that rows have."""
        return 2 * _count_numbers(row) > self.n_numbers and not re.match(r"#(\s|#|$)", row[0])

    def is_whole(self, row: Row) -> bool:
        """Say whether the row has every cell, and most of the numbers if rows have any."""
        return len(row) == self.width and (self.is_data(row) or not self.n_numbers)

    def is_comment(self, row: Row) -> bool:
        """Say whether the row is a comment, and not a whole row whose id is like ``#7``."""
        return row[0].startswith("#") and not self.is_whole(row)

    def names(self, position: int) -> Row:
        """Return the cells of a line, without the # that NumPy puts before a header."""
        bare = self.split(self.lines[position].lstrip(" ").removeprefix("#"))
        # Only above row numbers is the # a name. Elsewhere it would hide that a name is lacking.
        numbered = (
            len(bare) < self.width == len(self.rows[position]) and self.even[-1][0].isdecimal()
        )
        return self.rows[position] if numbered else bare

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
            known = len(wanted.intersection(map(fold, names)))
            # The first name may be blank, or absent as in R; the others should be distinct words.
            rest = names[1:] or names
            words = set(filter(_is_word, rest))
            fits = i < data and len(names) >= self.width - 1 and bool(words)
            plain, misfit = self.lines[i][:1] != "#", abs(len(names) - self.width)
            return (
                known,
                fits,
                len(words) - len(rest),
                plain,
                -misfit,
                any(self.rows[i + 1 : i + 2]),
            )

        best = max((i for i in wide if i <= data), key=merit, default=None)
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
        rows = list(map(self.split, lines))
        starts = [next(filter(None, row), "") for row in rows]
        words = max((len(row[0].split()) for row in self.even if self.is_data(row)), default=9)

        def is_footer(i: int) -> bool:
            row, block = rows[i], max((j + 1 for j in range(i) if not rows[j]), default=0)
            set_apart = block > max(0, i - 10) and _is_summary(starts[block], starts)
            total = "total" in starts[i].lower() and _is_summary(starts[i], starts)
            if not row or self.is_comment(row) or set_apart or total:
                return True
            # A row that was cut short or has gaps is data, and must be reported as faulty.
            prose = len(starts[i].split()) > words or re.match(r'[^"]*: ', lines[i]) is not None
            if self.is_data(row) or lines[i].count('"') % 2:
                return False
            if len(row) == self.width:
                return prose and (sum(map(bool, row)) == 1 or self.separator == " ")
            return prose or block == i > 0 or not re.search(r"\d", lines[i])

        end = next((i + 1 for i in reversed(range(len(rows))) if not is_footer(i)), 0)
        _refuse_summaries([row for row in rows[:end] if row])
        return len(rows) - end


def _is_summary(name: str, names: list[str]) -> bool:
    # A word that names several rows is a class, such as SD for stable disease.
    return _SUMMARY.fullmatch(name) is not None and names.count(name) == 1


def _refuse_summaries(rows: list[Row]) -> None:
    """Stop at last rows that a name like Mean, or the lack of an id, leaves in doubt."""
    names = [next(filter(_is_word, row), "") for row in rows]
    last = [n for n in names[-8:] if n.lower() in ("mean", "average", "median")] + names[-1:]
    doubts = [name for name in last if _is_summary(name, names)]
    ids = {row[0] for row in rows[:-1] if _is_word(row[0])}
    if doubts or (len(ids) == len(rows) - 1 > 5 and not rows[-1][0]):
        raise _in_doubt(repr(doubts[0]) if doubts else "with no name")


def refuse_computed_rows(frame: pd.DataFrame) -> None:
    """Stop at a last row that holds the sums or means of those above, whatever it is called."""
    numbers = frame.iloc[:, :12].select_dtypes("number").astype(float)
    # The bound leaves out infinities, and whatever would overflow.
    numbers = numbers.loc[:, (numbers.max() > numbers.min()) & (numbers.abs().max() < 1e100)]
    # Rounding alone is too loose a test for coarse values, and nearness alone for correlated ones.
    near = 0.02 * (numbers - numbers.mean()).abs().median().to_numpy()
    for end in range(max(10, len(numbers) - 6), len(numbers)):
        above, tail = numbers[:end], numbers[end:].to_numpy()
        for name, values in (("sums", above.sum().replace(0, np.nan)), ("means", above.mean())):
            rounded = [np.isclose(tail, np.round(values.to_numpy(), d), 1e-9, 0) for d in range(16)]
            same = np.any(rounded, axis=0) & (np.abs(tail - values.to_numpy()) <= near)
            for row in tail[(same | np.isnan(tail)).all(axis=1) & (same.sum(axis=1) > 1)]:
                # Rows that were filled in with the means, or the centre of a design, repeat.
                if (numbers.eq(row) | np.isnan(row)).all(axis=1).sum() == 1:
                    raise _in_doubt(f"that holds the columns' {name}")


def _in_doubt(row: str) -> csv.Error:
    return csv.Error(
        f"the row {row} at its end could be data or a summary. Delete a summary, or start it with "
        "a blank line and a name such as Mean or Total; move a row of data higher up"
    )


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
    unproven = not proofs[decimal] and any(is_doubtful(cell) for row in rows for cell in row)
    return decimal, ".," if unproven and (separator == ";" or mixed) else OTHER_MARK[decimal]


def _is_word(cell: str) -> bool:
    return bool(re.match(r"\w", cell)) and cell not in MISSING and not looks_numeric(cell)


def _count_numbers(row: Row) -> int:
    return sum(map(looks_numeric, row))
