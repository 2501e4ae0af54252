import os

import numpy as np
import pandas as pd
import pytest

# Before SciPy is imported, or scikit-learn skips one of its checks.
os.environ["SCIPY_ARRAY_API"] = "1"


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def table():
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.normal(3, 2, (400, 3)), columns=["dose", "age", "mass"], index=np.arange(400) * 2)
    frame["firm"] = random.choice(list("abcdefghijkl"), 400)
    frame["year"] = random.integers(2000, 2030, 400)
    frame["w"] = random.uniform(0.5, 2, 400)
    frame["y"] = 2 + frame.dose - 0.1 * frame.age + random.normal(size=400) * (1 + frame.mass.abs())
    return frame


@pytest.fixture
def X(table):
    return table[["dose", "age", "mass"]]


@pytest.fixture
def y(table):
    return table.y
