"""From new rows' checked values to their results. ``--new`` and a loaded model both run this."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from embedtrust._fields import Fields
from embedtrust._preparation import TOO_LITTLE, Donors, ErrorDraws, Steps
from embedtrust._results import class_columns
from embedtrust.propagation import Classified, FittedClassifier
from embedtrust.reliability import FittedMap
from embedtrust.saved._inputs import Inputs, NewRows
from embedtrust.saved._lines import result_lines

_BLOCK_CELLS = 2**21
_BLOCK_VERSIONS = 2**14


class Answers(NamedTuple):
    """`results` and `values` have only the rows that are `kept`; the rest have one entry a row."""

    results: dict[str, Any]
    values: np.ndarray  #: with each gap filled as it was for the row's place on the map
    kept: np.ndarray
    problems: np.ndarray
    missing: np.ndarray  #: the names of the features that each row lacks

    def lines(self, labels: np.ndarray | None = None) -> dict[str, Any]:
        """Return the columns of results.csv."""
        filled = self.missing != ""
        return result_lines(self.results, self.kept, self.problems, filled, labels, self.missing)


@dataclass(frozen=True)
class Predictor:
    """Everything in a model's file, checked."""

    inputs: Inputs
    donors: Donors
    scattered_distance: float
    scattered_share: float
    least_reached: float  #: the share of a row's versions that a label must reach
    draws: ErrorDraws
    map: tuple[Steps, FittedMap] | None
    classifier: tuple[Steps, FittedClassifier] | None
    record: dict[str, Any]

    @classmethod
    def restore(cls, saved: Fields) -> "Predictor":
        inputs = Inputs.restore(saved.part("inputs"))
        n_columns = len(inputs.valid.names)

        def with_steps(name: str, kind: Any) -> Any:
            if not saved.has(name):
                return None
            fitted = kind.restore(part := saved.part(name))
            return Steps.restore(part.part("steps"), n_columns, fitted.features.shape[1]), fitted

        if not (saved.has("map") or saved.has("classifier")):
            saved.refuse("map", "present in a model with no classifier")
        return cls(
            inputs,
            Donors.restore(saved.part("gaps"), n_columns),
            saved.part("gaps").number("scattered_distance"),
            saved.part("gaps").number("scattered_share", 0, 1),
            saved.part("gaps").number("least_reached", 0, 1),
            ErrorDraws.restore(saved.part("errors"), n_columns),
            with_steps("map", FittedMap),
            with_steps("classifier", FittedClassifier),
            saved.part("record").tree,
        )

    def answer(self, rows: NewRows) -> Answers:
        """Place, flag and classify each row that has enough to go on."""
        if rows.errors is not None and self.classifier is None:
            raise ValueError("Errors bear on class probabilities, and this model has no classes.")
        values, problems = rows.checked.values, rows.checked.problems()
        enough = self.donors.suffice(values)
        _note(problems, np.flatnonzero(~enough), TOO_LITTLE)
        kept, missing = enough & ~rows.refused, self._names(np.isnan(values))
        values, errors = values[kept], None
        if rows.errors is not None:
            wrong, blank = rows.errors.problems(), np.isnan(rows.errors.values) & kept[:, None]
            for row in np.flatnonzero(wrong != ""):
                _note(problems, [row], wrong[row])
            names = self._names(blank)
            for row in np.flatnonzero(names != ""):
                has, be = ("has", "is") if blank[row].sum() == 1 else ("have", "are")
                _note(problems, [row], f"{names[row]} {has} no error, and {be} taken as exact")
            errors = np.nan_to_num(rows.errors.values[kept])
        complete, results = self._place(values)
        if self.classifier:
            results |= self.classify(values, errors)
        if errors is not None:
            lost = np.where(errors.any(axis=1), results.pop("unreached_share"), 0)
            for row, share in zip(np.flatnonzero(kept), lost, strict=True):
                if share > (1 - self.draws.interval) / 2:
                    _note(problems, [row], f"no label reaches {share:.0%} of its errors' draws")
        return Answers(results, complete, kept, problems, missing)

    def _names(self, marked: np.ndarray) -> np.ndarray:
        names = np.full(len(marked), "", dtype=object)
        for row in np.flatnonzero(marked.any(axis=1)):
            names[row] = ", ".join(compress(self.inputs.valid.names, marked[row]))
        return names

    def _place(self, values: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        """Put a row with gaps where the most central of its versions lands."""
        if self.map is None:
            return values, {}
        (steps, fitted), values = self.map, values.copy()
        scattered = np.zeros(len(values), dtype=bool)
        for rows in _blocks(np.isnan(values).any(axis=1), self.donors.n_donors, values.shape[1]):
            versions = self._versions(values[rows])
            central, distances = fitted.most_central(steps.apply(versions))
            values[rows] = versions[np.arange(len(rows)), central]
            astray = distances > self.scattered_distance
            scattered[rows] = astray.mean(axis=1) > self.scattered_share
        columns = fitted.columns(steps.apply(values))
        if "flag" in columns:
            columns["flag"][scattered & (columns["flag"] == "trustworthy")] = "intermediate"
        return values, columns | {"scattered": scattered}

    def classify(self, values: np.ndarray, errors: np.ndarray | None = None) -> dict[str, Any]:
        """Average each row's probabilities over the versions that its gaps and errors allow."""
        assert self.classifier
        steps, fitted = self.classifier
        n_rows, n_classes = len(values), len(fitted.classes)
        found = Classified(np.empty((n_rows, n_classes)), np.empty(n_rows, bool), np.empty(n_rows))
        ends, (stability, shares) = np.empty((2, n_rows, n_classes)), np.empty((2, n_rows))
        tail = (1 - self.draws.interval) / 2
        for rows, versions in self._all_versions(values, errors):
            each = fitted.classify(steps.apply(versions).reshape(-1, steps.n_features))
            probabilities = each.probabilities.reshape(len(rows), -1, n_classes)
            reached = each.reached.reshape(len(rows), -1)
            shares[rows] = reached.mean(axis=1)
            found.reached[rows] = shares[rows] >= self.least_reached
            mean = probabilities.mean(axis=1)
            mean[~found.reached[rows]] = fitted.extend.priors
            found.probabilities[rows] = mean
            found.novelty[rows] = each.novelty.reshape(len(rows), -1).mean(axis=1)
            if errors is not None:
                # A draw that no label reaches could be of any class.
                # A few draws far from the rest can take the mean outside their quantiles.
                low = np.quantile(np.where(reached[..., None], probabilities, 0), tail, axis=1)
                high = np.quantile(np.where(reached[..., None], probabilities, 1), 1 - tail, axis=1)
                ends[:, rows] = np.minimum(low, mean), np.maximum(high, mean)
                same = probabilities.argmax(axis=2) == mean.argmax(axis=1)[:, None]
                stability[rows] = (same & reached).mean(axis=1)
        columns = class_columns(fitted.classes, found)
        if errors is None:
            return columns
        for name, low, high in zip(fitted.classes, *ends.transpose(0, 2, 1), strict=True):
            columns |= {f"low_{name}": low, f"high_{name}": high}
        stability = np.where(found.reached, stability, np.nan)
        return columns | {"class_stability": stability, "unreached_share": 1 - shares}

    def _all_versions(
        self, values: np.ndarray, errors: np.ndarray | None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield some rows at a time, with their versions: rows x versions x columns."""
        gappy, n_columns = np.isnan(values).any(axis=1), values.shape[1]
        uncertain = np.zeros(len(values), dtype=bool) if errors is None else errors.max(axis=1) > 0
        for rows in _blocks(~gappy & ~uncertain, 1, n_columns):
            yield rows, values[rows, None]
        for rows in _blocks(gappy & ~uncertain, self.donors.n_donors, n_columns):
            yield rows, self._versions(values[rows])
        for rows in _blocks(uncertain, len(self.draws.levels), n_columns):
            assert errors is not None
            valid = self.inputs.valid
            drawn = self.draws.versions(values[rows], errors[rows], valid.low, valid.high)
            yield rows, self._versions(values[rows], drawn)

    def _versions(self, values: np.ndarray, drawn: np.ndarray | None = None) -> np.ndarray:
        return np.maximum(self.donors.versions(values, drawn), self.inputs.valid.least)


def _note(problems: np.ndarray, rows: Iterable[Any], note: str) -> None:
    for row in rows:
        problems[row] = f"{problems[row]}; {note}" if problems[row] else note


def _blocks(chosen: np.ndarray, n_versions: int, n_columns: int) -> list[np.ndarray]:
    """Cut the `chosen` rows into blocks whose versions take little memory."""
    rows = np.flatnonzero(chosen)
    size = max(1, min(_BLOCK_VERSIONS, _BLOCK_CELLS // n_columns) // n_versions)
    return [rows[start : start + size] for start in range(0, len(rows), size)]
