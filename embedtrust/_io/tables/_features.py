"""From columns to a feature matrix, with nothing dropped or filled in unless the user says so."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np
import pandas as pd

from embedtrust._io.tables._cells import some
from embedtrust._io.tables._numbers import describe_faults, read_cells
from embedtrust._io.tables._table import Table
from embedtrust._preparation import (
    TOO_LITTLE,
    Checked,
    Donors,
    Functions,
    Steps,
    ValidValues,
    code_limits,
    followed_by,
    is_code,
)

# The widest one, two or three columns decide the distances when they spread this many times as
# far as all the others together. Ten times is 99% of the squared distance.
_DOMINANCE = (10, 10, 100)
_ANY = -np.inf, np.inf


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


def find_sentinels(values: np.ndarray) -> np.ndarray:
    """Say which values are like -999 or 99, and over twice as far out as all the others."""
    low, high = code_limits(values)
    return is_code(values) & ((values < low) | (values > high))


def _stray_repeat(values: np.ndarray) -> float | None:
    """Return a repeated value that lies far beyond all the others, as an unlisted code would."""
    levels, counts = np.unique(values, return_counts=True)
    for end, rest in ((0, levels[1:]), (-1, levels[:-1])) if len(levels) > 10 else ():
        if counts[end] > 1 and abs(levels[end] - rest[end]) / 2 > rest[-1] - rest[0]:
            return float(levels[end])
    return None


@dataclass
class FeatureRecipe:
    """The steps from a table to features. It learns them from one table, for new rows to repeat.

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
    #: What `apply` learnt, and the values from which it did.
    valid: ValidValues = field(init=False)
    steps: Steps = field(init=False)
    checked: Checked = field(init=False)

    def __post_init__(self) -> None:
        self.logs, features = dict.fromkeys(self.logs), set(self.columns)
        for option, names in (("--log", self.logs), ("--range", self.ranges)):
            if unused := [name for name in names if name not in features]:
                raise ValueError(
                    f"{option} names {some(unused)}, but the features are {some(self.columns, 40)}."
                )

    def apply(self, table: Table, ids: pd.Index) -> tuple[np.ndarray, pd.Series]:
        """Return the features, NaN in dropped rows, and what was wrong with each row."""
        from sklearn.preprocessing import StandardScaler

        functions = Functions("log10" if name in self.logs else "none" for name in self.columns)
        self.steps = replace(Steps.none(len(self.columns)), functions=functions)
        cells = read_cells(table, [table.find(name) for name in self.columns])
        self.valid = self._rules(cells.values, functions)
        self.checked = self.valid.check(cells)
        self._find_strays()
        X, problems = functions.forward(self.checked.values), self.checked.problems()
        self._check(X, table, ids)

        gaps = np.isnan(X)
        kept = ~gaps.any(axis=1)
        if self.bad_values == "fill" and not kept.all():
            kept = self.donors.suffice(X)
            problems[~kept] += f"; {TOO_LITTLE}"
            if not kept.any():
                raise ValueError(f"Every row of {table.path} has {TOO_LITTLE}.")
            X[kept] = self.donors.filled(self.checked.values[kept])
        X[~kept] = np.nan
        if self.scale == "standard":
            scaler = StandardScaler().fit(X)
            self.steps, X = followed_by(self.steps, scaler), scaler.transform(X)
        return X, pd.Series(problems, dtype=object)

    @cached_property
    def donors(self) -> Donors:
        """The rows from which gaps are filled."""
        values, functions = self.checked.values, self.steps.functions
        usable = ~np.isnan(values)
        if self.bad_values == "drop":
            usable &= usable.all(axis=1, keepdims=True)
        rows = np.flatnonzero(usable.any(axis=1))
        # A sample of a long table might miss a rare column altogether.
        rows = pd.unique(np.append(rows[Donors.sample(len(rows), len(values.T))], usable.argmax(0)))
        sample = functions.forward(values[rows])
        scale = [_spread(column) or 1 if self.scale == "standard" else 1 for column in sample.T]
        return Donors.fit(sample, functions, np.array(scale, float))

    def _rules(self, values: np.ndarray, functions: Functions) -> ValidValues:
        ranges = np.array([self.ranges.get(name, _ANY) for name in self.columns], float)
        limits = np.array([code_limits(column) for column in values.T])
        # The end of a range says which values on its side are real.
        limits = np.where(np.isinf(ranges), limits, _ANY)
        return ValidValues(list(self.columns), ranges, functions.least, limits)

    def _find_strays(self) -> None:
        for name, values in zip(self.columns, self.checked.values.T, strict=True):
            stray = _stray_repeat(values[~np.isnan(values)])
            if stray is not None and np.isinf(self.ranges.get(name, _ANY)).all():
                self.strays[name] = stray

    def _check(self, X: np.ndarray, table: Table, ids: pd.Index) -> None:
        """Raise with all that is wrong at once, so that the user need not try twice."""
        bad, faults = np.isnan(X), self.checked.faults
        complaints = []
        if faults and self.bad_values == "stop":
            complaints.append(
                f"{describe_faults(faults, table.path, ids)}\nPass --bad-values drop to leave such "
                "rows out, --bad-values fill to fill them in from similar rows, or choose other "
                "columns with --features or --exclude."
            )
        elif bad.all(axis=0).any():
            empty = some(np.array(self.columns)[bad.all(axis=0)])
            complaints.append(f"{table.path} has no usable value in {empty}; see --exclude.")
        elif self.bad_values == "drop" and bad.any(axis=1).all():
            complaints.append(f"Every row of {table.path} has a bad value, in {some(faults)}.")
        if self.scale is None:
            used = X[~bad.any(axis=1)] if self.bad_values == "drop" else X
            complaints += _describe_dominance(pd.DataFrame(used, columns=self.columns, copy=False))
        if complaints:
            raise ValueError("\n".join(complaints))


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
