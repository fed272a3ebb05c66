"""From the verdicts on gaps to clusters, a verdict on each island, and one sentence."""

import numpy as np
import pandas as pd

from embedtrust.reliability.islands._finding import numbered_by_size
from embedtrust.reliability.islands._gaps import Gap
from embedtrust.reliability.islands._merging import components
from embedtrust.reliability.islands._verdicts import Verdict

# An island with this share of a group's rows speaks for the group. It is well over half, so that
# both parts of a cluster cut in two are called joined.
MAIN_SHARE = 2 / 3

_OPENINGS = {
    "joined": "The data runs on into island",
    "separate": "The data has a gap all round it, least clear towards island",
    "undecided": "The data shows neither a clear gap nor a clear connection to island",
}


class Clusters:
    """For each island, ``cluster_of`` closes the joined gaps, and ``group_of`` undecided too."""

    def __init__(self, islands: np.ndarray, gaps: list[Gap]) -> None:
        self.sizes = np.bincount(islands)
        self.cluster_of = np.empty(len(self.sizes), np.intp)
        self.cluster_of[islands] = numbered_by_size(components(islands, gaps, "joined")[islands])
        self.group_of = components(islands, gaps, "joined", "undecided")
        self._gaps = sorted(gaps, key=lambda gap: -np.nan_to_num(gap.density))  # closest call first
        self._ends = islands[np.array([gap.contact for gap in self._gaps], int).reshape(-1, 2)]

    def verdict(self, island: int) -> tuple[Verdict, np.ndarray]:
        """An island's verdict, and the islands for which it speaks."""
        cluster = self.cluster_of == self.cluster_of[island]
        group = self.group_of == self.group_of[island]

        def speaks_for(whole: np.ndarray) -> bool:
            return not whole.all() and self.sizes[island] >= MAIN_SHARE * (self.sizes @ whole)

        if cluster.sum() > 1 and not speaks_for(cluster):
            return "joined", np.arange(len(cluster)) == island
        return ("separate", group) if speaks_for(group) else ("undecided", cluster)

    def summary(self) -> pd.DataFrame:
        """One line an island."""
        lines = [self._line(island) for island in range(len(self.sizes))]
        table = pd.DataFrame(lines, columns=["verdict", "joined_to", "density", "evidence"])
        table.insert(0, "rows", self.sizes)
        table.insert(1, "cluster", self.cluster_of)
        return table.astype({"joined_to": "Int64"}).rename_axis("island")

    def _line(self, island: int) -> tuple[Verdict, int | None, float, str]:
        """The verdict, with the gap on the island's border that bears it out."""
        verdict, inside = self.verdict(island)
        on_border = np.flatnonzero(inside[self._ends].sum(axis=1) == 1)
        found = [position for position in on_border if self._gaps[position].verdict == verdict]
        if not found:
            return verdict, None, np.nan, "It is the only island."
        others = self._ends[found][~inside[self._ends[found]]]
        best = others.argmin() if verdict == "joined" else 0  # joined to the largest
        gap, other = self._gaps[found[best]], int(others[best])
        evidence = f"{_OPENINGS[verdict]} {other}. {gap.evidence}"
        if verdict == "separate" and inside.sum() > 1:
            evidence += " This counts in the smaller islands that are not separate from it."
        return verdict, other if verdict == "joined" else None, gap.density, evidence

    def sentence(self) -> str:
        """The finding, which claims nothing about undecided gaps."""
        n_islands, fewest, most = (
            len(self.sizes),
            self.group_of.max() + 1,
            self.cluster_of.max() + 1,
        )
        if n_islands == 1:
            return "The map shows one island, so there is no gap to check."
        if most == 1:
            finding = "the data has one continuous group"
        elif fewest == n_islands:
            finding = f"{'both' if n_islands == 2 else 'all'} are separate in the data"
        elif fewest == most:
            finding = f"in the data they form {most} separate groups"
        elif fewest == 1:
            finding = f"the data confirms no gap between them, but cannot rule out {most} groups"
        else:
            finding = f"the data confirms {fewest} separate groups, and cannot rule out {most}"
        return f"The map shows {n_islands} islands; {finding}."
