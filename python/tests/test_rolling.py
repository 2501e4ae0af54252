"""Rolling and expanding fits, against statsmodels."""

import gc
import pickle

import olsgpu
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.regression.rolling import RollingOLS, RollingWLS


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_a_rolling_fit_is_that_of_statsmodels(X, y, table, device):
    fit, want = (
        olsgpu.fit_rolling(X, y, 60, weights=table.w, device=device),
        RollingWLS(y, sm.add_constant(X), 60, weights=table.w).fit(),
    )
    for name in ("params", "bse", "tvalues", "rsquared"):
        assert_allclose(getattr(fit, name), getattr(want, name), 1e-8, err_msg=name)
    assert fit.params.index.equals(X.index) and list(fit.bse.columns) == ["Intercept", *X.columns]
    assert (fit.device == "CPU") == (device == "cpu") and fit.digits.min() >= 10


def test_an_expanding_fit_starts_at_its_window(X, y):
    want = RollingOLS(y, sm.add_constant(X), len(y), min_nobs=10, expanding=True).fit()
    assert_allclose(olsgpu.fit_rolling(X, y, 10, expanding=True).bse, want.bse, 1e-8)
    with pytest.warns(olsgpu.FitWarning, match="in 1 of the 397 windows"):
        assert olsgpu.fit_rolling(X, y, expanding=True).params.notna().all(axis=1).sum() == 397


def test_groups_and_dropped_rows_are_the_same_from_arrays_and_a_formula(table):
    data = table.assign(y=table.y.mask(table.index % 22 == 0))
    arrays = olsgpu.fit_rolling(data[["dose"]].to_numpy(), data.y.to_numpy(), 8, data.firm.to_numpy(), missing="drop")
    formula = olsgpu.fit_rolling("y ~ dose", data, window=8, groups="firm")
    assert_allclose(arrays.params, formula.params, 1e-12)
    own = data[data.firm == "c"].dropna()
    assert_allclose(formula.bse.loc[own.index], RollingOLS(own.y, sm.add_constant(own.dose), 8).fit().bse, 1e-8)
    assert formula.params[data.y.isna()].isna().all(axis=None)
    with pytest.raises(olsgpu.DataError, match="y is NaN or infinite in row 0"):
        olsgpu.fit_rolling(data[["dose"]], data.y, 8)


def test_arrays_outlive_their_result_and_pickle(X, y):
    fit = olsgpu.fit_rolling(X.to_numpy(), y.to_numpy(), window=20)
    slopes, copy = fit.params[:, 1], pickle.loads(pickle.dumps(fit))
    del fit
    gc.collect()
    assert_allclose(slopes, copy.params[:, 1], 0)


@pytest.mark.parametrize("window", [None, 2.5, True, 0, 3])
def test_a_window_is_enough_whole_rows(X, y, window):
    with pytest.raises((TypeError, ValueError), match="window|3 rows cannot determine 4"):
        olsgpu.fit_rolling(X, y, window)
