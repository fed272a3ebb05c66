"""A loaded model against the estimators and the scikit-learn steps that it was saved from."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import preprocessing as prep
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, KernelPCA, TruncatedSVD
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import VarianceThreshold
from sklearn.pipeline import FeatureUnion, make_pipeline, make_union
from toy_reducers import Projection

from embedtrust import (
    EmbeddingReliability,
    EmbedTrustWarning,
    PriorWeightedLabelPropagation,
    load_model,
    save_model,
)
from embedtrust.datasets import make_grb_like

BURSTS = make_grb_like(150)
X, Y = np.exp(BURSTS.data.iloc[:, :6]), BURSTS.target
# Fresh rows, two fitted ones, and one far from all.
NEW = pd.concat([np.exp(make_grb_like(60, random_state=1).data.iloc[:, :6]), X[:2], X[:1] * 1e4])
NEW.index = [f"b{i}" for i in range(len(NEW))]


def log(function=np.log10):
    return prep.FunctionTransformer(function)


def audit(**settings):
    settings = {"n_permutations": 1, "permute": "columns", "random_state": 0} | settings
    return EmbeddingReliability(Projection(), **settings)


@pytest.fixture
def reloaded(tmp_path):
    def reload(*fitted):
        save_model(tmp_path / "model", *fitted)
        return load_model(tmp_path / "model")

    return reload


def assert_places_alike(results, placed):
    assert list(results["status"].str.contains("far")) == list(placed.pop("far"))
    pd.testing.assert_frame_equal(
        results[placed.columns].astype(placed.dtypes).set_axis(placed.index), placed, atol=1e-6
    )


def assert_classifies_alike(results, classifier, rows):
    probabilities, reached = classifier.predict_proba(rows), classifier.reaches(rows)
    np.testing.assert_allclose(results.filter(regex="^p_"), probabilities, atol=1e-7)
    np.testing.assert_allclose(results["novelty"], classifier.novelty(rows), atol=1e-7)
    assert list(results["predicted"].notna()) == list(reached)
    winners = classifier.classes_[probabilities.argmax(axis=1)]
    assert list(results["predicted"][reached]) == list(winners[reached])


STEPS = {
    "none": lambda: ["passthrough"],
    "log, standard": lambda: [log(), prep.StandardScaler()],
    "uncentred": lambda: [log(np.sqrt), prep.StandardScaler(with_mean=False)],
    "two scalers": lambda: [log(np.log1p), prep.RobustScaler(), prep.MinMaxScaler((-1, 3))],
    "components": lambda: [log(np.log), prep.MaxAbsScaler(), PCA(4, whiten=True)],
    "after components": lambda: [TruncatedSVD(5), prep.StandardScaler(), PCA(3)],
    "selection": lambda: [log(), VarianceThreshold(np.log10(X).var().median())],
    "by column": lambda: [
        make_column_transformer(
            (make_pipeline(log(np.log2), prep.StandardScaler()), ["z4", "z1"]),
            (PCA(2), slice(0, 3)),
            ("drop", ["z5"]),
            remainder="passthrough",
        ).set_params(transformer_weights={"pca": 0.5}),
        prep.RobustScaler(),
    ],
}


@pytest.mark.parametrize("name", STEPS)
def test_steps_give_what_scikit_learn_gives(reloaded, name):
    mapper = make_pipeline(*STEPS[name](), audit()).fit(X)
    classifier = make_pipeline(*STEPS[name](), PriorWeightedLabelPropagation()).fit(X, Y)
    results = reloaded(mapper, classifier).predict(NEW)
    assert results.index.equals(NEW.index)
    assert_places_alike(results, mapper[-1].place(mapper[:-1].transform(NEW)))
    assert_classifies_alike(results, classifier[-1], classifier[:-1].transform(NEW))


@pytest.mark.parametrize(
    "settings",
    [
        {"preprocessor": make_pipeline(log(), PCA(3))},
        {"metric": "cosine", "max_reference": 100},
        {"metric": "manhattan", "check_islands": False},
        {"n_permutations": 0, "neighborhood": 20},
    ],
)
def test_any_audit_places_rows_as_before(reloaded, settings):
    fitted = audit(**settings).fit(X)
    results = reloaded(fitted).predict(NEW)
    assert "predicted" not in results
    assert_places_alike(results, fitted.place(NEW))


def test_a_given_map_with_islands_and_a_row_off_it(reloaded):
    coordinates = BURSTS.data.iloc[:, :2].to_numpy() + 30 * (X[["z3"]] > 1).to_numpy()
    coordinates[0] = np.nan
    with pytest.warns(EmbedTrustWarning, match="no finite coordinates"):
        fitted = audit().fit(X, embedding=coordinates)
    results = reloaded(fitted).predict(NEW)
    assert {-1, 0, 1} <= set(results["island"])
    assert_places_alike(results, fitted.place(NEW))


@pytest.mark.parametrize(
    "settings",
    [
        {"calibrate": False},
        {"kernel": "rbf"},
        {"kernel": "rbf", "calibrate": False},
        {"metric": "manhattan"},
        {"metric": "correlation"},
        {"priors": {"MS": 6, "NSM": 2, "MGF": 1, "LM": 2}, "prior_mode": "match"},
    ],
)
@pytest.mark.filterwarnings("ignore::embedtrust.EmbedTrustWarning")
def test_any_classifier_answers_as_before(reloaded, settings):
    # With duplicates, doubtful labels, and a cluster that no label reaches.
    rows = pd.concat([X, X[:10], X[:30] + 1000], ignore_index=True)
    fitted = PriorWeightedLabelPropagation(**settings)
    fitted.fit(rows, Y.reindex(rows.index), np.where(rows.index % 2, 0.8, 1))
    new = pd.concat([NEW, NEW[:3] + 1000])
    results = reloaded(fitted).predict(new)
    assert "flag" not in results
    assert_classifies_alike(results, fitted, new)


def test_the_two_may_have_different_steps_and_columns(reloaded):
    mapper = make_pipeline(log(), PCA(3), audit()).fit(X.iloc[:, :4])
    classifier = make_pipeline(prep.StandardScaler(), PriorWeightedLabelPropagation())
    model = reloaded(classifier.fit(X.iloc[:, :1:-1], Y), mapper)
    results = model.predict(NEW)
    assert_places_alike(results, mapper[-1].place(mapper[:-1].transform(NEW.iloc[:, :4])))
    assert_classifies_alike(results, classifier[-1], classifier[0].transform(NEW.iloc[:, :1:-1]))
    assert model.predict(NEW[:9].assign(z1=np.nan, z6=np.nan))["predicted"].notna().all()


def test_loose_steps_serve_both_and_arrays_go_by_position(reloaded):
    scaler = prep.MaxAbsScaler().fit(sparse.csr_array(X))
    scaled, new = (scaler.transform(sparse.csr_array(rows)) for rows in (X, NEW))
    mapper, classifier = (
        audit().fit(scaled.toarray()),
        PriorWeightedLabelPropagation().fit(scaled, Y),
    )
    model = reloaded(scaler, mapper, classifier)
    for rows in (NEW, NEW.to_numpy(), sparse.csr_array(NEW)):
        assert_places_alike(model.predict(rows), mapper.place(new))
        assert_classifies_alike(model.predict(rows), classifier, new)
    with pytest.raises(ValueError, match="the 6 columns"):
        model.predict(NEW.iloc[:, :5])


def test_columns_are_matched_by_name(reloaded):
    picked = make_column_transformer((log(), list(X)))
    model = reloaded(make_pipeline(picked, PriorWeightedLabelPropagation()).fit(X.assign(t="a"), Y))
    assert model.features == list(X)
    expected = model.predict(NEW)
    for rows in (NEW.iloc[:, ::-1].assign(t="b"), NEW.rename(columns=str.upper), NEW.map(repr)):
        pd.testing.assert_frame_equal(model.predict(rows), expected)
    pd.testing.assert_frame_equal(model.predict(NEW.iloc[3]), expected[3:4])
    assert model.predict(NEW.iloc[3].to_dict())["p_MS"][0] == pytest.approx(expected["p_MS"]["b3"])
    assert list(model.predict(NEW[:0])) == list(expected)
    assert model.predict(NEW[["z1"]])["status"].str.startswith("new;dropped").all()
    with pytest.raises(ValueError, match="lacks the feature columns z1, z2, z3"):
        model.predict(NEW.add_prefix("other"))


def test_rows_may_come_in_any_usual_form(reloaded):
    model = reloaded(PriorWeightedLabelPropagation().fit(X, Y))
    rows = NEW[:2].reset_index(drop=True)
    expected, records = model.predict(rows, 0.1 * rows), (0.1 * rows).to_dict("records")
    for given in (rows.to_dict("records"), rows.to_records(index=False), rows.to_numpy().tolist()):
        pd.testing.assert_frame_equal(model.predict(given, records), expected)
    for row in (rows.to_numpy()[0], rows.iloc[0].tolist()):
        pd.testing.assert_frame_equal(model.predict(row, 0.1 * np.array(row)), expected[:1])
    assert model.predict([]).empty
    with pytest.raises(ValueError, match="the 6 columns"):
        model.predict([1.0, 2.0])


@pytest.mark.parametrize("fitted_too", [True, False])
def test_a_feature_is_not_read_from_its_namesake(reloaded, fitted_too):
    names = {"z1": "B", "z2": "b"}
    table, new = X.rename(columns=names), NEW[:5].rename(columns=names)
    features = [name for name in table if fitted_too or name != "b"]
    picked = make_column_transformer(("passthrough", features))
    model = reloaded(make_pipeline(picked, PriorWeightedLabelPropagation()).fit(table, Y))
    assert model.predict(new.drop(columns="B")).equals(model.predict(new.assign(B=np.nan)))
    beside = new.assign(b_error=0.5, z3_error=0.1)
    expected = model.predict(new, {"z3": 0.1} | ({"b": 0.5} if fitted_too else {}))
    assert model.predict(beside, "*_error").equals(expected)
    assert model.predict(beside, "B=b_error").equals(model.predict(new, {"B": 0.5}))


def test_the_status_names_every_missing_feature(reloaded):
    model = reloaded(PriorWeightedLabelPropagation().fit(BURSTS.data, Y))
    status = model.predict(BURSTS.data.iloc[:1, 12:])["status"].item()
    assert status.partition("missing:")[2].split(", ") == list(BURSTS.data)[:12]


def test_an_estimator_takes_a_step_s_output_by_name(reloaded):
    scaler = prep.StandardScaler().set_output(transform="pandas").fit(X)
    scaled, new = (scaler.transform(rows)[["z5", "z2", "z1", "z3"]] for rows in (X, NEW))
    classifier, pca = PriorWeightedLabelPropagation().fit(scaled, Y), PCA(3).fit(scaled)
    assert_classifies_alike(reloaded(scaler, classifier).predict(NEW), classifier, new)
    mapper = audit().fit(pca.transform(scaled))
    placed = mapper.place(pca.transform(new))
    assert_places_alike(reloaded(scaler, pca, mapper).predict(NEW), placed)
    with pytest.raises(ValueError, match="fitted on the columns sz5, sz2"):
        reloaded(scaler, classifier.fit(scaled.add_prefix("s"), Y))


@pytest.mark.parametrize(
    "step",
    [
        prep.StandardScaler(),
        prep.RobustScaler(unit_variance=True),
        prep.MinMaxScaler(),
        prep.MaxAbsScaler(),
        PCA(whiten=True),
        TruncatedSVD(6),
        make_column_transformer((prep.StandardScaler(), [0, 1]), remainder="passthrough"),
        make_pipeline(prep.StandardScaler(), VarianceThreshold()),
    ],
)
def test_a_step_must_have_given_the_estimator_its_rows(reloaded, step):
    rows, classify = BURSTS.data.to_numpy()[:, :6] + 4, PriorWeightedLabelPropagation()
    with pytest.raises(ValueError, match="not fitted on the output of"):
        reloaded(step.fit(rows), classify.fit(rows, Y))
    # It may have been fitted on other rows of the same kind, as many or not.
    for n_rows in (150, 600):
        step.fit(make_grb_like(n_rows, random_state=2).data.to_numpy()[:, :6] + 4)
        model = reloaded(step, classify.fit(step.transform(rows), Y))
        assert_classifies_alike(model.predict(rows + 0.1), classify, step.transform(rows + 0.1))


def test_a_step_that_a_later_one_never_saw_is_refused(reloaded):
    scaler, pca = prep.StandardScaler().fit(X.to_numpy()), PCA(3).fit(X.to_numpy())
    classifier = PriorWeightedLabelPropagation().fit(pca.transform(X.to_numpy()), Y)
    with pytest.raises(ValueError, match="output of the StandardScaler"):
        reloaded(scaler, pca, classifier)


@pytest.mark.parametrize("classes", [(3, 10), ("3", "10"), (False, True), (2.0, 7.0), ("é", "=1")])
def test_classes_keep_their_type(reloaded, classes):
    y = [None if pd.isna(label) else classes[label == "MS"] for label in Y]
    predicted = reloaded(PriorWeightedLabelPropagation().fit(X, y)).predict(NEW[:60])["predicted"]
    assert {(type(c), c) for c in predicted.dropna()} == {(type(c), c) for c in classes}


class StandardScaler(prep.StandardScaler):
    """It has a known name, but might do anything."""


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        ([KernelPCA(3)], "KernelPCA"),
        ([StandardScaler()], "step StandardScaler"),
        ([log(lambda values: values**2)], r"FunctionTransformer\(<lambda>\)"),
        ([prep.MinMaxScaler(clip=True)], r"MinMaxScaler\(clip=True\)"),
        ([prep.MaxAbsScaler(), log()], "after another step"),
        ([make_column_transformer((prep.Normalizer(), list(X)))], "Normalizer"),
    ],
)
def test_a_step_that_cannot_be_stored_is_named(tmp_path, steps, named):
    for fitted in (make_pipeline(*steps, audit()), audit(preprocessor=make_pipeline(*steps))):
        with pytest.raises(ValueError, match=named):
            save_model(tmp_path / "model", fitted.fit(X))
    assert not list(tmp_path.iterdir())


def test_estimators_that_do_not_belong_together_are_refused(reloaded):
    mapper = make_pipeline(prep.StandardScaler(), audit()).fit(X)
    scaled = mapper[0].transform(X)
    classify = PriorWeightedLabelPropagation
    affinities = np.exp(-np.square(scaled[:, None] - scaled).sum(axis=2))
    for fitted, message in [
        ((), "got nothing"),
        ((mapper, mapper), "one of each"),
        ((mapper, mapper[0]), "Cannot save StandardScaler"),
        ((mapper, classify().fit(scaled, Y)), "same raw columns"),
        ((mapper, classify().fit(X.to_numpy()[::-1], Y.to_numpy()[::-1])), "same rows"),
        ((mapper, classify().fit(X[:140], Y[:140])), "150 and 140"),
        ((classify(kernel="precomputed").fit(affinities, Y),), "precomputed"),
    ]:
        with pytest.raises(ValueError, match=message):
            reloaded(*fitted)
    with pytest.raises(NotFittedError):
        reloaded(audit())


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_a_union_of_both_estimators_gives_what_its_branches_give(reloaded, output):
    classes = make_pipeline(PCA(3), PriorWeightedLabelPropagation())
    both = FeatureUnion([("map", audit()), ("no", "drop"), ("classes", classes)])
    pipeline = make_pipeline(log(), prep.StandardScaler(), both)
    pipeline[1:].set_output(transform=output)
    pipeline.fit_transform(X, Y)
    results, rows = reloaded(pipeline).predict(NEW), pipeline[:-1].transform(NEW)
    assert_places_alike(results, both["map"].place(rows))
    assert_classifies_alike(results, both["classes"][-1], both["classes"][0].transform(rows))


def test_a_step_after_or_beside_the_estimators_is_named(reloaded):
    for steps, message in [
        ([make_union(audit(), PriorWeightedLabelPropagation()), PCA(2)], "Cannot save PCA"),
        ([make_union(audit(), PCA(2))], "Cannot save PCA"),
        ([make_union(audit(), audit())], "got EmbeddingReliability, EmbeddingReliability"),
        ([make_union(PCA(2), prep.StandardScaler()), audit()], "step FeatureUnion"),
    ]:
        with pytest.raises(ValueError, match=message):
            reloaded(make_pipeline(*steps).fit(X, Y))
    union = make_union(prep.StandardScaler(), prep.MaxAbsScaler()).fit(X)
    with pytest.raises(ValueError, match="step FeatureUnion"):
        reloaded(union, audit().fit(union.transform(X)))
