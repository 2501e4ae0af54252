"""Groups, several responses, moments, the stages and the products."""

import pickle

import numpy as np
import olsgpu
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

devices = pytest.mark.parametrize("device", ["cpu", "gpu"])


@devices
def test_each_group_agrees_with_statsmodels_and_a_bad_one_is_reported(table, X, y, device):
    by = table.firm.mask(table.index == 6, "alone")
    with pytest.warns(olsgpu.FitWarning, match="1 of 13 groups .* 'alone'"):
        groups = olsgpu.fit_groups(X, y, by, device=device)
    assert groups.labels == list(by.unique()) and list(groups.errors) == ["alone"]
    assert groups.params.loc["alone"].isna().all() and "alone" not in groups
    for label, result in pickle.loads(pickle.dumps(groups)).items():
        want = sm.OLS(y[by == label], sm.add_constant(X[by == label])).fit()
        assert_allclose(
            [groups.params.loc[label], groups.bse.loc[label], result.pvalues], [want.params, want.bse, want.pvalues]
        )
    assert len(groups) == 12


@devices
def test_several_responses(table, X, device):
    results = olsgpu.fit_responses(X, table[["y", "w"]], cov="hc1", device=device)
    for result, name in zip(results, ["y", "w"], strict=True):
        assert_allclose(result.bse, sm.OLS(table[name], sm.add_constant(X)).fit(cov_type="HC1").bse)
        assert result.summary().startswith(name)


def test_moments_give_subsets_and_ridges(X, y):
    sums = olsgpu.Moments().push(X[:100], y[:100])
    sums.merge(pickle.loads(pickle.dumps(olsgpu.Moments().push(X[100:], y[100:]))))
    with pytest.raises(olsgpu.DataError, match="names"):
        sums.push(X[["age", "dose", "mass"]], y)
    assert_allclose(sums.fit(["mass", 0]).bse, sm.OLS(y, sm.add_constant(X[["mass", "dose"]])).fit().bse)
    want = Ridge(50).fit(X, y)
    for got in [sums.fit(ridge=50), olsgpu.fit(X, y, ridge=50)]:
        assert_allclose(got.params, [want.intercept_, *want.coef_])
        assert_allclose(got.predict(X), want.predict(X))
        assert got.bse.isna().all()


@devices
def test_the_stages(X, y, device):
    z = sm.add_constant(X.to_numpy())
    a = olsgpu.gram(X, device=device)
    b = a.invert()
    c = b.project(X)
    assert_allclose(a.to_numpy(), z.T @ z)
    assert_allclose(b.to_numpy(), np.linalg.inv(z.T @ z))
    assert_allclose(c.to_numpy(), np.linalg.pinv(z), atol=1e-14)
    assert_allclose(c.apply(y), np.linalg.lstsq(z, y)[0])
    assert_allclose(b.leverage(X), np.diag(z @ np.linalg.pinv(z)))


@devices
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_products(device, dtype):
    a, b = (scipy.sparse.random_array(shape, density=0.2, dtype=dtype, rng=1) for shape in [(30, 20), (20, 25)])
    want = (a @ b).toarray()
    product = olsgpu.multiply(a, b, device=device)
    assert product.format == "csr" and product.dtype == dtype
    for got in [
        product.toarray(),
        olsgpu.multiply(a.toarray(), b, device=device),
        olsgpu.multiply(a, b.toarray(), device=device),
    ]:
        assert_allclose(got, want, rtol=1e-5)
    assert_allclose(olsgpu.multiply(a, b.toarray()[:, 3], device=device), want[:, 3], rtol=1e-5, strict=True)


@pytest.mark.parametrize("kind", ["Int64", "category", "polars"])
def test_large_labels_stay_apart_beside_a_missing_one_and_a_lost_group_is_reported(X, y, kind):
    labels = [2**60 + row % 3 for row in range(399)] + [None]
    by = pl.Series(labels) if kind == "polars" else pd.Series(labels, X.index, "Int64").astype(kind)
    holed = y.mask((np.arange(400) % 3 == 1) | (np.arange(400) == 0))
    with pytest.warns(olsgpu.FitWarning, match="every row of it was dropped"):
        groups = olsgpu.fit_groups(X, holed, by, missing="drop")
    assert (sorted(groups), list(groups.errors)) == ([2**60, 2**60 + 2], [2**60 + 1])
    assert "1 more dropped" in groups[2**60].summary() and groups.params.shape == (3, 4)


def test_columns_are_never_taken_for_others(X, y):
    with pytest.raises(olsgpu.DataError, match="was made from"):
        olsgpu.gram(X).invert().project(X[["age", "dose", "mass"]])
    assert olsgpu.Moments().push(X.set_axis([2, 0, 1], axis=1), y).fit([2]).names == ["Intercept", "2"]
    assert olsgpu.Moments().push(X.to_numpy(), y).fit(["x3", 0]).names == ["Intercept", "x3", "x1"]
    with pytest.raises(TypeError, match="mask"):
        olsgpu.Moments().push(X, y).fit([False, True, False])
