"""The propagation as a scikit-learn estimator, and on new rows."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from embedtrust import PriorWeightedLabelPropagation as Propagation
from embedtrust.datasets import GRB_PRIORS, make_grb_like
from embedtrust.model_selection import LabeledKFold, log_loss_scorer

BURSTS = make_grb_like(500)
NEW = make_grb_like(100, random_state=1)


def expected_failures(estimator):
    failures = {"check_classifiers_classes": "It uses -1 as a class, which here means unlabelled."}
    if estimator.kernel == "precomputed":
        failures["check_fit2d_1feature"] = "Its labels for a kernel matrix are all of one class."
        for name in ("check_transformer_general", "check_transformer_data_not_an_array"):
            failures[name] = "fit_transform cross-fits the labelled rows, as TargetEncoder's does."
    return failures


@pytest.mark.filterwarnings("ignore:No label reaches:embedtrust.EmbedTrustWarning")
@parametrize_with_checks(
    [Propagation(), Propagation(kernel="rbf", calibrate=False), Propagation(kernel="precomputed")],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.fixture(scope="module", params=["knn", "rbf"])
def model(request):
    return Propagation(GRB_PRIORS, kernel=request.param).fit(BURSTS.data, BURSTS.target)


def test_new_rows_are_classified_whatever_their_batch(model):
    together = model.predict_proba(NEW.data)
    alone = np.vstack([model.predict_proba(NEW.data[i : i + 1]) for i in range(10)])
    assert_allclose(alone, together[:10], atol=1e-12)
    assert_allclose(model.predict_proba(NEW.data[::-1]), together[::-1], atol=1e-12)
    assert model.score(NEW.data, NEW.truth) > 0.95


def test_training_rows_get_their_fitted_values(model):
    assert_array_equal(model.transform(BURSTS.data), model.label_distributions_)
    assert_array_equal(model.transform(BURSTS.data.astype(np.float32)), model.label_distributions_)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(BURSTS.data), model.transduction_)


def test_a_copy_gets_the_first_copys_values():
    rows = np.vstack([BURSTS.data[:1], BURSTS.data])
    model = Propagation().fit(rows, [None, *BURSTS.target])
    assert_array_equal(model.predict_proba(rows)[2:], model.label_distributions_[2:])
    assert_array_equal(model.predict_proba(rows[1:2]), model.label_distributions_[:1])


def test_pipeline_with_pandas_output():
    pipeline = make_pipeline(StandardScaler(), Propagation(GRB_PRIORS)).set_output(
        transform="pandas"
    )
    table = pipeline.fit_transform(BURSTS.data.set_axis(BURSTS.ids), BURSTS.target)
    assert table.columns.tolist() == ["p_LM", "p_MGF", "p_MS", "p_NSM"]
    assert table.index.tolist() == BURSTS.ids.tolist()
    assert pipeline[-1].feature_names_in_.tolist() == BURSTS.data.columns.tolist()
    assert pipeline.score(NEW.data, NEW.truth) > 0.95


def test_middle_step_of_a_pipeline():
    pipeline = make_pipeline(
        StandardScaler(), Propagation(GRB_PRIORS), FunctionTransformer(np.sqrt)
    )
    roots = pipeline.fit_transform(BURSTS.data, BURSTS.target)
    free = BURSTS.target.isna()
    assert_allclose(roots[free] ** 2, pipeline[1].label_distributions_[free])
    supervised = make_pipeline(Propagation(), LogisticRegression()).fit(BURSTS.data, BURSTS.truth)
    assert supervised.score(NEW.data, NEW.truth) > 0.95


@pytest.mark.parametrize("calibrate", [True, False])
def test_fit_transform_hands_on_no_rows_own_label(calibrate):
    rng = np.random.default_rng(0)
    rows, y = rng.normal(size=(300, 3)), np.where(np.arange(300) < 80, np.arange(300) % 2, -1)
    y[-1] = 2
    model = Propagation([2, 2, 1], calibrate=calibrate)
    features = model.fit_transform(rows, y)
    assert LogisticRegression().fit(features[:80], y[:80]).score(features[:80], y[:80]) < 0.7
    without = clone(model).fit(rows, np.append(-1, y[1:]))
    assert_allclose(features[0], without.label_distributions_[0], atol=1e-5)
    assert_allclose(features[-1], [0.4, 0.4, 0.2])
    assert (model.label_distributions_[y >= 0].max(axis=1) == 1).all()


def test_a_grid_search_tunes_by_log_loss_with_folds_that_lack_classes():
    cv, model = LabeledKFold(5), Propagation(GRB_PRIORS)
    search = GridSearchCV(model, {"n_neighbors": [10, 20]}, cv=cv, scoring=log_loss_scorer)
    search.fit(BURSTS.data, BURSTS.target)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    train, test = list(cv.split(BURSTS.data, BURSTS.target))[-1]
    model.fit(BURSTS.data.iloc[train], BURSTS.target.iloc[train])
    found = model.predict_proba(BURSTS.data.iloc[test])
    expected = log_loss(BURSTS.target.iloc[test], found, labels=model.classes_)
    assert search.cv_results_["split4_test_score"][0] == pytest.approx(-expected)


def test_cross_validation_scores_only_labelled_rows():
    rng = np.random.default_rng(0)
    truth = np.arange(100) % 2
    rows = rng.normal(size=(100, 2)) + 20 * truth[:, None]
    y = np.where(np.arange(100) % 20 < 2, truth, -1)
    assert_array_equal(cross_val_score(Propagation(), rows, y, cv=5), 1)
    model = Propagation().fit(rows, y)
    assert model.score(sparse.csr_array(rows[:3]), [0, 0, -1], sample_weight=[3, 1, 9]) == 0.75
    assert np.isnan(model.score(rows[:2], [-1, -1]))


def test_inputs_and_global_random_state_are_left_alone_and_threads_change_nothing():
    rows, y = BURSTS.data.to_numpy(copy=True), BURSTS.target.to_numpy(copy=True)
    rows.flags.writeable = y.flags.writeable = False
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    one, two = (Propagation(n_jobs=n).fit(rows, y).label_distributions_ for n in (1, 2))
    assert_array_equal(one, two)
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002
