from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from scipy.stats import special_ortho_group
from sklearn.datasets import make_blobs
from textbook import textbook_flags, textbook_scores

from embedtrust import reliability_scores
from embedtrust.reliability import _scored_map as scored_map
from embedtrust.reliability import _scores as scores
from embedtrust.reliability._flags import flag, thresholds


def noisy_map(X, seed=0):
    centred = X[:, :2] - np.median(X[:, :2], axis=0)
    noise = np.random.default_rng(seed).normal(size=centred.shape)
    return centred + noise * np.abs(centred).mean()


def test_scores_and_flags_equal_the_r_code_of_scdeed():
    # Simulated rows, scored by Cell.Similarity and Cell.Classify of JSB-UCLA/scDEED (920acbc).
    table = pd.read_csv(Path(__file__).parent / "data" / "scdeed_blobs.csv")
    X, Y, null_X, null_Y = (table.filter(regex=f"^{p}\\d") for p in ["x", "y", "null_x", "null_y"])
    real, null = reliability_scores(X, Y), reliability_scores(null_X, null_Y)
    np.testing.assert_allclose(real, table.score, atol=1e-6, rtol=0)
    np.testing.assert_allclose(null, table.null_score, atol=1e-6, rtol=0)
    tenth = reliability_scores(X, Y, neighborhood=0.1)
    np.testing.assert_allclose(tenth, table.score_10pct, atol=1e-6, rtol=0)
    assert flag(real, thresholds(null, 0.05, 0.95)).tolist() == table.flag.tolist()
    assert textbook_flags(real, null).tolist() == table.flag.tolist()


@pytest.mark.parametrize("narrow_key_rows", [0, 2**14])
def test_awkward_data_equals_the_textbook(awkward_features, narrow_key_rows, monkeypatch):
    monkeypatch.setattr(scores, "_NARROW_KEY_ROWS", narrow_key_rows)
    X, Y = awkward_features, noisy_map(awkward_features)
    np.testing.assert_allclose(reliability_scores(X, Y), textbook_scores(X, Y), atol=1e-6, rtol=0)


@pytest.mark.parametrize("metric", ["cosine", "correlation", "manhattan", "chebyshev"])
def test_other_metrics_equal_the_textbook(metric):
    X = np.random.default_rng(0).normal(size=(150, 9))
    expected = textbook_scores(X, noisy_map(X), metric=metric.replace("manhattan", "cityblock"))
    found = reliability_scores(X, noisy_map(X), metric=metric)
    np.testing.assert_allclose(found, expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("change", ["offset", "outlier", "tiny", "huge"])
def test_awkward_maps_equal_the_textbook(change):
    X = np.random.default_rng(0).normal(size=(200, 4))
    Y = noisy_map(X)
    outlier = Y.copy()
    outlier[3, 0] = 1e7
    Y = {"offset": Y + 1e7, "outlier": outlier, "tiny": Y * 1e-60, "huge": Y * 1e60}[change]
    np.testing.assert_allclose(reliability_scores(X, Y), textbook_scores(X, Y), atol=1e-6, rtol=0)


def test_distances_that_differ_only_in_their_last_bits():
    rng = np.random.default_rng(0)
    X = np.concatenate([[0.0, 1e-9, 1e9], 1 + rng.permutation(400) * 1e-13])[:, None]
    Y = rng.normal(size=(len(X), 2))
    np.testing.assert_allclose(reliability_scores(X, Y), textbook_scores(X, Y), atol=1e-6, rtol=0)


def test_input_forms_and_threads_agree():
    X = np.random.default_rng(0).poisson(1, size=(700, 12)).astype(float)
    Y = noisy_map(X)
    expected = reliability_scores(X, Y, n_jobs=1)
    for form in [sparse.csr_array(X), X.astype(np.float32), np.asfortranarray(X), pd.DataFrame(X)]:
        np.testing.assert_array_equal(reliability_scores(form, Y, n_jobs=2), expected)


def test_an_undefined_correlation_scores_zero():
    angles = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    hub_and_rim = np.vstack([[0, 0], np.column_stack([np.cos(angles), np.sin(angles)])])
    assert reliability_scores(hub_and_rim, hub_and_rim)[0] == 0
    assert not reliability_scores(hub_and_rim, np.zeros((21, 2))).any()


def test_a_sample_of_reference_rows_is_close_and_repeats():
    X, _ = make_blobs(3000, 8, centers=5, random_state=0)
    Y = noisy_map(X)
    sampled = reliability_scores(X, Y, max_reference=1500, random_state=0)
    assert 0 < np.sqrt(np.mean((sampled - reliability_scores(X, Y)) ** 2)) < 0.03
    again = reliability_scores(X, Y, max_reference=1500, random_state=0)
    np.testing.assert_array_equal(sampled, again)


def test_rows_in_the_sample_get_the_textbook_score_of_the_sample():
    X = np.random.default_rng(0).normal(size=(120, 4))
    Y = noisy_map(X)
    scored, found = scored_map.score_map(
        X, Y, scored_map.ScoreSettings(0.5, None, "euclidean", 40, 0), 1
    )
    rows = scored.reference_rows
    np.testing.assert_allclose(found.main[rows], textbook_scores(X[rows], Y[rows]), atol=1e-6)


@pytest.mark.parametrize("exact_rows", [100, 20_000])
def test_a_count_uses_true_neighbours_at_any_size(exact_rows, monkeypatch):
    monkeypatch.setattr(scored_map, "EXACT_ROWS", exact_rows)
    X = np.random.default_rng(0).integers(0, 5, size=(400, 6)).astype(float)
    found = reliability_scores(X, noisy_map(X), neighborhood=30, max_reference=50)
    np.testing.assert_allclose(found, textbook_scores(X, noisy_map(X), 30), atol=1e-6, rtol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"embedding": np.zeros((19, 2))}, "19 rows, but X has 20"),
        ({"embedding": np.full((20, 2), np.nan)}, "NaN"),
        ({"X": np.full((20, 3), np.inf)}, "infinity"),
        ({"X": np.ones((20, 3))}, "identical"),
        ({"neighborhood": 20}, "20 neighbours"),
        ({"neighborhood": 0.1}, "2 neighbours"),
        ({"neighborhood": 1.5}, "got 1.5"),
        ({"metric": "euclid"}, "cosine.*got 'euclid'"),
        ({"max_reference": "all"}, "got 'all'"),
        ({"n_jobs": 0}, "got 0"),
    ],
)
def test_bad_input_is_named(change, message):
    X = np.random.default_rng(0).normal(size=(20, 3))
    with pytest.raises(ValueError, match=message):
        reliability_scores(**{"X": X, "embedding": X[:, :2], **change})


def test_frames_in_different_orders_are_refused():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)))
    with pytest.raises(ValueError, match="different orders"):
        reliability_scores(X, X.iloc[::-1, :2])


@given(st.data(), st.integers(4, 30), st.integers(1, 10), st.integers(1, 3))
def test_any_small_input_equals_the_textbook(data, n_rows, n_features, n_axes):
    values = st.integers(-3, 3).map(float) | st.floats(-1e6, 1e6, width=32)
    X = data.draw(arrays(float, (n_rows, n_features), elements=values, fill=st.nothing()))
    Y = data.draw(arrays(float, (n_rows, n_axes), elements=st.integers(-9, 9), fill=st.nothing()))
    k = data.draw(st.integers(3, n_rows - 1))
    assume(np.ptp(X, axis=0).any())
    found = reliability_scores(X, Y, neighborhood=k)
    np.testing.assert_allclose(found, textbook_scores(X, Y, k), atol=1e-6, rtol=0)


@given(st.integers(0, 2**31), st.floats(1e-6, 1e6), st.floats(-1e3, 1e3))
def test_moving_the_map_or_reordering_the_rows_changes_nothing(seed, scale, shift):
    rng = np.random.default_rng(seed)
    X, Y, order = rng.normal(size=(40, 5)), rng.normal(size=(40, 2)), rng.permutation(40)
    expected = reliability_scores(X, Y)
    moved = (Y @ special_ortho_group.rvs(2, random_state=rng) + shift) * scale
    np.testing.assert_allclose(reliability_scores(X, moved), expected, atol=1e-6)
    np.testing.assert_allclose(reliability_scores(X[order], Y[order]), expected[order], atol=1e-6)
