"""Numbers as a reader would write them, and the forms that the verdict takes."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

# The attributes of a button that opens a row or a list; ``page/lists.js`` reads the lists' keys.
Link = dict[str, str]


class Lead(NamedTuple):
    """A sentence beside the headline. One that ``warns`` is made to stand out."""

    text: str
    warns: bool = False
    link: Link | None = None


class Finding(NamedTuple):
    """A result under a short heading, with a button that lists the rows concerned, if any."""

    heading: str
    text: str
    link: Link | None = None
    action: str = "List them"


def percent(share: float) -> str:
    """Format a share, never rounding a few rows to none or nearly all to all."""
    if pd.isna(share):
        return "n/a"
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:z.0%}" if share in (0, 1) else f"{share:z.1%}"


def span(low: float, high: float) -> str:
    """Format a range of shares, as one share if its ends read the same."""
    return " to ".join(dict.fromkeys(map(percent, (low, high))))


def listed(names: Iterable[object], limit: int = 5) -> str:
    """Join the first few names, and count the rest."""
    texts = [str(name) for name in names]
    more = f", and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


def setting(share: float) -> str:
    """Format a share that the user chose, with the digits that it was given."""
    return f"{100 * share:g}%"


def decimal(value: float) -> str:
    """Format a score or a loss."""
    return "n/a" if pd.isna(value) else f"{value:z.3f}"


def counted(count: int, one: str, many: str) -> str:
    """Put a count before the phrase that agrees with it."""
    return f"{count:,} {one if count == 1 else many}"


def group_name(name: object) -> str:
    """Name a group, which may be that of the rows with none."""
    return "no group" if pd.isna(name) else str(name)
