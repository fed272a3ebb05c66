"""Which values each column may hold, and what is wrong with the others."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from embedtrust._fields import Fields, Tree

# What catalogues and instruments write for "no value", in single precision so that both match.
# That holds seven digits: more nines than that would be a round number such as 1e8.
_NINES = [float(f"{'9' * n}.{'9' * part}") for n in range(2, 8) for part in range(8 - n)]
_FILLS = [-9.99, -9.999, -(2**15), -(2**31), 1e20, 1e30, -1e30, 9.96921e36, -3.4028235e38]
_CODES = np.array([*_NINES, *np.negative(_NINES), *_FILLS], "float32").astype(float)
_BLANK = "is missing"


class Cells(NamedTuple):
    """Rows by columns, as they were read."""

    values: np.ndarray  #: NaN where a cell holds no number
    unread: dict[tuple[int, int], str]  #: the text of those that are not blank, by row and column


class Checked(NamedTuple):
    """Rows by columns, with nothing left in them that is not valid."""

    values: np.ndarray  #: NaN where a cell was blank or wrong
    faults: dict[str, dict[int, str]]  #: by column and row, such as "is infinite"

    @property
    def wrong(self) -> dict[str, dict[int, str]]:
        """The faults other than blanks."""
        found = {
            name: {row: fault for row, fault in faults.items() if fault != _BLANK}
            for name, faults in self.faults.items()
        }
        return {name: faults for name, faults in found.items() if faults}

    def problems(self) -> np.ndarray:
        """Each row's faults in words."""
        phrases: dict[int, list[str]] = {}
        for name, faults in self.faults.items():
            for row, fault in faults.items():
                phrases.setdefault(row, []).append(f"{name} {fault}")
        problems = np.full(len(self.values), "", dtype=object)
        problems[list(phrases)] = ["; ".join(found) for found in phrases.values()]
        return problems


def is_code(values: np.ndarray, codes: np.ndarray = _CODES) -> np.ndarray:
    """Say which values are like -999 or 99."""
    with np.errstate(over="ignore"):
        return np.isin(values.astype(np.float32), codes) | (np.abs(values) == 99_999_999)


def code_limits(column: np.ndarray) -> tuple[float, float]:
    """Return the limits beyond which such a value is a code: twice as far out as all others."""
    listed = is_code(column)
    others = column[np.isfinite(column) & ~listed]
    low, high = 2 * float(others.min(initial=0)), 2 * float(others.max(initial=0))
    # The largest of a few values, or of some counts, may be 99 by chance; but not again and again.
    chance = len(others) < 10 or ((column[listed] > high).sum() < 3 and (others % 1 == 0).all())
    return low, np.inf if chance else high


@dataclass(frozen=True)
class ValidValues:
    """The rules of some columns. Each array but `codes` has one entry a column."""

    names: list[str]
    ranges: np.ndarray  #: the lowest and the highest, as the user gave them
    least: np.ndarray  #: the smallest that has a log, or the like
    code_limits: np.ndarray
    codes: np.ndarray = field(default_factory=_CODES.copy)

    @classmethod
    def of_any_size(cls, names: list[str], least: np.ndarray) -> "ValidValues":
        """The rules of columns that have no range, and no codes for a missing value."""
        unbounded = np.tile([-np.inf, np.inf], (len(names), 1))
        return cls(names, unbounded, least, unbounded)

    def fields(self) -> Tree:
        return {
            "names": self.names,
            "ranges": self.ranges,
            "least": self.least,
            "code_limits": self.code_limits,
            "codes": self.codes,
        }

    @classmethod
    def restore(cls, saved: Fields) -> "ValidValues":
        names = saved.values("names", None, str)
        return cls(
            names,
            saved.floats("ranges", len(names), 2, finite=False),
            saved.floats("least", len(names), finite=False),
            saved.floats("code_limits", len(names), 2, finite=False),
            saved.floats("codes", None),
        )

    @property
    def low(self) -> np.ndarray:
        return np.maximum(self.ranges[:, 0], self.least)

    @property
    def high(self) -> np.ndarray:
        return self.ranges[:, 1]

    def check(self, cells: Cells) -> Checked:
        """Blank out every value that breaks a rule, in place, and say what was wrong with it."""
        values = cells.values
        coded = (values < self.code_limits[:, 0]) | (values > self.code_limits[:, 1])
        if coded.any():
            coded[coded] = is_code(values[coded], self.codes)
        bad = coded | ~(np.isfinite(values) & (self.low <= values) & (values <= self.high))
        faults: dict[str, dict[int, str]] = {}
        for j, row in np.argwhere(bad.T).tolist():
            fault = self._fault(j, values[row, j], cells.unread.get((row, j)), coded[row, j])
            faults.setdefault(self.names[j], {})[row] = fault
        values[bad] = np.nan
        return Checked(values, faults)

    def check_errors(self, errors: Cells, values: np.ndarray) -> Checked:
        """Blank out the errors that cannot be standard deviations of the checked `values`."""
        given, used = errors.values, ~np.isnan(values)
        bad = given > self.code_limits[:, 1]
        if bad.any():
            bad[bad] = is_code(given[bad], self.codes)
        bad |= (given < 0) | np.isinf(given)
        for cell in errors.unread:
            bad[cell] = True
        faults: dict[str, dict[int, str]] = {}
        # Beside a value that is not used, a catalogue often has -999 for its error too.
        for j, row in np.argwhere((bad & used).T).tolist():
            text = errors.unread.get((row, j))
            shown = f"{given[row, j]:g}" if text is None else repr(text)
            fault = f"is {shown}, not a standard deviation"
            faults.setdefault(f"the error of {self.names[j]}", {})[row] = fault
        return Checked(np.where(used, np.where(bad, np.nan, given), 0), faults)

    def _fault(self, j: int, value: float, text: str | None, is_coded: bool) -> str:
        if value != value:
            return _BLANK if text is None else f"is {text!r}, not a number"
        if np.isinf(value):
            return "is infinite"
        if is_coded:
            return f"is {value:g}, a code for no value unless --range takes it in"
        low, high = self.ranges[j]
        if low <= value <= high:
            return f"is {value:g}, which has no {'log' if self.least[j] else 'root'}"
        return f"is {value:g}, outside {low:g} to {high:g}"
