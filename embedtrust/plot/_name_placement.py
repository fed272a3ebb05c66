"""Where to write each name beside its point. Plain geometry, in typographic points.

A box is ``(left, bottom, right, top)``, and a leader is the line ``(x0, y0, x1, y1)`` from a
point to its name.
"""

from collections.abc import Sequence

import numpy as np

_LENGTHS = np.array([6, 9, 13, 18, 24, 31, 39, 48, 58, 70, 85, 105])
_ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_ATTEMPTS = 150
_MAX_GROUP = 10

# Each cost is the length of leader that is worth drawing to avoid it.
_HIDING_ROWS = 45  # under the whole of a name
_TOUCHING_A_MARKER = 8
_CROSSING_A_LEADER = 30
_NO_NAME = 1000
_TOLERABLE = 55


def place_names(
    anchors: np.ndarray, sizes: np.ndarray, frame: np.ndarray, taken: np.ndarray, ink: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each name's box and leader, which are NaN if there is no room for it.

    No box leaves ``frame``, or meets another, a leader or a box that is ``taken``. Within that,
    leaders are short and seldom cross, and boxes keep off ``ink``: an image of the frame, indexed
    by x and then y, of how much there is to hide.
    """
    layout = _Layout(
        [_spots(at, size, frame, taken, ink) for at, size in zip(anchors, sizes, strict=True)]
    )
    for name in range(len(anchors)):
        layout.improve([name])
    rng = np.random.default_rng(0)
    for attempt in range(_ATTEMPTS):
        # A poor spot is worth less time than a missing name.
        if not len(troubled := layout.troubled(_TOLERABLE if attempt < _ATTEMPTS / 3 else np.inf)):
            break
        # A name beside a pile of points walls the others in. So lift the names around one that
        # fares badly, and put them back in another order, and perhaps further out.
        distances = np.hypot(*(anchors - anchors[rng.choice(troubled)]).T)
        group = np.argsort(distances, kind="stable")[: rng.integers(2, _MAX_GROUP + 1)]
        layout.improve(rng.permutation(group), shortest=rng.choice([0, 15, 30, 45]))
    for name in range(len(anchors)):
        layout.improve([name])
    return layout.chosen[:, :4], layout.chosen[:, 4:8]


def _spots(
    anchor: np.ndarray, size: np.ndarray, frame: np.ndarray, taken: np.ndarray, ink: np.ndarray
) -> np.ndarray:
    """Return a name's possible spots, as rows of box, leader and cost."""
    lengths, angles = (grid.ravel() for grid in np.meshgrid(_LENGTHS, _ANGLES))
    heading = np.column_stack([np.cos(angles), np.sin(angles)])
    ends = anchor + lengths[:, None] * heading
    # A leader meets the end of its name, unless it comes from nearly straight above or below.
    side = np.clip(3 * heading, -1, 1)
    side[np.abs(side[:, 0]) == 1, 1] = heading[np.abs(side[:, 0]) == 1, 1]
    middles = ends + side * size / 2
    boxes = np.hstack([middles - size / 2, middles + size / 2])
    leaders = np.hstack([np.broadcast_to(anchor, ends.shape), ends])
    free = (boxes[:, :2] >= frame[:2]).all(axis=1) & (boxes[:, 2:] <= frame[2:]).all(axis=1)
    free &= ~_overlap(boxes[:, None], taken).any(axis=1)
    boxes, leaders = boxes[free], leaders[free]
    costs = lengths[free] + np.minimum(_HIDING_ROWS * _mean_ink(boxes, frame, ink), _NO_NAME / 4)
    costs += _TOUCHING_A_MARKER * np.minimum(_pierce(leaders[:, None], taken).sum(axis=1), 6)
    return np.column_stack([boxes, leaders, costs])


class _Layout:
    """The spot that each name holds so far."""

    def __init__(self, spots: list[np.ndarray]) -> None:
        self.spots = spots
        self.chosen = np.full((len(spots), 9), np.nan)

    def improve(self, names: Sequence[int] | np.ndarray, shortest: float = 0) -> None:
        """Lift some names and put each back in its best spot, unless the whole is then worse."""
        before, total = self.chosen.copy(), self._total()
        self.chosen[names] = np.nan
        for name in names:
            spots = self.spots[name]
            self._put(name, spots[np.hypot(*(spots[:, 6:8] - spots[:, 4:6]).T) >= shortest])
        for name in names if shortest else ():
            self._put(name, self.spots[name])
        if self._total() >= total:
            self.chosen = before

    def troubled(self, tolerable: float) -> np.ndarray:
        """Return the names that have no spot or, if there are none, those with a poor one."""
        costs = self._costs()
        unplaced = np.isnan(costs) & [len(spots) > 0 for spots in self.spots]
        return np.flatnonzero(unplaced if unplaced.any() else costs > tolerable)

    def _costs(self) -> np.ndarray:
        leaders = self.chosen[:, 4:8]
        crossings = _cross(leaders[:, None], leaders).sum(axis=1)
        return self.chosen[:, 8] + _CROSSING_A_LEADER / 2 * crossings

    def _total(self) -> float:
        return float(np.nan_to_num(self._costs(), nan=_NO_NAME).sum())

    def _put(self, name: int, spots: np.ndarray) -> None:
        self.chosen[name] = np.nan
        others = self.chosen[~np.isnan(self.chosen[:, 0])]
        spots = spots[~_overlap(spots[:, None, :4], others[:, :4]).any(axis=1)]
        spots = spots[~_pierce(spots[:, None, 4:8], others[:, :4]).any(axis=1)]
        spots = spots[~_pierce(others[:, 4:8], spots[:, None, :4]).any(axis=1)]
        if len(spots):
            crossings = _cross(spots[:, None, 4:8], others[:, 4:8]).sum(axis=1)
            self.chosen[name] = spots[np.argmin(spots[:, 8] + _CROSSING_A_LEADER * crossings)]


def _mean_ink(boxes: np.ndarray, frame: np.ndarray, ink: np.ndarray) -> np.ndarray:
    totals = np.pad(ink.cumsum(axis=0).cumsum(axis=1), (1, 0))
    cells = (boxes.reshape(-1, 2, 2) - frame[:2]) / (frame[2:] - frame[:2]) * ink.shape
    left, bottom, right, top = np.rint(cells).astype(int).reshape(-1, 4).T
    hidden = totals[right, top] - totals[left, top] - totals[right, bottom] + totals[left, bottom]
    return hidden / np.maximum((right - left) * (top - bottom), 1)


def _overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    across = (first[..., 0] < second[..., 2]) & (second[..., 0] < first[..., 2])
    return across & (first[..., 1] < second[..., 3]) & (second[..., 1] < first[..., 3])


def _turn(line: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Positive for a point to the left of a line, and negative for one to its right."""
    x0, y0, x1, y1 = (line[..., k] for k in range(4))
    return (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)


def _straddles(line: np.ndarray, other: np.ndarray) -> np.ndarray:
    start, end = (_turn(line, other[..., k], other[..., k + 1]) for k in (0, 2))
    return start * end < 0


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _straddles(first, second) & _straddles(second, first)


def _pierce(lines: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Whether a line enters a box: their extents meet, and it parts two opposite corners."""
    starts, ends = lines[..., :2], lines[..., 2:]
    extents = np.concatenate([np.minimum(starts, ends), np.maximum(starts, ends)], axis=-1)
    parted = _straddles(lines, boxes) | _straddles(lines, boxes[..., [0, 3, 2, 1]])
    return _overlap(extents, boxes) & parted
