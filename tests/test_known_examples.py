import io
from itertools import combinations
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_hex
from matplotlib.path import Path
from matplotlib.transforms import Bbox
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from embedtrust import EmbeddingReliability, EmbedTrustWarning, PriorWeightedLabelPropagation
from embedtrust.datasets import make_grb_like
from embedtrust.plot import ClassProbabilityDisplay, ReliabilityDisplay
from embedtrust.plot.palette import CLASS_COLORS, paler


@pytest.fixture(autouse=True)
def _close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def bursts():
    bursts = make_grb_like(200)
    X, y = bursts.data.set_index(bursts.ids), bursts.target.set_axis(bursts.ids)
    return X, y, EmbeddingReliability("pca", n_permutations=0).fit(X)


def crowded(n_known=20, **options):
    """A map with eight of its known rows piled in one corner, two of them on the same spot."""
    rng, n_rows = np.random.default_rng(0), 600
    embedding = rng.uniform(size=(n_rows, 2))
    embedding[:8] = 1 - 0.03 * embedding[:8]
    embedding[1] = embedding[0]
    labels = [["a", "b", "c"][row % 3] if row < n_known else None for row in range(n_rows)]
    options = {"ids": [f"SIM{row:09d}" for row in range(n_rows)], **options}
    return ReliabilityDisplay(embedding, rng.uniform(size=n_rows), labels=labels, **options)


def names(ax):
    return {text.get_text(): text for text in ax.texts if hasattr(text, "xy")}


def markers(ax):
    return [d for d in ax.collections if isinstance(d, PathCollection) and d.get_path_effects()]


def marked(ax):
    return {to_hex(d.get_facecolor()[0]): d.get_offsets().tolist() for d in markers(ax)}


def save_and_check(ax, **saving):
    """Save the figure, check the boxes as that renderer drew them, and return the names shown."""
    shown, faults = {}, []

    def check(event):
        shown.clear()
        faults.clear()
        for name, text in names(ax).items():
            if text.get_visible():
                shown[name] = text.get_bbox_patch().get_window_extent(event.renderer)
        frame = ax.get_window_extent(event.renderer)
        legends = filter(None, [ax.get_legend(), *ax.figure.legends])
        others = [legend.get_window_extent(event.renderer) for legend in legends]
        for dots in markers(ax):
            side = event.renderer.points_to_pixels(dots.get_sizes()[0] ** 0.5)
            shape = dots.get_paths()[0].get_extents().get_points() * side
            others += [Bbox(at + shape) for at in ax.transData.transform(dots.get_offsets())]
        (lines,) = (c for c in ax.collections if isinstance(c, LineCollection))
        leaders = dict(zip(shown, map(ax.transData.transform, lines.get_segments()), strict=True))
        faults.extend((a, b) for a, b in combinations(shown, 2) if shown[a].overlaps(shown[b]))
        for name, box in shown.items():
            start, end = leaders[name]
            struck = [Path(line).intersects_bbox(box, filled=False) for line in leaders.values()]
            sound = (
                frame.count_contains(box.corners()) == 4
                and not box.count_overlaps(others)
                and not any(struck)
                and np.allclose(start, ax.transData.transform(names(ax)[name].xy))
                and box.padded(event.renderer.points_to_pixels(1.5)).contains(*end)
            )
            faults.extend([] if sound else [name])

    connection = ax.figure.canvas.mpl_connect("draw_event", check)
    ax.figure.savefig(io.BytesIO(), **saving)
    ax.figure.canvas.mpl_disconnect(connection)
    assert faults == []
    return set(shown)


@pytest.mark.parametrize(
    "saving",
    [
        {"format": "png", "dpi": 72},
        {"format": "png", "dpi": 300, "bbox_inches": "tight"},
        {"format": "pdf", "dpi": 300},
        {"format": "svg"},
    ],
)
def test_a_pile_of_known_rows_is_named_without_overlap_in_any_format(saving):
    assert len(save_and_check(crowded().plot().axes_[1], **saving)) == 20


def test_names_follow_changes_to_the_figure_and_those_without_room_are_counted():
    _, panels = plt.subplots(1, 2, figsize=(8, 4))
    ax = crowded(50).plot(ax=panels).axes_[1]
    ax.figure.set_size_inches(7, 3)
    ax.legend([markers(ax)[0]], ["a legend inside"], loc="center")
    shown = save_and_check(ax)
    assert 10 < len(shown) < 50
    assert f"{50 - len(shown)} not named" in [text.get_text() for text in ax.texts]

    ax.figure.set_size_inches(10, 5)
    ax.set(xlim=(0, 0.4), ylim=(0, 0.4))
    assert save_and_check(ax) == {name for name, text in names(ax).items() if max(text.xy) < 0.4}
    assert not any("not named" in text.get_text() for text in ax.texts)


def test_names_stay_text_and_long_ones_keep_both_ends():
    # Of Matplotlib's own fonts, only STIX has the hiragana; a missing glyph would warn.
    given = [r"$\bad$", "_hidden", "a_b^c 5%", "Вспышка γ", "の", 7]  # noqa: RUF001
    ids = [*given, b"padded  ", "start" + "x" * 200 + "\nend", " ", *[None] * 591]
    display = crowded(ids=ids).plot()
    expected = {*map(str, given), "padded", "startxxxxxxx…xxxxxxxxx end"}
    assert save_and_check(display.axes_[1]) == expected
    image = io.BytesIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        display.figure_.savefig(image, format="svg")
    assert expected <= {
        t.text for t in ElementTree.fromstring(image.getvalue()).iterfind(".//{*}text")
    }


def test_a_class_has_the_palettes_colour_in_every_panel_and_each_name_is_on_its_row(bursts):
    X, y, audit = bursts
    model = PriorWeightedLabelPropagation().fit(X, y)
    classes = ClassProbabilityDisplay.from_estimator(model, audit.embedding_, labels=y)
    expected = {
        color: audit.embedding_[y == name].tolist()
        for name, color in zip(model.classes_, CLASS_COLORS, strict=False)
    }
    places = dict(zip(X.index, map(tuple, audit.embedding_), strict=True))
    reliability = ReliabilityDisplay.from_estimator(audit, labels=y.to_numpy())
    for ax in reliability.axes_[1], classes.overview_axes_[0]:
        assert marked(ax) == expected
        assert len({dots.get_paths()[0].vertices.tobytes() for dots in markers(ax)}) == 4
        assert save_and_check(ax) == set(y.dropna().index)
        assert all(text.xy == places[name] for name, text in names(ax).items())
    assert [marked(ax) for ax in classes.axes_] == [dict([own]) for own in expected.items()]
    for name, color in zip(model.classes_, CLASS_COLORS, strict=False):
        dots = classes.overview_axes_[0].collections
        (won,) = (d for d in dots if list(map(to_hex, d.get_facecolor())) == [paler(color, 0.45)])
        assert won.get_offsets().tolist() == audit.embedding_[model.transduction_ == name].tolist()


def test_in_given_axes_each_class_panel_names_its_own_examples():
    embedding = np.random.default_rng(0).normal(size=(30, 2))
    labels = pd.Series([10.0, 2.0, 5.0] + [np.nan] * 27, index=[f"r{row}" for row in range(30)])
    display = ClassProbabilityDisplay(embedding, np.full((30, 2), 0.5), [10, 2], labels=labels)
    first, second = display.plot(ax=plt.subplots(1, 2)[1]).axes_
    assert (save_and_check(first), save_and_check(second)) == ({"r0"}, {"r1"})
    assert marked(first) == {CLASS_COLORS[0]: embedding[:1].tolist()}


def test_where_names_come_from(bursts):
    X, y, audit = bursts

    def named(fitted, labels=y, **options):
        display = ReliabilityDisplay.from_estimator(fitted, labels=labels, **options)
        return set(names(display.axes_[1]))

    known = y.dropna().index
    assert named(audit, ids=X.index.str.lower()) == set(known.str.lower())
    assert named(audit, ids=False) == set()
    # A scaler drops the index, and positions are no names.
    scaled = make_pipeline(StandardScaler(), EmbeddingReliability("pca", n_permutations=0)).fit(X)
    with pytest.warns(EmbedTrustWarning, match="order of labels cannot be checked"):
        assert named(scaled) == set(known)
    assert named(scaled, labels=y.reset_index(drop=True)) == set()
    with pytest.raises(ValueError, match="different order"):
        named(audit, ids=X.index[::-1])
    with pytest.raises(ValueError, match="ids must have one entry for each of the 200 rows"):
        named(audit, ids=known)


def test_the_classes_figure_knows_the_labelled_rows(bursts):
    X, y, audit = bursts
    model = PriorWeightedLabelPropagation().fit(X, y)
    display = ClassProbabilityDisplay.from_estimator(model, audit.embedding_)
    assert set(names(display.overview_axes_[0])) == set(y.dropna().index)


def test_past_fifty_examples_all_are_marked_and_only_a_chosen_few_named():
    ax = crowded(100).plot().axes_[1]
    assert (sum(map(len, marked(ax).values())), names(ax)) == (100, {})
    ax = crowded(100, ids=["this one"] + [None] * 599).plot().axes_[1]
    assert save_and_check(ax) == {"this one"}


def test_when_examples_would_hide_the_map_each_class_is_named_on_a_middle_member():
    rng = np.random.default_rng(0)
    labels = np.repeat(["T cells", "B cells"], [4000, 1000])
    embedding = rng.normal(size=(5000, 2)) + 9 * (labels == "B cells")[:, None]
    display = ReliabilityDisplay(embedding, np.ones(5000), labels=labels).plot()
    assert save_and_check(display.axes_[1]) == {"T cells", "B cells"}
    for name, text in names(display.axes_[1]).items():
        assert list(text.xy) in embedding[labels == name].tolist()
        np.testing.assert_allclose(text.xy, embedding[labels == name].mean(axis=0), atol=0.2)
    legend = [text.get_text() for text in display.figure_.legends[0].get_texts()]
    assert legend == ["B cells (middle of 1,000)", "T cells (middle of 4,000)"]


def test_the_classes_figure_shows_each_rows_novelty_on_a_fixed_scale(bursts):
    X, y, audit = bursts
    model = PriorWeightedLabelPropagation().fit(X, y)
    panel = ClassProbabilityDisplay.from_estimator(model, audit.embedding_).overview_axes_[1]
    dots = panel.collections[0]  # the known examples lie on them
    shown = dict(zip(map(tuple, dots.get_offsets()), dots.get_array(), strict=True))
    assert [shown[tuple(xy)] for xy in audit.embedding_] == list(model.novelty_)
    assert (panel.get_title(), dots.get_clim()) == ("Novelty", (0, 1))
