import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

from embedtrust import EmbeddingReliability, EmbedTrustWarning, PriorWeightedLabelPropagation
from embedtrust._pipelines import find_step
from embedtrust.datasets import make_grb_like
from embedtrust.plot import (
    ClassProbabilityDisplay,
    ColumnDisplay,
    IslandDisplay,
    ReliabilityDisplay,
)
from embedtrust.report import write_report

BURSTS = make_grb_like(200)


def pixels(display):
    display.figure_.canvas.draw()
    image = np.array(display.figure_.canvas.buffer_rgba())
    plt.close(display.figure_)
    return image


def test_a_pipeline_draws_the_figure_of_its_last_step():
    plt.switch_backend("agg")
    audit = make_pipeline(StandardScaler(), EmbeddingReliability("pca", n_permutations=0))
    model = make_pipeline(StandardScaler(), PriorWeightedLabelPropagation())
    embedding = audit.fit_transform(BURSTS.data)
    model.fit(BURSTS.data, BURSTS.target)
    for kind, pipeline, more in [
        (ReliabilityDisplay, audit, ()),
        (IslandDisplay, audit, ()),
        (ClassProbabilityDisplay, model, (embedding,)),
    ]:
        whole, last = (pixels(kind.from_estimator(e, *more)) for e in (pipeline, pipeline[-1]))
        np.testing.assert_array_equal(whole, last)


def test_raw_rows_go_through_every_earlier_step_of_nested_pipelines():
    audit = EmbeddingReliability("pca", n_permutations=0)
    pipeline = make_pipeline(StandardScaler(), "passthrough", make_pipeline(PCA(5), audit))
    with pytest.raises(NotFittedError):
        find_step(pipeline, EmbeddingReliability, "reliability")
    step = find_step(pipeline.fit(BURSTS.data), EmbeddingReliability, "reliability")
    assert step.estimator is audit
    new = BURSTS.data[:3] + 0.1
    np.testing.assert_array_equal(audit.transform(step.prepare(new)), pipeline.transform(new))
    with pytest.raises(TypeError, match="holds exactly one; got Pipeline"):
        find_step(pipeline[:1], EmbeddingReliability, "reliability")


def both_halves(X, output="default"):
    halves = EmbeddingReliability("pca", n_permutations=0), PriorWeightedLabelPropagation()
    pipeline = make_pipeline(StandardScaler(), make_union(*halves)).set_output(transform=output)
    return pipeline.fit(X, BURSTS.target.to_numpy())


@pytest.fixture(params=["groups", "color_by", "labels", "columns", "reliability", "classes"])
def show(request, tmp_path):
    """Each way to pair a column with a Pipeline's rows."""

    def show(pipeline, column, **options):
        if request.param == "columns":
            ColumnDisplay.from_estimator(pipeline, {"truth": column}, **options)
        elif request.param == "reliability":
            ReliabilityDisplay.from_estimator(pipeline, labels=column, **options)
        elif request.param == "classes":
            points = BURSTS.data.to_numpy()[:, :2]
            ClassProbabilityDisplay.from_estimator(pipeline, points, labels=column, **options)
        else:
            write_report(
                tmp_path / "a.html", pipeline, pipeline, **{request.param: column}, **options
            )

    plt.switch_backend("agg")
    yield show
    plt.close("all")


def test_a_pipeline_never_pairs_reordered_rows_in_silence(show):
    X, truth = BURSTS.data.set_index(BURSTS.ids), BURSTS.truth.set_axis(BURSTS.ids)
    pipeline = both_halves(X)
    with pytest.warns(EmbedTrustWarning, match="cannot be checked.*set_output.*to_numpy"):
        show(pipeline, truth.sort_values())
    with pytest.raises(ValueError, match="holds the ids in another order"):
        show(pipeline, truth.sort_values(), ids=X.index)
    with pytest.raises(ValueError, match="row numbers out of order"):
        show(pipeline, BURSTS.truth.sort_values())
    with pytest.raises(ValueError, match="same index in different orders"):
        show(both_halves(X, "pandas"), truth.sort_values())
    show(pipeline, truth, ids=X.index)


def test_a_pipelines_arguments_are_held_against_each_other(tmp_path):
    X, truth = BURSTS.data.set_index(BURSTS.ids), BURSTS.truth.set_axis(BURSTS.ids)
    pipeline, path = both_halves(X), tmp_path / "a.html"
    with pytest.raises(ValueError, match="groups and color_by have the same index in different"):
        write_report(path, pipeline, groups=truth, color_by=X[["z1"]].sort_values("z1"))
    # A classifier that saw the index speaks for the map too.
    model = PriorWeightedLabelPropagation().fit(X, BURSTS.target.to_numpy())
    with pytest.raises(ValueError, match="X and groups have the same index in different"):
        write_report(path, pipeline, model, groups=truth.sort_values())
    write_report(path, pipeline, model, groups=truth)
    write_report(path, pipeline, groups=BURSTS.truth, color_by={"truth": truth.to_numpy()})
    shuffled = BURSTS.data.sample(frac=1, random_state=0)
    write_report(path, both_halves(shuffled), ids=shuffled.index, color_by=shuffled["z1"])
