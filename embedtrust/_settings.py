"""The values that each setting may take, for the estimators and the command line alike.

Only the standard library is used, so that a usage error comes at once.
"""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

MIN_NEIGHBORS = 3  # r of two points is always 1 or -1
MAX_SUGGESTIONS = 1000

Rule = tuple[str, Callable[[Any], bool]]  # what is expected, and the test of it


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _between(low: float, value: Any, high: float) -> bool:
    return isinstance(value, Real) and low < float(value) < high


def _one_of(*options: Any) -> Rule:
    return f"one of {', '.join(map(repr, options))}", lambda value: value in options


def _count_from(least: int, *others: Any) -> Rule:
    expected = " or ".join([f"a whole number from {least}", *map(repr, others)])
    return expected, lambda value: value >= least if is_count(value) else value in others


_NEIGHBORHOOD: Rule = (
    f"a share of the rows between 0 and 1, or a whole number from {MIN_NEIGHBORS}",
    lambda value: value >= MIN_NEIGHBORS if is_count(value) else _between(0, value, 1),
)
_QUANTILE: Rule = "from 0 to 1", lambda value: value in (0, 1) or _between(0, value, 1)

RULES: dict[str, Rule] = {
    "neighborhood": _NEIGHBORHOOD,
    "local_neighborhood": _NEIGHBORHOOD,
    "max_reference": _count_from(2, "auto", None),
    "permute": _one_of("auto", "columns", "rows", "centred-rows"),
    "n_permutations": _count_from(0, "auto"),
    "dubious_quantile": _QUANTILE,
    "trustworthy_quantile": _QUANTILE,
    "n_repeats": _count_from(1),
    "check_islands": _one_of(True, False),
    "kernel": _one_of("knn", "rbf", "precomputed"),
    "n_neighbors": _count_from(1),
    "gamma": ("'auto' or a positive number", lambda g: g == "auto" or _between(0, g, math.inf)),
    "calibrate": _one_of(True, False),
    "prior_mode": _one_of("soft", "match"),
    "n_suggestions": (
        f"a whole number from 1 to {MAX_SUGGESTIONS:,}",
        lambda n: is_count(n) and 1 <= n <= MAX_SUGGESTIONS,
    ),
    "n_jobs": (
        "a number of cores, -1 for all, or None",
        lambda n: n is None or (is_count(n) and n),
    ),
}


def check_settings(**settings: Any) -> None:
    """Raise for the first of the settings that breaks its rule, if it has one."""
    for name, value in settings.items():
        if name in RULES and not RULES[name][1](value):
            raise ValueError(f"{name} must be {RULES[name][0]}; got {value!r}.")
