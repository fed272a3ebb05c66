"""From the profiles of a border to one of three words."""

from itertools import pairwise
from typing import Literal

from embedtrust.reliability.islands._features import N_NEIGHBORS
from embedtrust.reliability.islands._profiles import Profile

Verdict = Literal["separate", "joined", "undecided"]

# Normal deviates:
LIKELY = 1.64  # one-sided 5%
SURE = 3.0  # for a gap that the map picked as the most striking of many

# The rows midway, as a share of those at the thinner side:
LEVEL = 1 / 2  # above it there is no valley to speak of
VALLEY = 1 / 3  # below it there is one; a mere bend in a curve can dip under LEVEL
EMPTY = 1 / 8  # what clusters far apart leave there

# The sides' separation, in standard deviations:
OVERLAPPING = 2.0  # less than the halves of a Gaussian, at 2.7
NEAR = 4.0  # a little more than the halves of a uniform population, at 3.5
WIDE = 5.0  # more than any one population cut in two
WIDE_WHITENED = 5.5  # whitening picks the best direction, and so parts one population further

# The links across a border, as a share of those across a side:
NO_LINKS = 1 / 50  # so few are a gap in themselves
FEW_LINKS = 1 / 8  # fewer than chance gaps in a thin curve leave; a gap, if the density dips too
SOME_LINKS = 1 / 3  # enough to join, if the density is level too
MOST_LINKS = 2 / 3  # enough to join, if the sides are near
INTERLEAVED = 4.0  # the border runs all through both sets

MIN_LINKS = 60  # across a side, before their lack at the border means anything


def weigh(profiles: list[Profile]) -> tuple[Verdict, Profile]:
    """The verdict from profiles of one border, the closest first, and the one that shows it."""
    closest, widest = profiles[0], profiles[-1]
    across, within = sum(p.across for p in profiles), sum(p.within for p in profiles)
    if widest.separation < OVERLAPPING and across > INTERLEAVED * within:
        return "joined", widest
    # Once a profile holds the whole border, a dip in a wider one may be only a bend in a curve.
    telling = [closest, *(wide for close, wide in pairwise(profiles) if wide.across > close.across)]
    thin = len(telling) == 1 < len(profiles) and closest.across > SOME_LINKS * closest.within

    gaps = [p for p in profiles if p.excess(VALLEY) <= -SURE]
    # Links need no straight line, so they see the gaps between long or curved clusters.
    if not any(p.on_grid for p in profiles):
        gaps += [
            p
            for p in profiles
            if p.within >= MIN_LINKS
            and across < (FEW_LINKS if p.excess(1) <= -SURE else NO_LINKS) * within
        ]
    # A few rows cannot prove a valley by their count, but they can lie too far off.
    distant = [
        p for p in profiles[1:] or profiles if is_wide_valley(p) and p.excess(EMPTY) < LIKELY
    ]
    if gaps or distant:
        shown = not thin and (gaps or widest.middle <= LEVEL * widest.side)
        deepest = min(gaps + distant, key=lambda p: p.excess(1))
        return "separate" if shown else "undecided", deepest

    if dips := [p for p in telling if p.excess(LEVEL) <= -LIKELY]:
        return "undecided", dips[0]
    level = [p for p in profiles if p.excess(LEVEL) >= LIKELY]
    if level and across > SOME_LINKS * within:
        return "joined", level[0]
    # In many dimensions small clusters are linked across a real gap, so they must be near too.
    whole = telling[-1]
    linked = across > MOST_LINKS * within and whole.across >= N_NEIGHBORS
    return "joined" if linked and (thin or whole.separation < NEAR) else "undecided", whole


def is_wide_valley(profile: Profile, separation: float = WIDE) -> bool:
    """Whether the sides lie far apart, with fewer rows between them."""
    return profile.separation >= separation and profile.excess(1) <= -LIKELY
