"""Names on a map, which find their places each time that it is drawn."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.transforms import Affine2D, Transform
from scipy import ndimage

from embedtrust.plot._layout import as_typed
from embedtrust.plot._name_placement import place_names
from embedtrust.plot.palette import INK, paler

# Names keep off the markers of this layer and above, and off other rows where they can.
MARKER_LAYER = 4
_MAX_LENGTH = 26
_PADDING = 1.2  # points around a name
_INK_CELLS = 100


class Names(Artist):
    """Writes names beside points, clear of each other, the markers, the legend and the frame.

    Only at drawing time are the panel's size and the text's known, so this artist, which has no
    ink of its own, moves the names just before they are drawn. A note counts any without room.
    """

    def __init__(
        self, ax: Axes, anchors: np.ndarray, names: Sequence[str], colors: Sequence[str]
    ) -> None:
        super().__init__()
        self._ax, self._anchors = ax, anchors
        self._texts = [
            ax.annotate(_shorten(name), (x, y), (0, 0), textcoords="offset points")
            for name, (x, y) in zip(names, anchors, strict=True)
        ]
        for text, color in zip(self._texts, colors, strict=True):
            text.set(ha="center", va="center", size=6, color=INK, zorder=6, in_layout=False)
            # The colour tells a name's class where the markers lie on top of one another.
            text.set_bbox(
                {"boxstyle": "square,pad=0.1", "fc": paler(color, 0.85), "ec": color, "lw": 0.4}
            )
            as_typed(text)
        self._note = ax.text(0.99, 0.01, "", transform=ax.transAxes, ha="right", va="bottom")
        self._note.set(size=6, color=INK, style="italic", zorder=6, in_layout=False)
        self._leaders = LineCollection([], colors=INK, linewidths=0.4, zorder=MARKER_LAYER - 0.5)
        ax.add_collection(self._leaders, autolim=False)
        self.set(zorder=MARKER_LAYER - 1, in_layout=False)
        ax.add_artist(self)

    def draw(self, renderer: RendererBase) -> None:
        """Move the names to their places."""
        ax, to_points = self._ax, Affine2D().scale(72 / self._ax.figure.dpi)

        def box(artist: Artist) -> np.ndarray:
            return np.array(artist.get_window_extent(renderer).transformed(to_points).extents)

        data_to_points = ax.transData + to_points
        anchors, frame = data_to_points.transform(self._anchors), box(ax)
        in_view = np.array(
            [frame[0] < x < frame[2] and frame[1] < y < frame[3] for x, y in anchors]
        )
        for text, visible in zip(self._texts, in_view, strict=True):
            text.set_visible(visible)
        texts = [text for text in self._texts if text.get_visible()]
        sizes = np.reshape([box(text)[2:] - box(text)[:2] for text in texts], (-1, 2))
        self._note.set_text(f"{len(texts)} not named")
        legends = [ax.get_legend(), *ax.figure.legends]
        markers, ink = _contents(ax, data_to_points, frame)
        taken = np.vstack([*markers, box(self._note), *(box(one) for one in legends if one)])

        boxes, leaders = place_names(anchors[in_view], sizes + 2 * _PADDING, frame, taken, ink)
        placed = ~np.isnan(boxes[:, 0])
        offsets = np.nan_to_num((boxes[:, :2] + boxes[:, 2:]) / 2 - anchors[in_view])
        for text, offset, visible in zip(texts, offsets, placed, strict=True):
            text.set(position=offset, visible=visible)
        ends = data_to_points.inverted().transform(leaders[placed].reshape(-1, 2))
        self._leaders.set_segments(list(ends.reshape(-1, 2, 2)))
        self._note.set_text("" if placed.all() else f"{np.sum(~placed)} not named")


def _contents(
    ax: Axes, to_points: Transform, frame: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the boxes of a panel's markers, and an image of where its other rows are."""
    markers, ink = [], np.zeros((_INK_CELLS, _INK_CELLS))
    for dots in ax.collections:
        if not isinstance(dots, PathCollection) or not len(dots.get_sizes()):
            continue
        points = to_points.transform(np.asarray(dots.get_offsets()))
        if dots.get_zorder() >= MARKER_LAYER:
            reach = np.abs(np.asarray(dots.get_paths()[0].vertices)).max()
            radius = reach * dots.get_sizes().max() ** 0.5 + 0.5
            markers.append(np.hstack([points - radius, points + radius]))
            continue
        cells = ((points - frame[:2]) / (frame[2:] - frame[:2]) * _INK_CELLS).astype(int)
        x, y = cells[((cells >= 0) & (cells < _INK_CELLS)).all(axis=1)].T
        # What is drawn on a higher layer, as dubious rows are, matters much more.
        ink[x, y] = np.maximum(ink[x, y], dots.get_zorder() ** 6)
    return markers, ndimage.maximum_filter(ink, 3)


def _shorten(name: str) -> str:
    """Keep both ends of a long name, since either may be what tells it from the others."""
    name, half = " ".join(name.split()), _MAX_LENGTH // 2
    return name if len(name) <= _MAX_LENGTH else f"{name[: half - 1]}…{name[-half:]}"
