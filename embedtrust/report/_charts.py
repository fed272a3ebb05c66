"""The page's still figures, drawn by the displays and embedded as SVG."""

import base64
import io

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from embedtrust.plot import TuningDisplay, draw_histogram, tuning_figure_size
from embedtrust.reliability import EmbeddingReliability


def histograms(reliability: EmbeddingReliability) -> dict[str, str]:
    """Return the addresses of the score's histogram and the local score's."""
    scores, local = (Figure(figsize=(4.6, 2.9), layout="constrained") for _ in range(2))
    draw_histogram(
        scores.add_subplot(),
        reliability.scores_,
        getattr(reliability, "null_scores_", None),
        getattr(reliability, "thresholds_", None),
        flags=getattr(reliability, "flags_", None),
    )
    draw_histogram(local.add_subplot(), reliability.local_scores_, xlabel="Local score")
    return {"scores": _data_url(scores), "local_scores": _data_url(local)}


def tuning_chart(cv_results: pd.DataFrame) -> str:
    """Return the address of the figure of score against setting."""
    figure = Figure(figsize=tuning_figure_size(cv_results), layout="constrained")
    TuningDisplay(cv_results).plot(ax=figure.add_subplot())
    return _data_url(figure)


def _data_url(figure: Figure) -> str:
    image = io.BytesIO()
    # With fixed element ids and no date, the same fit gives the same bytes.
    with rc_context({"svg.hashsalt": "embedtrust", "svg.fonttype": "path"}):
        figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
