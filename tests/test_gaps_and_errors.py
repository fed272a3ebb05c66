"""Missing features and error bars, against closed forms and plain simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from toy_reducers import Projection

from embedtrust import EmbeddingReliability, PriorWeightedLabelPropagation, load_model, save_model
from embedtrust._io import read_archive, write_archive
from embedtrust._preparation import Donors, ErrorDraws, Functions


def simulate(n_rows, seed):
    """Two classes that differ in `a` and in its noisy echo `b`. The rest is noise."""
    rng = np.random.default_rng(seed)
    long = rng.random(n_rows) < 0.5
    logs = rng.normal(scale=0.25, size=(n_rows, 4))
    logs[:, 0] += 2 * long
    logs[:, 1] = logs[:, 0] + rng.normal(scale=0.8, size=n_rows)
    return pd.DataFrame(10**logs, columns=list("abcd")), long


(X, LONG), (NEW, NEW_LONG) = simulate(1000, 0), simulate(200, 1)


@pytest.fixture(scope="module")
def classifier():
    steps = FunctionTransformer(np.log10), StandardScaler(), PriorWeightedLabelPropagation()
    return make_pipeline(*steps).fit(X, np.where(X.index < 60, LONG.astype(int), -1))


@pytest.fixture(scope="module")
def model(classifier, tmp_path_factory):
    audit = EmbeddingReliability(Projection(), n_permutations=1, permute="columns", random_state=0)
    audit.set_params(trustworthy_quantile=0.05)  # so that a score alone flags no row
    path = tmp_path_factory.mktemp("model") / "model"
    save_model(path, make_pipeline(classifier[:-1], audit).fit(X), classifier)
    return load_model(path)


def test_a_missing_feature_gives_the_odds_that_the_others_allow(model):
    results = model.predict(NEW.assign(a=np.nan))
    short, long = (stats.norm(mean, np.hypot(0.25, 0.8)).pdf(np.log10(NEW["b"])) for mean in (0, 2))
    assert np.abs(results["p_1"] - long / (short + long)).mean() < 0.07
    assert np.abs(model.predict(NEW)["p_1"] - NEW_LONG).mean() < 0.03
    assert results["status"].str.fullmatch("new;filled.*;missing:a").all()
    assert set(results["problem"]) == {"a is missing"}
    pd.testing.assert_frame_equal(model.predict(NEW.drop(columns="a")), results)


def test_a_row_that_could_lie_in_two_places_is_not_trustworthy(model):
    row = pd.DataFrame({"a": [100, np.nan, np.nan], "b": [10, 10, 3000], "c": 1.0, "d": 1.0})
    results = model.predict(row)
    assert list(results["status"].str.contains("scattered")) == [False, True, False]
    assert list(results["flag"]) == ["trustworthy", "intermediate", "trustworthy"]
    assert abs(results["x"][1]) > 0.3  # with one class, and not between the two


@pytest.mark.parametrize("blank", ["abcd", "abc"])
def test_too_little_to_go_on_gives_no_class_and_no_flag(model, blank):
    rows = NEW[:2].copy()
    rows.loc[0, list(blank)] = np.nan
    for results in (model.predict(rows), model.predict(rows, errors=0.1)):
        assert results.drop(columns=["status", "problem"]).iloc[0].isna().all()
        assert results["status"][0] == f"new;dropped;missing:{', '.join(blank)}"
        assert results["problem"][0].endswith("too few features to go on")
        assert results["status"][1] == "new"
    assert model.predict(rows[:1])["predicted"].isna().all()


def test_columns_with_no_say_in_the_distances_are_too_little():
    rows = np.random.default_rng(0).normal(size=(100, 6)) * [10, 10, 1, 1, 1, 0]
    donors = Donors.fit(rows, Functions(["none"] * 6), np.ones(6))
    known = np.array([[1, 1, 0, 0, 0, 0], [0, 0, 1, 1, 1, 1], [1, 0, 0, 0, 0, 1]], dtype=bool)
    assert list(donors.suffice(np.where(known, 1, np.nan))) == [True, False, False]


def test_a_row_does_not_depend_on_its_batch(model):
    rng = np.random.default_rng(0)
    rows = NEW[:30].mask(rng.random((30, 4)) < 0.25)
    errors = (rows * 0.3).mask(rng.random((30, 4)) < 0.7, 0)
    alone = pd.concat([model.predict(rows[i : i + 1], errors[i : i + 1]) for i in range(30)])
    pd.testing.assert_frame_equal(model.predict(rows, errors), alone, atol=1e-12, rtol=0)


def test_versions_follow_the_conditional_distribution():
    rng = np.random.default_rng(0)
    rows = rng.multivariate_normal([5, -3], [[1, 0.9], [0.9, 1]], 3000)
    donors = Donors.fit(rows, Functions(["none"] * 2), np.ones(2))
    given = np.linspace(3, 7, 60)
    versions = donors.versions(np.column_stack([given, given * np.nan]))
    assert (versions[..., 0] == given[:, None]).all()
    residuals = versions[..., 1] - (-3 + 0.9 * (given[:, None] - 5))
    assert residuals.mean() == pytest.approx(0, abs=0.04)
    assert residuals.std() == pytest.approx(np.sqrt(1 - 0.9**2), rel=0.1)


def test_counts_stay_counts_and_a_sorted_table_favours_no_class():
    # Column 0 says nothing of the others, so nearly all donors tie.
    rows = np.column_stack([np.arange(2000) % 2, *[np.arange(2000) // 1000] * 2]).astype(float)
    donors = Donors.fit(rows[Donors.sample(*rows.shape)], Functions(["none"] * 3), np.ones(3))
    versions = donors.versions(np.array([[1, np.nan, np.nan]]))[0]
    assert set(versions[:, 1]) == {0, 1}
    assert 0.25 < versions[:, 1].mean() < 0.75


@pytest.mark.parametrize(
    ("value", "fault"),
    [(-1.0, "is -1, which has no log"), (np.inf, "is infinite"), ("<5", "is '<5', not a number")],
)
def test_a_wrong_value_is_dropped_or_stops_or_counts_as_missing(model, value, fault):
    rows = NEW[:2].assign(c=[value, 1.0])
    results = model.predict(rows)
    assert list(results["predicted"].isna()) == [True, False]
    assert list(results["problem"]) == [f"c {fault}", ""]
    with pytest.raises(ValueError, match=f"column 'c', row 1.* {fault}"):
        model.predict(rows, bad_values="stop")
    blank = model.predict(rows.assign(c=[np.nan, 1.0]))
    assert model.predict(rows, bad_values="fill")["p_1"].equals(blank["p_1"])


def test_an_absurd_value_is_far_and_gets_no_class(model):
    results = model.predict(NEW[:2].assign(a=[1.0, np.nan], c=1e308), errors=NEW[:2] * 0 + 1e300)
    assert results["status"].str.contains("far.*unreached").all()
    assert (results["flag"] == "dubious").all()


def test_zero_errors_give_exactly_the_plain_result(model):
    rows = pd.concat([NEW[:20], X[:5], NEW[:5].assign(a=np.nan)], ignore_index=True)
    plain, results = model.predict(rows), model.predict(rows, errors=0)
    pd.testing.assert_frame_equal(results[plain.columns], plain, check_exact=True)
    assert results["low_1"][:25].equals(results["high_1"][:25].rename("low_1"))
    assert (results["class_stability"][:25] == 1).all()


@pytest.mark.parametrize(("value", "error"), [(10, 6), (20, 40), (3, 5), (100, 10)])
def test_errors_go_through_the_log_as_in_a_simulation(model, classifier, value, error):
    row = {"a": value, "b": 10.0, "c": 1.0, "d": 1.0}
    drawn = np.random.default_rng(0).normal(value, error, 8000)
    simulated = classifier.predict_proba(pd.DataFrame(row | {"a": drawn[drawn > 0]}))[:, 1]
    result = model.predict(row, errors={"a": error}).iloc[0]
    assert result["p_1"] == pytest.approx(simulated.mean(), abs=0.015)
    assert [result["low_1"], result["high_1"]] == pytest.approx(
        np.quantile(simulated, [0.05, 0.95]), abs=0.06
    )
    kept = (simulated > 0.5) == result["predicted"]
    assert result["class_stability"] == pytest.approx(kept.mean(), abs=0.02)
    assert result["x"] == model.predict(row)["x"][0]


def test_draws_are_gaussians_cut_off_at_the_valid_range():
    low, high = np.array([0, -np.inf, 0]), np.array([np.inf, np.inf, 5])
    values, errors = np.array([[1.0, 1, 4]]), np.array([[3.0, 2, 2]])
    drawn = ErrorDraws.for_columns(3).versions(values, errors, low, high)[0]
    exact = stats.truncnorm((low - values) / errors, (high - values) / errors, values, errors)
    levels = (np.arange(128)[:, None] + 0.5) / 128
    np.testing.assert_allclose(np.sort(drawn, axis=0), exact.ppf(levels))


def test_errors_may_be_given_in_many_forms(model):
    rows = NEW[:5]
    errors = (rows * 0.5).assign(c=0.0, d=0.0)
    expected = model.predict(rows, errors)
    beside = rows.join(errors[["a", "b"]].add_prefix("e_"))
    for results in (
        model.predict(rows, errors[["b", "a"]]),
        model.predict(rows, errors.add_suffix("_error")),
        model.predict(rows, {"a": errors["a"], "b": list(errors["b"])}),
        model.predict(rows.iloc[:, ::-1], errors.to_numpy()[:, ::-1]),
        model.predict(beside, "e_*"),
        model.predict(beside, "a=e_a,b=e_b"),
    ):
        pd.testing.assert_frame_equal(results, expected)
    blank = model.predict(rows, errors.assign(c=np.nan))
    assert blank["p_1"].equals(expected["p_1"])
    assert set(blank["problem"]) == {"c has no error, and is taken as exact"}


@pytest.mark.parametrize(
    ("errors", "message"),
    [
        (-1, "the error of a is -1"),
        ({"a": "wide"}, "the error of a is 'wide'"),
        ({"a": 1, "bb": 1}, "bb, which are not features"),
        ([1, 2], "the shape of X"),
        (NEW[:5][::-1], "different orders"),
        (pd.DataFrame({"a_error": 1.0, "b": 1.0}, range(5)), "b could be values or errors"),
        ("a_error", "Cannot tell which feature"),
    ],
)
def test_errors_that_make_no_sense_are_refused(model, errors, message):
    with pytest.raises(ValueError, match=message):
        model.predict(NEW[:5], errors)


def test_a_table_s_values_are_not_its_errors(model):
    table = NEW[:5].assign(a_error=0.5, name="x")
    assert model.predict(table, table).equals(model.predict(table, {"a": 0.5}))
    for errors in (NEW[:5], "*_error"):
        results = model.predict(NEW[:5], errors)
        assert results["p_1"].equals(model.predict(NEW[:5])["p_1"])
        assert set(results["problem"]) == {"a, b, c, d have no error, and are taken as exact"}


def test_a_model_of_arrays_pairs_errors_with_the_columns_of_the_rows(tmp_path):
    y = np.where(X.index < 60, LONG.astype(int), -1)
    save_model(tmp_path / "model", PriorWeightedLabelPropagation().fit(np.log10(X.to_numpy()), y))
    model, rows = load_model(tmp_path / "model"), np.log10(NEW[:5])
    errors = pd.DataFrame({"a": 0.7, "b": 0.1, "c": 0.0, "d": 0.0}, rows.index)
    expected = model.predict(rows.to_numpy(), errors.to_numpy())
    for given in (errors.iloc[:, ::-1], errors[["b", "a"]], {"column2": 0.1, "column1": 0.7}):
        pd.testing.assert_frame_equal(model.predict(rows, given), expected)


@pytest.mark.parametrize(("error", "shown"), [(-999.0, "-999"), (np.inf, "inf"), ("?!", "'?!'")])
def test_a_wrong_error_bears_on_its_row_alone(model, error, shown):
    rows, fault = NEW[:2], f"the error of a is {shown}, not a standard deviation"
    expected, errors = model.predict(rows, {"a": [0, 1.0]}), {"a": [error, 1.0]}
    dropped, filled = (model.predict(rows, errors, bad_values=way) for way in ("drop", "fill"))
    assert (list(dropped["status"]), dropped["problem"][0]) == (["new;dropped", "new"], fault)
    assert dropped["p_1"][1] == expected["p_1"][1]
    assert filled["p_1"].equals(expected["p_1"])
    assert filled["problem"][0] == f"{fault}; a has no error, and is taken as exact"
    with pytest.raises(ValueError, match="'the error of a', row 1"):
        model.predict(rows, errors, bad_values="stop")


def test_a_huge_error_leaves_every_probability_open(model):
    result = model.predict(NEW[:1], {"a": 1e30}).iloc[0]
    assert (result["low_1"], result["high_1"], result["status"]) == (0, 1, "new;unreached")
    assert result["problem"] == "no label reaches 100% of its errors' draws"


def test_a_huge_error_within_a_range_is_uniform():
    values, errors, low, high = np.ones((1, 1)), np.full((1, 1), 1e20), np.zeros(1), np.full(1, 128)
    drawn = ErrorDraws.for_columns(1).versions(values, errors, low, high)
    np.testing.assert_allclose(np.sort(drawn.ravel()), np.arange(128) + 0.5, atol=1e-5)


def test_the_file_says_how_many_draws_a_label_must_reach(classifier, tmp_path):
    save_model(path := tmp_path / "model", classifier)
    tree, row = read_archive(path), NEW[:1].assign(c=1.0)
    errors = np.geomspace(1, 1000, 30)
    rows, counts = pd.concat([row] * len(errors), ignore_index=True), []
    for share in (0.2, 0.5, 0.8):
        write_archive(path, tree | {"gaps": tree["gaps"] | {"least_reached": share}})
        counts.append(load_model(path).predict(rows, {"c": errors})["predicted"].count())
    assert counts[0] > counts[1] > counts[2] > 0
