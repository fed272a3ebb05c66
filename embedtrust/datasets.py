"""Simulated gamma-ray bursts, and the known progenitors and priors of the propagation paper."""

import numpy as np
import pandas as pd
from sklearn.utils import Bunch, check_scalar

__all__ = ["GRB_PRIORS", "load_known_progenitors", "make_grb_like"]

#: The paper's expected shares of massive stars (MS), neutron-star mergers (NSM), magnetar giant
#: flares (MGF) and long mergers (LM).
GRB_PRIORS = {"MS": 0.60, "NSM": 0.19, "MGF": 0.01, "LM": 0.20}

# A trigger name is the burst's date, then the fraction of that day in thousandths.
_KNOWN_BURSTS = {
    "MS": {
        "130215A": "063",
        "130427A": "324",
        "130702A": "004",
        "140606B": "133",
        "171010A": "792",
        "180728A": "728",
        "190114C": "873",
        "190829A": "830",
        "200826A": "187",
        "211023A": "546",
        "221009A": "553",
        "230812B": "790",
    },
    "NSM": {"150101B": "641", "160821B": "937", "170817A": "529"},
    "MGF": {"180128A": "215", "200415A": "367", "231115A": "650"},
    "LM": {"211211A": "549", "230307A": "656"},
}

# Invented class means and spreads of duration, hardness, brightness, variability and soft tail.
_TRAITS = {
    "MS": ([1.5, -0.3, 0.3, -0.3, -0.4], [0.45, 0.40, 0.60, 0.35, 0.30]),
    "NSM": ([-0.9, 0.8, -0.6, 0.5, -0.3], [0.40, 0.35, 0.45, 0.30, 0.30]),
    "MGF": ([-2.2, 1.8, 0.6, 1.4, -0.6], [0.20, 0.20, 0.25, 0.20, 0.20]),
    "LM": ([1.0, 0.4, 0.5, 0.9, 1.2], [0.35, 0.35, 0.50, 0.30, 0.35]),
    "UL": ([3.6, -1.2, -0.3, -1.2, 0.4], [0.30, 0.25, 0.35, 0.25, 0.25]),
}
_N_FEATURES = 30
_MIN_CLASS_SIZE = 12


def load_known_progenitors() -> pd.DataFrame:
    """Return the 20 Fermi-GBM bursts whose progenitor is known.

    The labels are those of "Label Propagation for Identifying Gamma-Ray Burst Progenitors from
    Prompt Emission". The pairing of burst names with trigger names is GRBweb's.

    Returns
    -------
    DataFrame
        Columns ``name`` (the GBM trigger, as ``GRB170817529``), ``grb`` (as ``GRB 170817A``) and
        ``progenitor`` (a key of ``GRB_PRIORS``).
    """
    rows = [
        (f"GRB{burst[:-1]}{time}", f"GRB {burst}", progenitor)
        for progenitor, bursts in _KNOWN_BURSTS.items()
        for burst, time in bursts.items()
    ]
    return pd.DataFrame(rows, columns=["name", "grb", "progenitor"])


def make_grb_like(
    n_samples: int = 2512, *, ultra_long: bool = False, random_state: int | None = 0
) -> Bunch:
    """Simulate a catalogue of gamma-ray bursts, a few of them with a known progenitor.

    The data is simulated and says nothing about real bursts. Each burst has five traits drawn
    from its class, which a fixed smooth map turns into 30 noisy features. Classes occur in the
    shares of ``GRB_PRIORS``, with at least 12 bursts each, and have as many labels as in
    :func:`load_known_progenitors`.

    Parameters
    ----------
    n_samples : int, default=2512
        Number of bursts, at least 60.
    ultra_long : bool, default=False
        Add a fifth class, ``"UL"``: about 3% of the bursts, three of them labelled.
    random_state : int or None, default=0
        Seed. Another seed gives other bursts from the same population.

    Returns
    -------
    Bunch
        ``data`` (DataFrame of features), and the Series ``target`` (the class, missing where it
        is not known), ``truth`` (the class of every burst) and ``ids``.
    """
    check_scalar(n_samples, "n_samples", (int, np.integer), min_val=len(_TRAITS) * _MIN_CLASS_SIZE)
    rng = np.random.default_rng(random_state)
    shares = GRB_PRIORS | ({"UL": 0.03} if ultra_long else {})
    n_labels = {name: len(bursts) for name, bursts in _KNOWN_BURSTS.items()} | {"UL": 3}

    spare = (n_samples - _MIN_CLASS_SIZE * len(shares)) / sum(shares.values())
    sizes = _MIN_CLASS_SIZE + np.array([int(spare * share) for share in shares.values()])
    sizes[0] += n_samples - sizes.sum()
    truth = rng.permutation(np.repeat(list(shares), sizes))

    traits = np.empty((n_samples, 5))
    known = np.zeros(n_samples, dtype=bool)
    for name in shares:
        members = np.flatnonzero(truth == name)
        traits[members] = rng.normal(*_TRAITS[name], size=(len(members), 5))
        known[members[: n_labels[name]]] = True

    # The map has its own seed, so that catalogues from different seeds share one feature space.
    mixing = np.random.default_rng(2512).normal(scale=0.45, size=(5, _N_FEATURES))
    features = np.arcsinh(traits @ mixing) + rng.normal(scale=0.08, size=(n_samples, _N_FEATURES))
    classes = pd.Series(truth, name="progenitor")
    return Bunch(
        data=pd.DataFrame(features, columns=[f"z{j + 1}" for j in range(_N_FEATURES)]),
        target=classes.where(known),
        truth=classes,
        ids=pd.Series([f"SIM{i + 1:05d}" for i in range(n_samples)], name="name"),
    )
