"""The colours and shapes that the figures and the report share.

Nothing rests on hue alone: the flags differ in lightness and shape, and the colour scales
change steadily in lightness.
"""

from matplotlib import colormaps
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgb

INK = "#1c2430"
MUTED = "#8a929c"

# In drawing order, so that the few dubious rows are never buried.
FLAG_COLORS = {"trustworthy": "#5b9fd0", "intermediate": "#f2b632", "dubious": "#a50f15"}
FLAG_MARKERS = {"trustworthy": "o", "intermediate": "s", "dubious": "X"}

# An island's outline. The dashes are lengths of line and of space, and none is a solid line.
VERDICT_COLORS = {"separate": "#00704f", "joined": "#d55e00", "undecided": "#586271"}
VERDICT_DASHES = {"separate": (), "joined": (4, 2), "undecided": (1, 2)}

SCORE_COLOR = "#1f6aa5"
LOCAL_SCORE_COLOR = "#d9820b"
UNREACHED_COLOR = "#f2b632"
ABSENT_COLOR = "#c9ced4"

SCORE_COLORMAP = LinearSegmentedColormap.from_list(
    "score", colormaps["viridis"]([step / 17 for step in range(17)])
)
PROBABILITY_COLORMAP = LinearSegmentedColormap.from_list(
    "probability", ["#dfe2e5", "#86c9bc", "#2590be", "#24479b", "#081d58"]
)
NOVELTY_COLORMAP = LinearSegmentedColormap.from_list(
    "novelty", ["#dfe2e5", "#dcc9dc", "#cf8fc0", "#a3358f", "#49006a"]
)

# No twenty colours are safe for every reader. The first seven are (Okabe and Ito's, with a darker
# yellow); the others get different shapes as well.
CLASS_COLORS = [
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#d9cd2a"),
    *("#332288", "#661100", "#99dd88", "#aa2299", "#ffb3a7", "#115522", "#b3a2f0"),
    *("#997744", "#22ccc0", "#ee3366", "#556677", "#779911", "#111111"),
]


def class_color(number: int) -> str:
    """Return the colour of a class, by its position among the sorted classes."""
    return CLASS_COLORS[number % len(CLASS_COLORS)]


def class_marker(number: int) -> str:
    """Return the shape of a class's rows, which changes after every seven colours."""
    return "o^sd"[number // 7 % 4]


def paler(color: str, white: float) -> str:
    """Mix a colour with a share of white."""
    red, green, blue = (part + white * (1 - part) for part in to_rgb(color))
    return to_hex((red, green, blue))
