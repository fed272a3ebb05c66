"""How much a classification depends on priors that are only roughly known."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from embedtrust._pipelines import find_step
from embedtrust._progress import stage
from embedtrust.model_selection._fit_record import FitRecord, fit_record
from embedtrust.propagation import PriorWeightedLabelPropagation

# Values tried in each range, by the number of ranges; every combination is tried.
_GRID_SIZES = {1: 9, 2: 5, 3: 3, 4: 3, 5: 2, 6: 2, 7: 2, 8: 2}


@dataclass(frozen=True)
class SensitivityResult:
    """The outcome of :func:`prior_sensitivity`.

    Attributes
    ----------
    shares : DataFrame
        Each class's share of most probable assignments: the fitted ``share``, and its ``low``
        and ``high`` over the priors tried. Then its estimated share, which is the one to quote
        and may move far more: ``estimated_share`` (the ``share`` of ``summary()``),
        ``estimated_low`` and ``estimated_high``.
    rows : DataFrame
        The rows whose class changes, indexed by position: the fitted class (``predicted``), the
        ``alternative`` that most often replaces it, and the range of the fitted class's
        probability (``p_low``, ``p_high``).
    scenarios : DataFrame
        One line for each set of priors tried: ``prior_<class>``, ``share_<class>`` (of most
        probable assignments) and ``estimated_<class>``.
    """

    shares: pd.DataFrame
    rows: pd.DataFrame
    scenarios: pd.DataFrame
    fit_record: FitRecord | None = field(default=None, repr=False)


@stage("varying the priors")
def prior_sensitivity(
    fitted: PriorWeightedLabelPropagation | Pipeline, ranges: Mapping[Any, tuple[float, float]]
) -> SensitivityResult:
    """Vary some priors over their ranges, and report what changes, without solving again.

    The other classes divide the remainder in their fitted proportions. If the varied priors
    leave no remainder for them, that combination is skipped. Rows that no label reaches have no
    class, and are left out.

    Parameters
    ----------
    fitted : PriorWeightedLabelPropagation, or a Pipeline that holds one
        It is not changed.
    ranges : mapping
        ``{class: (low, high)}`` for up to eight classes, as fractions of all rows:
        ``{"LM": (0.05, 0.5)}``.

    Returns
    -------
    SensitivityResult
    """
    model = find_step(fitted, PriorWeightedLabelPropagation, "fitted").estimator
    classes, reached = model.classes_, np.flatnonzero(model.reached_)
    scenarios = _scenarios(classes.tolist(), model.priors_, ranges)

    original = model.label_distributions_[reached].argmax(axis=1)
    votes = np.zeros((len(reached), len(classes)), dtype=int)
    p_low, p_high, shares, estimates = np.ones(len(reached)), np.zeros(len(reached)), [], []
    for priors in scenarios:
        varied = model.with_priors(priors)
        probabilities = varied.label_distributions_
        winners, kept = probabilities.argmax(axis=1)[reached], probabilities[reached, original]
        votes[np.arange(len(reached)), winners] += winners != original
        p_low, p_high = np.minimum(p_low, kept), np.maximum(p_high, kept)
        shares.append(np.bincount(winners, minlength=len(classes)) / len(probabilities))
        estimates.append(_estimated_shares(varied))

    rows = pd.DataFrame(
        {
            "predicted": classes[original],
            "alternative": classes[votes.argmax(axis=1)],
            "p_low": p_low,
            "p_high": p_high,
        },
        index=pd.Index(reached, name="row"),
    )
    by_class = {
        "share": np.bincount(original, minlength=len(classes)) / len(model.reached_),
        "low": np.min(shares, axis=0),
        "high": np.max(shares, axis=0),
        "estimated_share": _estimated_shares(model),
        "estimated_low": np.min(estimates, axis=0),
        "estimated_high": np.max(estimates, axis=0),
    }
    names = [f"{kind}_{name}" for kind in ("prior", "share", "estimated") for name in classes]
    return SensitivityResult(
        shares=pd.DataFrame(by_class, index=pd.Index(classes, name="class")),
        rows=rows[votes.any(axis=1)],
        scenarios=pd.DataFrame(np.hstack([scenarios, shares, estimates]), columns=names),
        fit_record=fit_record(model),
    )


def _estimated_shares(model: PriorWeightedLabelPropagation) -> NDArray[np.float64]:
    return model.summary()["share"].to_numpy()[: len(model.classes_)]


def _scenarios(
    classes: list[Any], priors: NDArray[np.float64], ranges: Mapping[Any, tuple[float, float]]
) -> list[NDArray[np.float64]]:
    """Return the sets of priors to try."""
    if len(ranges) not in _GRID_SIZES:
        raise ValueError(f"Expected ranges for 1 to {max(_GRID_SIZES)} classes, got {len(ranges)}.")
    grids = []
    for name, bounds in ranges.items():
        if name not in classes:
            raise ValueError(f"There is a range for {name!r}, but the classes are {classes}.")
        if np.shape(bounds) != (2,) or not 0 < bounds[0] <= bounds[1] < 1:
            raise ValueError(
                f"The range of {name!r} must be two fractions with 0 < low <= high < 1, such as "
                f"(0.05, 0.5) for 5% to 50%; got {bounds!r}."
            )
        grid = np.linspace(*bounds, _GRID_SIZES[len(ranges)])
        # The fitted prior takes the nearest inner point's place, so that its result is covered.
        own = priors[classes.index(name)]
        if len(grid) > 2 and bounds[0] < own < bounds[1]:
            grid[1 + np.abs(grid[1:-1] - own).argmin()] = own
        grids.append(grid)

    varied = [classes.index(name) for name in ranges]
    others = np.delete(priors, varied).sum()
    scenarios = []
    for values in product(*grids):
        if others and sum(values) >= 1:
            continue
        scenario = priors * (1 - sum(values)) / (others or 1)
        scenario[varied] = values
        scenarios.append(scenario / scenario.sum())
    if not scenarios:
        raise ValueError(f"The ranges {dict(ranges)} leave no share for the other classes.")
    return scenarios
