"""The values that options take, from the text that the user typed."""

import ast
import math
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any

from embedtrust._settings import RULES

FIGURE_FORMATS = ("png", "pdf", "svg")


def _expected(what: str, text: str) -> ArgumentTypeError:
    return ArgumentTypeError(f"expected {what}, got {text!r}")


def names(text: str) -> list[str]:
    """Parse ``a,b,c``."""
    found = [name.strip() for name in text.split(",") if name.strip()]
    if not found:
        raise _expected("names separated by commas", text)
    return found


def pair(text: str, form: str = "OLD=NEW") -> tuple[str, str]:
    """Parse ``a=b``; the last equals sign counts, since a class's name may hold one."""
    name, sign, value = text.rpartition("=")
    if not sign:
        raise _expected(form, text)
    return name.strip(), value.strip()


def _number(text: str, what: str = "a number") -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise _expected(what, text)
    return value


def whole(minimum: int) -> Callable[[str], int]:
    """Return a parser of whole numbers from `minimum` up."""

    def parse(text: str) -> int:
        if not (text.isdecimal() and minimum <= int(text) < 2**32):
            raise _expected(f"a whole number from {minimum}", text)
        return int(text)

    return parse


def setting(name: str) -> Callable[[str], Any]:
    """Return a parser that takes what the estimators' parameter `name` takes."""
    expected, is_valid = RULES[name]

    def parse(text: str) -> Any:
        if (value := _literal(text)) is None or not is_valid(value):
            raise _expected(expected.removesuffix(" or None").rstrip(","), text)
        return value

    return parse


def _by_name(text: str, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    start = ""
    for item in names(text):
        if "=" not in item and not item[0].isdigit():
            start += f"{item}, "  # The comma belongs to a name, as in "T cell, naive".
            continue
        name, value = pair(start + item, form)
        if name in found or not name:
            raise _expected(f"{form} with each name once", text)
        found[name], start = value, ""
    if start:
        raise _expected(form, text)
    return found


def priors(text: str) -> dict[str, float]:
    """Parse ``MS=60,NSM=19``."""
    given = _by_name(text, "CLASS=SHARE,...")
    if len({value.endswith("%") for value in given.values()}) > 1:
        raise _expected("a percent sign on every prior or on none", text)
    return {
        name: _number(value.removesuffix("%"), f"a number as the prior of {name!r}")
        for name, value in given.items()
    }


def ranges(text: str) -> list[tuple[str, tuple[float, float]]]:
    """Parse ``a=1:5,b=0:``, in which an end that is left out is open."""
    found = []
    for name, value in _by_name(text, "NAME=LOW:HIGH").items():
        low, colon, high = value.replace("%", "").partition(":")
        ends = _number(low or "-inf"), _number(high or "inf")
        if not colon or ends[0] > ends[1]:
            raise _expected("NAME=LOW:HIGH with LOW at most HIGH", f"{name}={value}")
        found.append((name, ends))
    return found


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text.capitalize() if text.isalpha() else text)
    except (ValueError, SyntaxError):
        return text


def parameters(text: str) -> list[tuple[str, Any]]:
    """Parse ``n_neighbors=30,metric=cosine``."""
    return [(name, _literal(value)) for name, value in _by_name(text, "NAME=VALUE").items()]


def grid(text: str) -> tuple[str, list[Any]]:
    """Parse ``n_neighbors=5,15,50``."""
    if text.count("=") != 1:
        raise _expected("NAME=VALUE,VALUE,... with one name to each --grid", text)
    name, values = pair(text)
    return name, [_literal(value) for value in names(values)]


def figure_formats(text: str) -> list[str]:
    """Parse ``png,pdf``."""
    found = list(dict.fromkeys(names(text.lower())))
    if not set(found) <= set(FIGURE_FORMATS):
        raise _expected(f"any of {', '.join(FIGURE_FORMATS)}", text)
    return found


def axes(text: str) -> tuple[int, int]:
    """Parse ``1,3`` into positions from 0."""
    found = [int(axis) - 1 for axis in names(text) if axis.isdecimal() and int(axis)]
    if len(names(text)) != 2 or len(set(found)) != 2:
        raise _expected("two different axes counted from 1, such as 1,3", text)
    return found[0], found[1]


def separator(text: str) -> str:
    """Parse a separator, given as itself or by name."""
    by_name = {"comma": ",", "tab": "\t", r"\t": "\t", "semicolon": ";", "pipe": "|", "space": " "}
    found = by_name.get(text, text)
    if len(found) != 1 or not found.isascii() or found in '"\r\n':
        raise _expected("comma, tab, semicolon, pipe, space or one character", text)
    return found


def decimal(text: str) -> str:
    """Parse a decimal mark, given as itself or by name."""
    found = {"point": ".", "comma": ","}.get(text, text)
    if found not in (".", ","):
        raise _expected("point or comma", text)
    return found
