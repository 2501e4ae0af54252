"""The scikit-learn estimator."""

import olsgpu
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator


@pytest.mark.filterwarnings("ignore::olsgpu.FitWarning")
@pytest.mark.parametrize("ridge", [0.0, 1.0])
def test_passes_every_check(ridge):
    checks = check_estimator(olsgpu.LinearRegression(ridge=ridge), on_fail=None, on_skip=None)
    others = {check["check_name"]: check["exception"] for check in checks if check["status"] != "passed"}
    assert len(checks) > 40 and others == {}


def test_scores_as_scikit_learns_own_in_pipelines(table, X, y):
    for step, x in [(StandardScaler(), X), (OneHotEncoder(drop="first"), table[["firm"]])]:
        got = cross_val_score(make_pipeline(step, olsgpu.LinearRegression()), x, y, n_jobs=2, error_score="raise")
        assert_allclose(got, cross_val_score(make_pipeline(step, linear_model.LinearRegression()), x, y), atol=1e-5)
