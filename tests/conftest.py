import gc
import os

import pytest
from hypothesis import HealthCheck, settings

os.environ["MPLBACKEND"] = "agg"
# The test processes already fill the cores, and compilation makes millions of lasting objects.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
gc.set_threshold(200_000)
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def _rosenblatt(job, **arguments):
    from problems import perceptron, tl  # only now, so that NumPy sees the settings above

    return getattr(tl, job)(perceptron(tl.rules.Rosenblatt()), until=50, **arguments)


@pytest.fixture(scope="module")
def theory():
    return _rosenblatt("solve")


@pytest.fixture(scope="module")
def runs():
    return _rosenblatt("simulate", size=2000, runs=40, rng=0)
