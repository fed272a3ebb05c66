import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from embedtrust import EmbeddingReliability, PriorWeightedLabelPropagation
from embedtrust.datasets import make_grb_like
from embedtrust.plot import ClassProbabilityDisplay, IslandDisplay, ReliabilityDisplay, final_step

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
        final_step(pipeline, EmbeddingReliability, "reliability")
    step, prepare = final_step(pipeline.fit(BURSTS.data), EmbeddingReliability, "reliability")
    assert step is audit
    new = BURSTS.data[:3] + 0.1
    np.testing.assert_array_equal(step.transform(prepare(new)), pipeline.transform(new))
    with pytest.raises(TypeError, match="fitted EmbeddingReliability; got StandardScaler"):
        final_step(pipeline[:1], EmbeddingReliability, "reliability")
