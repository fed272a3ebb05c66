import io
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex, to_rgb
from sklearn.exceptions import NotFittedError

from embedtrust import EmbeddingReliability, PriorWeightedLabelPropagation
from embedtrust.datasets import make_grb_like
from embedtrust.model_selection import tune
from embedtrust.plot import ClassProbabilityDisplay, ReliabilityDisplay, TuningDisplay, palette

AWKWARD = ["=1+1", "</script><b>x</b>", r"$\bad$", "_hidden"]


@pytest.fixture(autouse=True)
def _close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def bursts():
    return make_grb_like(200)


@pytest.fixture(scope="module")
def audit(bursts):
    return EmbeddingReliability("pca", n_permutations=2, random_state=0).fit(bursts.data)


def cloud(n_rows=60, n_dimensions=2):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_rows, n_dimensions)), rng.uniform(-0.2, 1, n_rows)


def drawn(ax, color=None):
    """The set of points drawn on a panel, or of those filled with one colour."""
    return {
        tuple(point)
        for points in ax.collections
        if color is None or [to_hex(c) for c in points.get_facecolor()] == [color]
        for point in np.asarray(points.get_offsets())
    }


def points(coordinates):
    return set(map(tuple, coordinates))


def printed(figure):
    """Every piece of text in the saved figure; mathematics would come out in fragments."""
    image = io.BytesIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(image, format="svg")
    return [text.text for text in ElementTree.fromstring(image.getvalue()).findall(".//{*}text")]


def search_table(params, scores, baseline=None):
    table = pd.DataFrame({"params": params, "mean_score": scores, "baseline": False})
    if baseline is not None:
        table.loc[len(table)] = [{}, baseline, True]
    return table.assign(mean_local_score=table["mean_score"] / 2)


def test_histogram_shows_each_distribution_as_shares_with_the_thresholds(audit):
    histogram = ReliabilityDisplay.from_estimator(audit).axes_[0]
    for patch, values in zip(histogram.patches, [audit.scores_, audit.null_scores_], strict=True):
        heights, edges, _ = patch.get_data()
        below = [np.mean(values < edge) for edge in edges[1:-1]]
        np.testing.assert_allclose(np.cumsum(heights), [*below, 1])
    assert [line.get_xdata()[0] for line in histogram.lines] == list(audit.thresholds_)


@pytest.mark.parametrize("n_rows", [60, 9_000])
def test_each_row_is_drawn_in_the_colour_of_its_flag_along_the_chosen_axes(n_rows):
    embedding, scores = cloud(n_rows, 3)
    flags = np.array(list(palette.FLAG_COLORS))[np.arange(n_rows) % 3]
    panel = ReliabilityDisplay(embedding, scores, flags=flags, axes=(2, 0)).plot().axes_[1]
    for flag, color in palette.FLAG_COLORS.items():
        assert drawn(panel, color) == points(embedding[flags == flag][:, [2, 0]])
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("Map dimension 3", "Map dimension 1")


def test_legend_shows_zeros_and_counts_rows_that_cannot_be_drawn():
    embedding, scores = cloud()
    embedding[:2, 1] = np.nan
    flags = ["intermediate"] * 2 + ["trustworthy"] * 58
    display = ReliabilityDisplay(embedding, scores, flags=flags, new=[[9, 9]]).plot()
    expected = {"trustworthy (58)", "dubious (0)", "no coordinates (2)", "new (1)"}
    assert expected <= set(printed(display.figure_))
    assert drawn(display.axes_[1]) == points(embedding[2:]) | {(9, 9)}


def test_without_a_null_the_map_is_coloured_by_score(bursts):
    scored = EmbeddingReliability("pca", n_permutations=0).fit(bursts.data)
    display = ReliabilityDisplay.from_estimator(scored)
    (dots,) = display.axes_[1].collections
    order = np.argsort(-scored.scores_)
    np.testing.assert_array_equal(dots.get_array(), scored.scores_[order])
    np.testing.assert_array_equal(dots.get_offsets(), scored.embedding_[order])
    assert not any("dubious" in text for text in printed(display.figure_))


def test_one_dimension_is_drawn_across():
    embedding, scores = cloud(n_dimensions=1)
    panel = ReliabilityDisplay(embedding, scores).plot().axes_[1]
    assert {x for x, _ in drawn(panel)} == set(embedding[:, 0])


def test_given_axes_are_used_and_a_single_one_is_divided(audit):
    figure, (left, right, whole) = plt.subplots(1, 3)
    assert list(ReliabilityDisplay.from_estimator(audit, ax=[left, right]).axes_) == [left, right]
    divided = ReliabilityDisplay.from_estimator(audit, ax=whole)
    assert divided.figure_ is figure
    assert all(ax.get_position().x0 > right.get_position().x1 for ax in divided.axes_)
    assert plt.get_fignums() == [figure.number]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"axes": (0, 2)}, r"out of \[0, 1\]; got \(0, 2\)"),
        ({"axes": (1, 1)}, "two different"),
        ({"axes": 1}, "two different"),
        ({"labels": ["a"]}, "labels must have one entry for each of the 200 rows"),
        ({"new": np.zeros((1, 30))}, "with 2 columns.*got 30"),
    ],
)
def test_bad_options_are_refused_before_a_figure_opens(audit, options, message):
    with pytest.raises(ValueError, match=message):
        ReliabilityDisplay.from_estimator(audit, **options)
    assert plt.get_fignums() == []


def test_wrong_or_unfitted_estimators_are_refused(audit):
    with pytest.raises(NotFittedError):
        ReliabilityDisplay.from_estimator(EmbeddingReliability())
    with pytest.raises(TypeError, match=r"PriorWeightedLabelPropagation, .* got EmbeddingRel"):
        ClassProbabilityDisplay.from_estimator(audit, audit.embedding_)


def test_each_class_map_carries_its_own_probabilities(audit, bursts):
    model = PriorWeightedLabelPropagation().fit(bursts.data, bursts.target)
    display = ClassProbabilityDisplay.from_estimator(model, audit.embedding_)
    for column, panel in enumerate(display.axes_):
        dots = panel.collections[0]  # the known examples lie on them
        shown = dict(zip(map(tuple, dots.get_offsets()), dots.get_array(), strict=True))
        assert [shown[tuple(xy)] for xy in audit.embedding_] == list(
            model.label_distributions_[:, column]
        )
        assert panel.get_title() == model.classes_[column]
        assert dots.get_clim() == (0, 1)
    with pytest.raises(ValueError, match="embedding has 199 rows"):
        ClassProbabilityDisplay.from_estimator(model, audit.embedding_[1:])


@pytest.mark.parametrize("as_flags", [False, True])
def test_class_maps_mark_dubious_unreached_and_new_rows(as_flags):
    embedding, _ = cloud()
    dubious = np.arange(60) < 3
    display = ClassProbabilityDisplay(
        embedding,
        np.full((60, 2), 0.5),
        ["a", "b"],
        reached=np.arange(60) < 55,
        dubious=np.where(dubious, "dubious", "trustworthy") if as_flags else dubious,
        new=[[5, 5]],
        new_probabilities=[[0, 1]],
    ).plot()
    for panel, probability in zip(display.axes_, [0.0, 1.0], strict=True):
        assert drawn(panel, palette.FLAG_COLORS["dubious"]) == points(embedding[:3])
        assert drawn(panel, palette.UNREACHED_COLOR) == points(embedding[55:])
        assert (5, 5) in drawn(panel, to_hex(palette.PROBABILITY_COLORMAP(probability)))
    assert {"dubious (3)", "reached by no label (5)", "new (1)"} <= set(printed(display.figure_))


@pytest.mark.parametrize("n_classes", [2, 20])
def test_panels_and_legends_fit_the_figure_without_overlap(n_classes):
    embedding, scores = cloud()
    embedding += 1e7  # The offset is printed above the axis, and takes room.
    names = [f"a rather long name for cell type number {k}" for k in range(n_classes)]
    labels, flags = np.resize(names, 60), np.resize(list(palette.FLAG_COLORS), 60)
    probabilities = np.full((60, n_classes), 1 / n_classes)
    null = {"null_scores": scores, "thresholds": (0, 0.5), "flags": flags}
    for display in (
        ClassProbabilityDisplay(embedding, probabilities, names, dubious=flags).plot(),
        ReliabilityDisplay(embedding, scores, labels=labels).plot(),
        ReliabilityDisplay(embedding, scores, labels=labels, **null).plot(),
    ):
        display.figure_.draw_without_rendering()
        panels = [*display.axes_, *getattr(display, "overview_axes_", [])]
        boxes = [part.get_tightbbox() for part in (*panels, *display.figure_.legends)]
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)
        assert all(display.figure_.bbox.padded(1).count_contains(b.corners()) == 4 for b in boxes)
        assert min(ax.bbox.height for ax in display.axes_) > 0.8 * display.figure_.dpi


def test_a_large_map_keeps_every_row_and_its_shade_in_a_small_file():
    embedding, _ = cloud(30_000)
    share = (np.tanh(embedding[:, 0]) + 1) / 2
    display = ClassProbabilityDisplay(embedding, np.c_[share, 1 - share], ["a", "b"]).plot()
    assert drawn(display.axes_[0]) == points(embedding)
    for dots in display.axes_[0].collections:
        exact = palette.PROBABILITY_COLORMAP((np.tanh(dots.get_offsets()[:, 0]) + 1) / 2)
        assert np.abs(exact - dots.get_facecolor()).max() < 0.03
    image = io.BytesIO()
    display.figure_.savefig(image, format="svg")
    assert image.tell() < 1e6


def test_awkward_names_stay_text_in_every_display():
    embedding, scores = cloud()
    search = search_table([{"reducer__metric": name} for name in AWKWARD], [0.1, 0.2, 0.3, 0.4])
    labelled = ReliabilityDisplay(embedding, scores, labels=AWKWARD + [None] * 56)
    classes = ClassProbabilityDisplay(embedding, np.full((60, 4), 0.25), AWKWARD)
    assert {f"{name} (1 known)" for name in AWKWARD} <= set(printed(labelled.plot().figure_))
    assert set(AWKWARD) <= set(printed(classes.plot().figure_))
    assert {f"metric={name}" for name in AWKWARD} <= set(
        printed(TuningDisplay(search).plot().figure_)
    )


def test_one_numeric_setting_is_a_sorted_curve_and_the_baseline_cannot_win():
    params = [{"reducer__n_neighbors": k, "reducer__min_dist": 0.1} for k in (50, 2, 15)]
    ax = TuningDisplay(search_table(params, [0.7, 0.2, 0.8], baseline=0.9)).plot().ax_
    mean, baseline, local, _ = ax.lines
    assert mean.get_xydata().tolist() == [[2, 0.2], [15, 0.8], [50, 0.7]]
    assert list(local.get_ydata()) == [0.1, 0.4, 0.35]
    assert baseline.get_ydata()[0] == 0.9
    assert drawn(ax) == {(15, 0.8)}
    assert (ax.get_xlabel(), ax.get_xscale()) == ("n_neighbors", "log")


def test_any_other_search_has_a_line_for_each_candidate(bursts):
    estimator = EmbeddingReliability("pca", n_permutations=1, random_state=0)
    result = tune(estimator, bursts.data, {"reducer__whiten": [True, False]})
    ax = TuningDisplay.from_estimator(result).ax_
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["whiten=True", "whiten=False"]
    assert list(ax.lines[0].get_xdata()) == list(result.cv_results_["mean_score"])
    assert [x for x, _ in drawn(ax)] == [result.best_score_]


def test_colours_can_be_told_apart_by_lightness_alone():
    def luminance(color):
        return np.power(to_rgb(color), 2.2) @ [0.2126, 0.7152, 0.0722]

    flags = np.sort([luminance(color) for color in palette.FLAG_COLORS.values()]) + 0.05
    assert (flags[1:] / flags[:-1]).min() > 1.5
    steps = np.linspace(0, 1, 20)
    assert (np.diff([luminance(tuple(c)) for c in palette.SCORE_COLORMAP(steps)]) > 0).all()
    assert (np.diff([luminance(tuple(c)) for c in palette.PROBABILITY_COLORMAP(steps)]) < 0).all()


def test_a_new_row_with_no_probabilities_is_drawn_as_unreached():
    embedding, even = np.arange(20).reshape(10, 2), np.full((10, 2), 0.5)
    display = ClassProbabilityDisplay(
        embedding, even, ["a", "b"], new=[[5, 5]], new_probabilities=[[np.nan, np.nan]]
    ).plot()
    assert all((5, 5) in drawn(panel, palette.UNREACHED_COLOR) for panel in display.axes_)
