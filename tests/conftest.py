import subprocess
import sys
import textwrap

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from sklearn.datasets import make_blobs

# scikit-learn 1.6 cannot import its checks without this. SciPy, imported above, has read it unset.
with pytest.MonkeyPatch.context() as patch:
    patch.setenv("SCIPY_ARRAY_API", "1")
    import sklearn.utils.estimator_checks  # noqa: F401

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


@pytest.fixture
def blobs():
    """Simulated clusters: 200 rows by 6 features."""
    return make_blobs(200, 6, centers=4, random_state=0)[0]


@pytest.fixture
def run_python():
    """Run code in a new process, with warnings as errors, and return what it prints."""

    def run(code, **options):
        command = [sys.executable, "-W", "error", "-c", textwrap.dedent(code)]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
