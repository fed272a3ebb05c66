"""What a command did to the table before the estimators saw it, for the methods paragraph."""

import math

from embedtrust.cli._study import Study
from embedtrust.model_selection import counted, listed

_MOST_NAMED = 20


def describe_preparation(study: Study) -> str:
    """Return the steps as sentences, in the order in which they were taken; "" if none was."""
    rows, recipe, said = study.rows, study.recipe, []
    ranges = recipe.ranges if recipe else {}
    if limits := [text for name, ends in ranges.items() if (text := _limits(name, *ends))]:
        said.append(f"Values were valid only with {_listed(limits)}.")
    if recipe and recipe.logs:
        said.append(f"We took the base-10 logarithm of {_listed(list(recipe.logs))}.")
    of_all = f"of the {counted(len(rows.kept), 'row')}"
    if n_dropped := (~rows.kept).sum():
        said.append(f"We dropped {n_dropped:,} {of_all} for missing or invalid values.")
    if n_filled := (rows.problems[rows.kept] != "").sum():
        said.append(
            f"In {n_filled:,} {of_all}, we filled in missing or invalid values from similar rows."
        )
    if recipe and recipe.scale == "standard":
        said.append("We standardised each feature.")
    return " ".join(said)


def _limits(name: str, low: float, high: float) -> str:
    if math.isinf(low):
        return "" if math.isinf(high) else f"{name} at most {high:.12g}"
    if math.isinf(high):
        return f"{name} at least {low:.12g}"
    return f"{name} from {low:.12g} to {high:.12g}"


def _listed(items: list[str]) -> str:
    more = [f"{len(items) - _MOST_NAMED:,} more"] * (len(items) > _MOST_NAMED)
    return listed(items[:_MOST_NAMED] + more)
