import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import LogNorm, to_hex

from embedtrust import EmbeddingReliability
from embedtrust.plot import ColumnDisplay, as_columns, color_scale
from embedtrust.plot.palette import ABSENT_COLOR, CLASS_COLORS, MUTED, SCORE_COLORMAP

RNG = np.random.default_rng(0)
MAP = RNG.normal(size=(900, 2))


@pytest.fixture(autouse=True)
def _close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def colors(ax):
    """The colour in which each row of MAP is drawn."""
    ax.figure.draw_without_rendering()
    drawn = {}
    for dots in ax.collections:
        fills = np.broadcast_to(dots.get_facecolor(), (len(dots.get_offsets()), 4))
        drawn.update(zip(map(tuple, dots.get_offsets()), map(to_hex, fills), strict=True))
    return [drawn[tuple(point)] for point in MAP]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_numbers_are_coloured_on_a_scale_that_one_wild_value_cannot_flatten():
    values = np.r_[1e17, np.nan, np.inf, np.resize([0.0, 1, 2, 3, 4], 897)]
    (ax,) = ColumnDisplay(MAP, {"energy": values}).plot().axes_
    expected = [to_hex(SCORE_COLORMAP(min(value / 4, 1.0))) for value in np.nan_to_num(values)]
    expected[1:3] = [ABSENT_COLOR] * 2
    assert colors(ax) == expected
    assert (ax.get_title(), legend(ax)) == ("energy", ["no value (2)"])


def test_categories_keep_their_order_and_the_rarest_are_pooled():
    dose = pd.Categorical(np.resize(["low", "high", None], 900), ["low", "unused", "high"])
    many = [f"rare{k}" for k in range(5)] + [f"type{k % 20:02d}" for k in range(895)]
    first, second = ColumnDisplay(MAP, pd.DataFrame({"dose": dose, "many": many})).plot().axes_
    assert colors(first) == [*CLASS_COLORS[:2], ABSENT_COLOR] * 300
    assert legend(first) == ["low (300)", "high (300)", "no value (300)"]
    assert colors(second) == [MUTED] * 5 + [CLASS_COLORS[k % 20] for k in range(895)]
    assert legend(second)[-1] == "5 more (5)"


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1, None, 2.5], "float64"),
        (pd.array([1, None, 2], "Int64"), "float64"),
        (np.ma.array([1, 2, 3], ">i4", mask=[0, 1, 0]), "float64"),
        (pd.Categorical([1, None, -1]), "category"),
        ([True, None, False], "category"),
        (["a", " ", 1], "category"),
        (np.array([b"a ", b"", b"b"]), "category"),
        (pd.to_datetime(["2020-01-01", None, "2021-01-01"], utc=True), "datetime64"),
    ],
)
def test_each_kind_of_column_is_recognised_with_its_missing_value(values, kind):
    (column,) = as_columns({"c": values}, 3)
    assert str(column.dtype).startswith(kind)
    assert column.isna().tolist() == [False, True, False]


def test_the_scale_is_logarithmic_only_for_skewed_positive_values():
    skewed = np.exp(2 * MAP[:, 0])
    assert isinstance(color_scale(np.r_[skewed, -1]), LogNorm)
    assert not isinstance(color_scale(skewed - 1), LogNorm)
    assert not isinstance(color_scale(np.linspace(0.001, 1, 900)), LogNorm)
    rare = color_scale(np.r_[np.zeros(900), 3])
    assert (rare.vmin, rare.vmax) == (0, 3)


@pytest.mark.parametrize("n_columns", [1, 7])
def test_awkward_columns_fit_the_figure_without_overlap(n_columns):
    table = {
        r"$\bad$ " + "long name " * 9: np.resize(
            [f"_a long $name$, number {k}" for k in range(30)], 900
        ),
        "constant": np.ones(900),
        "empty": np.full(900, np.nan),
        "none": [None] * 900,
        "date": pd.date_range("2008", periods=900, freq="W"),
        "tiny": 1e-9 * MAP[:, 0],
        "flag": MAP[:, 0] > 0,
    }
    chosen = dict(list(table.items())[:n_columns])
    display = ColumnDisplay(MAP, chosen, labels=["a", "b"] + [None] * 898, new=[[0, 0]]).plot()
    display.figure_.draw_without_rendering()
    boxes = [part.get_tightbbox() for part in (*display.axes_, *display.figure_.legends)]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert all(display.figure_.bbox.padded(1).count_contains(b.corners()) == 4 for b in boxes)
    assert min(ax.bbox.height for ax in display.axes_) > 1.2 * display.figure_.dpi


def test_bad_columns_are_refused_before_a_figure_opens():
    X = pd.DataFrame(MAP[:60], columns=["a", "b"])
    audit = EmbeddingReliability("pca", n_permutations=0).fit(X)
    for color_by, error, message in [
        (X[::-1], ValueError, "different orders"),
        ({"a": X["a"], "b": X["b"].sort_values()}, ValueError, "different orders"),
        (X["a"][1:], ValueError, r"color_by\['a'\] must have one entry for each of the 60 rows"),
        ("a", TypeError, "the columns themselves"),
        ({}, ValueError, "1 to 36 columns"),
    ]:
        with pytest.raises(error, match=message):
            ColumnDisplay.from_estimator(audit, color_by=color_by)
    assert plt.get_fignums() == []
