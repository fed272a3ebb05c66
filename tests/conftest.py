import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(params=["normal", "ties", "tenths", "offset", "outlier", "tiny", "copies"])
def awkward_features(request):
    """Tables on which rounding or ties can change the order of neighbours."""
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(600, 9))
    integers = rng.integers(0, 4, size=normal.shape).astype(float)
    outlier = normal.copy()
    outlier[17, 3] = 1e12
    return {
        "normal": normal,
        "ties": integers,
        "tenths": integers / 10,
        "offset": normal + 1e7,
        "outlier": outlier,
        "tiny": integers * 1e-20,
        "copies": normal[rng.integers(0, 40, size=600)],
    }[request.param]
