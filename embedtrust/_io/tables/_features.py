"""From columns to a feature matrix, with nothing dropped or filled in unless the user says so."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from embedtrust._io.tables._cells import MISSING, is_doubtful, some
from embedtrust._io.tables._table import Table

# The widest one, two or three columns decide the distances when they spread this many times as
# far as all the others together. Ten times is 99% of the squared distance.
_DOMINANCE = (10, 10, 100)
# What catalogues and instruments write for "no value", in single precision so that both match.
# That holds seven digits: more nines than that would be a round number such as 1e8.
_NINES = [float(f"{'9' * n}.{'9' * part}") for n in range(2, 8) for part in range(8 - n)]
_FILLS = [-9.99, -9.999, -(2**15), -(2**31), 1e20, 1e30, -1e30, 9.96921e36, -3.4028235e38]
_SENTINELS = np.array([*_NINES, *np.negative(_NINES), *_FILLS], "float32")


def match_columns(table: Table, patterns: Sequence[str]) -> list[str]:
    """Return the columns that `patterns` name, each a name or a pattern such as ``pc*``."""
    found: list[str] = []
    for pattern in patterns:
        matches = [] if table.has(pattern) else table.columns
        matches = [name for name in matches if fnmatchcase(name.lower(), pattern.lower())]
        found += matches or [table.find(pattern)]
    return list(dict.fromkeys(found))


def choose_features(
    table: Table,
    wanted: Sequence[str],
    excluded: Sequence[str],
    roles: Mapping[str, str],
    kinds: Collection[str] = ("numbers",),
) -> tuple[list[str], dict[str, str]]:
    """Return the feature columns, and the reason why each other column is skipped.

    `roles` are the columns that serve as id, label and so on. With nothing `wanted`, the features
    are all the other columns of these `kinds`.
    """
    skipped = dict.fromkeys(match_columns(table, excluded), "excluded") | dict(roles)
    chosen = dict.fromkeys(match_columns(table, wanted) or table.columns)
    named = {table.find(name) for name in wanted if table.has(name)}
    for name in table.columns:
        if name in named and name in roles:
            raise ValueError(f"{name!r} is the {roles[name]} column, so it cannot be a feature.")
        if name not in chosen:
            skipped.setdefault(name, "not chosen")
        elif name not in named and name not in skipped and (kind := table.kind(name)) not in kinds:
            skipped[name] = kind
    features = [name for name in chosen if name not in skipped]
    if not features:
        raise ValueError(
            f"{table.path} has no numeric column to use as a feature; it has "
            f"{some(f'{name} ({why})' for name, why in skipped.items())}. If it was split wrongly, "
            f"pass {table.dialect.option('separator')} or {table.dialect.option('header-line')}."
        )
    return features, skipped


def find_sentinels(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Say which values are like -999 or 99, and over twice as far out as all of `reference`."""

    def listed(column: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.isin(column.astype(np.float32), _SENTINELS) | (np.abs(column) == 99_999_999)

    if not (found := listed(values)).any():
        return found
    others = reference[np.isfinite(reference) & ~listed(reference)]
    low, high = values / 2 < others.min(initial=0), values / 2 > others.max(initial=0)
    # The largest of a few values, or of some counts, may be 99 by chance; but not again and again.
    chance = len(others) < 10 or ((found & high).sum() < 3 and (others % 1 == 0).all())
    return found & (low if chance else low | high)


def _stray_repeat(values: np.ndarray) -> float | None:
    """Return a repeated value that lies far beyond all the others, as an unlisted code would."""
    levels, counts = np.unique(values, return_counts=True)
    for end, rest in ((0, levels[1:]), (-1, levels[:-1])) if len(levels) > 10 else ():
        if counts[end] > 1 and abs(levels[end] - rest[end]) / 2 > rest[-1] - rest[0]:
            return float(levels[end])
    return None


@dataclass
class FeatureRecipe:
    """The steps from a table to features, learnt from one table and repeated on new rows.

    In order: read `columns` as numbers, check `ranges`, take the log10 of `logs`, deal with bad
    values ("stop", "drop" or "fill") and `scale` ("standard", "none", or None to check that the
    units are comparable).
    """

    columns: Sequence[str]
    logs: Collection[str] = ()
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    bad_values: str = "stop"
    scale: str | None = None
    #: By column, a value that was used although it may be a code for no value.
    strays: dict[str, float] = field(default_factory=dict, init=False)
    _first: Table | None = field(default=None, init=False)
    _medians: np.ndarray | None = field(default=None, init=False)
    _scaler: StandardScaler | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.logs, features = dict.fromkeys(self.logs), set(self.columns)
        for option, names in (("--log", self.logs), ("--range", self.ranges)):
            if unused := [name for name in names if name not in features]:
                raise ValueError(
                    f"{option} names {some(unused)}, but the features are {some(self.columns, 40)}."
                )

    def apply(self, table: Table, ids: pd.Index) -> tuple[np.ndarray, pd.Series]:
        """Return the features, NaN in dropped rows, and what was wrong with each row.

        The first table sets the medians and the scale that later ones get.
        """
        if absent := [name for name in self.columns if not table.has(name)]:
            raise ValueError(
                f"{table.path} lacks the feature columns {some(absent, 20)}. "
                f"Its columns are {some(table.columns, 40)}."
            )
        X = np.empty((len(table), len(self.columns)), order="F")
        faults = {}
        for j, name in enumerate(self.columns):
            X[:, j], found = self._read_column(table, name)
            if found is not None:
                faults[name] = found
        first = self._first is None
        self._check(X, faults, table, ids, first)
        self._first = self._first or table

        bad = np.isnan(X)
        if self._medians is None:
            self._medians = np.nanmedian(X, axis=0) if self.bad_values == "fill" else X[0] * np.nan
        np.copyto(X, self._medians, where=bad)
        X[np.isnan(X).any(axis=1)] = np.nan
        if first and self.scale == "standard":
            self._scaler = StandardScaler().fit(X)
        problems = np.full(len(table), "", dtype=object)
        for name, found in faults.items():
            problems[found.index] += f"; {name} " + found.to_numpy()
        return (
            self._scaler.transform(X) if self._scaler else X,
            pd.Series(problems, dtype=object).str.removeprefix("; "),
        )

    def _read_column(self, table: Table, name: str) -> tuple[np.ndarray, pd.Series | None]:
        """Return the values, NaN where bad, and what is wrong with the bad ones, by row."""
        values = table.numbers(name)
        low, high = self.ranges.get(name, (-np.inf, np.inf))
        sentinel = find_sentinels(values, self._first.numbers(name) if self._first else values)
        # The end of a range says which values on its side are real.
        sentinel &= np.isinf(np.where(values < 0, low, high))
        good = np.isfinite(values) & (low <= values) & (values <= high) & ~sentinel
        if name in self.logs:
            good &= values > 0
        if np.isinf([low, high]).all() and (stray := _stray_repeat(values[good])) is not None:
            self.strays[name] = stray
        rows, faults = np.flatnonzero(~good), None

        def fault(value: float, cell: str, stands_in: bool) -> str:
            if np.isnan(value):
                return "is missing" if cell in MISSING else f"is {cell!r}, not a number"
            if np.isinf(value):
                return "is infinite"
            if stands_in:
                return f"is {value:g}, a code for no value unless --range takes it in"
            if low <= value <= high:
                return f"is {value:g}, which has no log"
            return f"is {value:g}, outside {low:g} to {high:g}"

        if len(rows):
            cells = table.text(name).iloc[rows]
            _check_marks(table, name, cells[np.isnan(values[rows])])
            faults = pd.Series(map(fault, values[rows], cells, sentinel[rows]), rows, dtype=object)
            values[rows] = np.nan
        return np.log10(values) if name in self.logs else values, faults

    def _check(
        self, X: np.ndarray, faults: dict[str, pd.Series], table: Table, ids: pd.Index, first: bool
    ) -> None:
        """Raise with all that is wrong at once, so that the user need not try twice."""
        bad = np.isnan(X)
        complaints = []
        if faults and self.bad_values == "stop":
            complaints.append(_describe_faults(faults, table, ids))
        elif first and bad.all(axis=0).any():
            empty = some(np.array(self.columns)[bad.all(axis=0)])
            complaints.append(f"{table.path} has no usable value in {empty}; see --exclude.")
        elif first and self.bad_values == "drop" and bad.any(axis=1).all():
            complaints.append(f"Every row of {table.path} has a bad value, in {some(faults)}.")
        if first and self.scale is None:
            used = X[~bad.any(axis=1)] if self.bad_values == "drop" else X
            complaints += _describe_dominance(pd.DataFrame(used, columns=self.columns, copy=False))
        if complaints:
            raise ValueError("\n".join(complaints))


def _check_marks(table: Table, name: str, unread: pd.Series) -> None:
    """Refuse numbers such as 1,234: they are not bad values to drop, but good ones in doubt."""
    doubtful = unread[[is_doubtful(cell) for cell in unread]]
    if len(doubtful):
        option = table.dialect.option("decimal")
        raise ValueError(
            f"{table.path}, column {name!r}, row {doubtful.index[0] + 1}: {doubtful.iloc[0]!r} "
            f"could have a decimal mark or a thousands separator. Pass {option} comma if the "
            f"file writes one and a half as 1,5, or {option} point if as 1.5."
        )


def _describe_faults(faults: dict[str, pd.Series], table: Table, ids: pd.Index) -> str:
    lines = []
    for name, found in list(faults.items())[:6]:
        row = found.index[0]
        where = f"row {row + 1}" + ("" if ids[row] == str(row + 1) else f" ({ids[row]})")
        more = f" ({len(found):,} bad values in this column)" if len(found) > 1 else ""
        lines.append(f"  column {name!r}, {where}: the value {found.iloc[0]}{more}")
    if len(faults) > len(lines):
        lines.append(f"  and so on in {some(list(faults)[len(lines) :], 4)}")
    n_rows = len(set().union(*(found.index for found in faults.values())))
    return (
        f"{table.path} has bad values in {n_rows:,} of its {len(table):,} rows:\n"
        + "\n".join(lines)
        + "\nPass --bad-values drop to leave such rows out, --bad-values fill to use the column's "
        "median, or choose other columns with --features or --exclude."
    )


def _spread(values: np.ndarray) -> float:
    values = values[~np.isnan(values)]
    # Divided first, since squares of very large or very small units leave the range of floats.
    unit = np.abs(values).max(initial=0)
    return float(np.std(values / unit) * unit) if unit else 0.0


def _describe_dominance(features: pd.DataFrame) -> list[str]:
    by_column = {name: _spread(column.to_numpy()) for name, column in features.items()}
    spreads = pd.Series(by_column).sort_values(ascending=False)
    spreads = spreads[spreads > 0]
    for count, ratio in enumerate(_DOMINANCE[: max(len(spreads) - 1, 0)], start=1):
        widest, others = spreads.iloc[:count], spreads.iloc[count:]
        if np.hypot.reduce(widest.to_numpy()) > ratio * np.hypot.reduce(others.to_numpy()):
            named = some(f"{name} (standard deviation {sd:.3g})" for name, sd in widest.items())
            usual = (features.quantile(0.75) - features.quantile(0.25)).idxmax()
            return [
                f"The features' units differ so much that {named} would decide every distance"
                + ("" if usual in widest else f" (outliers aside, {usual} is widest)")
                + f"; the other columns typically have {others.median():.3g}. Pass --standardise "
                "to give all columns equal weight, --log or --range to tame wide ones, --features "
                "or --exclude to choose others, or --keep-scale if the units are meant."
            ]
    return []
