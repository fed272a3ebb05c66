"""Whether the features have a gap between two sets of rows. The test never sees the map."""

from typing import NamedTuple

import numpy as np

from embedtrust._neighbors import dense
from embedtrust.reliability.islands._features import N_NEIGHBORS, Features
from embedtrust.reliability.islands._profiles import Profile, profile, whitened_profile
from embedtrust.reliability.islands._verdicts import WIDE_WHITENED, Verdict, is_wide_valley, weigh

ZOOM = 4  # each further profile holds this many times the rows, so that a few cover all scales
WHITENED_ROWS = 60  # a side: fewer miss a small cluster's gap, and more take in a curve's bends
_MAX_CONTACTS = 2000  # pairs of neighbours among which the meeting place is sought


class Gap(NamedTuple):
    """What the data holds between two sets of rows."""

    verdict: Verdict
    profile: Profile  # the one that decided
    contact: tuple[int, int]  # a row of each set, where they meet

    @property
    def density(self) -> float:
        """The density between the sets over that of the thinner one: 0 is a void, 1 no dip."""
        return self.profile.middle / self.profile.side if self.profile.side else np.nan

    @property
    def evidence(self) -> str:
        """The counts behind the verdict, as a sentence."""
        middle, side, _, across, within, _ = self.profile
        if not (middle or side):
            return "There are too few distinct rows to tell."
        return (
            f"Rows midway: {middle}, against {side} in as wide a slice of the thinner side; "
            f"neighbour links across the border: {across}, against {within} across a side."
        )


def judge_gap(features: Features, first: np.ndarray, second: np.ndarray) -> Gap:
    """Look at the border from close by and from farther off, and weigh all the profiles."""
    if len(first) > len(second):
        gap = judge_gap(features, second, first)
        return gap._replace(contact=(gap.contact[1], gap.contact[0]))
    original = features.original
    side = np.zeros(len(original), np.int8)
    side[original[second]], side[original[first]] = 2, 1
    a, b = np.flatnonzero(side == 1), np.flatnonzero(side == 2)
    if not len(b):
        return Gap("undecided", Profile(), (int(first[0]), int(second[0])))
    i, j = _contact(features, a, b, side)
    centre = features.points[[i, j]].mean(axis=0)
    a, b = (rows[np.argsort(features.distances(rows, centre))] for rows in (a, b))
    small, large = sorted((len(a), len(b)))
    sizes = [N_NEIGHBORS]
    while sizes[-1] < min(large, ZOOM**2 * max(small, N_NEIGHBORS)):
        sizes.append(ZOOM * sizes[-1])
    verdict, shown = weigh([profile(features, a[:size], b[:size]) for size in sizes])
    if verdict == "joined":
        # Whitening also finds steps at a curve's bends, so it may raise a doubt but prove nothing.
        whitened = whitened_profile(features, a[:WHITENED_ROWS], b[:WHITENED_ROWS])
        if is_wide_valley(whitened, WIDE_WHITENED):
            verdict, shown = "undecided", whitened
    contact = int(first[original[first] == i][0]), int(second[original[second] == j][0])
    return Gap(verdict, shown, contact)


def _contact(features: Features, a: np.ndarray, b: np.ndarray, side: np.ndarray) -> tuple[int, int]:
    """A row of each set, where the two meet most fully or else come closest."""
    neighbors = features.neighbors
    rows, ranks = np.nonzero(side[neighbors[a]] == 2)
    if not len(rows):
        j = b[0]
        for _ in range(2):
            i = a[features.distances(a, dense(features.points[[j]])[0]).argmin()]
            j = b[features.distances(b, dense(features.points[[i]])[0]).argmin()]
        return int(i), int(j)
    stride = 1 + len(rows) // _MAX_CONTACTS
    starts, ranks = a[rows[::stride]], ranks[::stride]
    ends = neighbors[starts, ranks]
    # A row on the border has neighbours on both sides; a misplaced row has them on one.
    around = side[np.hstack([neighbors[starts], neighbors[ends]])]
    balance = np.minimum((around == 1).sum(axis=1), (around == 2).sum(axis=1))
    best = np.lexsort((ranks, -balance, features.link_ranks[starts, ranks] == N_NEIGHBORS))[0]
    return starts[best], ends[best]
