"""Fits against statsmodels, and every kind of input."""

import pickle
import re
import tracemalloc
from pathlib import Path

import numpy as np
import olsgpu
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import statsmodels.api as sm
from numpy.testing import assert_allclose


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize("cov", ["nonrobust", "HC0", "HC1", "HC2", "HC3", "HAC", "cluster", "two-way"])
def test_agrees_with_statsmodels(table, X, y, cov, device):
    codes = np.column_stack([pd.factorize(table.firm)[0], table.year])
    ours, theirs = {
        "HAC": ({"cov": "hac", "lags": 3}, {"maxlags": 3}),
        "cluster": ({"cluster": table.firm}, {"groups": codes[:, 0]}),
        "two-way": ({"cluster": table[["firm", "year"]]}, {"groups": codes}),
    }.get(cov, ({"cov": cov}, None))
    got = olsgpu.fit(X, y, weights=table.w, device=device, **ours)
    want = sm.WLS(y, sm.add_constant(X), table.w).fit(
        cov_type=cov.replace("two-way", "cluster"), cov_kwds=theirs, use_t=True
    )
    for name in [
        "params",
        "bse",
        "tvalues",
        "pvalues",
        "rsquared",
        "rsquared_adj",
        "llf",
        "nobs",
        "df_resid",
    ]:
        assert_allclose(getattr(got, name), getattr(want, name), rtol=1e-9, err_msg=name)
    # The two-way covariance is not positive definite here, and statsmodels gives a negative F.
    assert_allclose(got.fvalue, want.fvalue if want.fvalue > 0 else np.nan, rtol=1e-9)
    assert_allclose(got.conf_int(0.1), want.conf_int(0.1), rtol=1e-9)
    assert_allclose(got.cov_params(), want.cov_params(), rtol=1e-8)
    assert list(got.params.index) == ["Intercept", "dose", "age", "mass"]
    assert (got.device == "CPU") == (device == "cpu")


def test_predicts_by_name_with_intervals_after_pickling(X, y):
    result = pickle.loads(pickle.dumps(olsgpu.fit(X, y)))
    want = sm.OLS(y, sm.add_constant(X)).fit().get_prediction().summary_frame(0.2)
    shuffled = X[["mass", "dose", "age"]].assign(other="text")
    assert_allclose(result.predict(shuffled), want["mean"])
    assert result.predict(shuffled).index.equals(X.index)
    assert_allclose(
        result.predict(X, interval="confidence", alpha=0.2), want[["mean", "mean_ci_lower", "mean_ci_upper"]]
    )
    assert_allclose(result.predict(X.to_numpy(), interval="prediction", alpha=0.2)[:, 1], want["obs_ci_lower"])
    with pytest.raises(olsgpu.DataError, match="lacks the columns age"):
        result.predict(X.drop(columns="age"))
    assert "90%" in result.summary(0.2) and f"{result.conf_int(0.2).loc['dose', 0]:.5g}" in repr(result.summary(0.2))


FORMS = {
    "by rows": np.ascontiguousarray,
    "by columns": np.asfortranarray,
    "gaps": lambda a: np.repeat(np.repeat(a, 2, 0), 2, 1)[::2, ::2],
    "backwards": lambda a: a[::-1].copy()[::-1],
    "big-endian": lambda a: a.astype(">f8"),
    "integers": lambda a: a.astype(np.int16),
    "f32": lambda a: a.astype(np.float32),
    "lists": lambda a: a.tolist(),
    "nullable": lambda a: pd.DataFrame(a).convert_dtypes(),
    "polars": lambda a: pl.DataFrame(a).cast({"column_0": pl.Int32}),
    "csr": scipy.sparse.csr_array,
    "csc": scipy.sparse.csc_matrix,
    "coo": lambda a: scipy.sparse.coo_array(a.astype(int)),
}


@pytest.mark.parametrize("form", FORMS)
def test_reads_every_form(X, y, form):
    x = X.to_numpy().round()
    want = np.linalg.lstsq(sm.add_constant(x), y)[0]
    assert_allclose(olsgpu.fit(FORMS[form](x), pl.Series(y.to_numpy())).params, want, rtol=1e-10)


@pytest.mark.parametrize("form", ["by rows", "by columns", "gaps", "f32"])
def test_arrays_are_not_copied(form):
    x = FORMS[form](np.random.default_rng(0).normal(size=(100_000, 8)))
    y = x[:, 0] + np.sin(x[:, 1])
    tracemalloc.start()
    olsgpu.fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < y.nbytes / 2


def test_a_collinear_column_is_a_warning_at_the_callers_line(X, y):
    with pytest.warns(olsgpu.FitWarning, match="twice") as caught:
        result = olsgpu.fit(pl.DataFrame({"dose": X.dose.to_numpy(), "twice": 2 * X.dose.to_numpy()}), y.to_numpy())
    assert caught[0].filename == __file__
    assert result.aliased == ["twice"] and result.params[2] == 0 and np.isnan(result.bse[2])
    assert "collinear: twice" in result.summary()


def test_missing_values_are_errors_unless_dropped(table, X, y):
    holed, firm = X.copy(), table.firm.copy()
    holed.iloc[7, 1], firm.iloc[9] = np.nan, None
    with pytest.raises(olsgpu.DataError, match="age is NaN or infinite in row 7"):
        olsgpu.fit(holed, y)
    with pytest.raises(olsgpu.DataError, match="missing in row 9"):
        olsgpu.fit(X, y, cluster=firm)
    with pytest.raises(olsgpu.DataError, match="row 7"):
        olsgpu.fit(np.ma.masked_array(X.to_numpy(), holed.isna()), y)
    kept = table.drop(index=[14, 18])
    want = olsgpu.fit(kept[X.columns], kept.y, cluster=kept.firm)
    for x in [holed, scipy.sparse.csr_array(holed)]:
        got = olsgpu.fit(x, y, cluster=firm, missing="drop")
        assert_allclose(got.bse, want.bse)
        assert "2 more dropped" in got.summary()


def test_bad_input_names_its_cause(table, X, y):
    cases = [
        (TypeError, "'firm'", lambda: olsgpu.fit(table, y)),
        (TypeError, "complex", lambda: olsgpu.fit(X.to_numpy() * 1j, y)),
        (olsgpu.DataError, "different indexes", lambda: olsgpu.fit(X, y[::-1])),
        (olsgpu.DataError, "399 rows", lambda: olsgpu.fit(X, y[1:])),
        (olsgpu.DataError, "X comes first", lambda: olsgpu.fit(y, X)),
        (olsgpu.DataError, "empty", lambda: olsgpu.fit(X[:0], y[:0])),
        (olsgpu.DataError, "negative", lambda: olsgpu.fit(X, y, weights=-table.w)),
        (olsgpu.DataError, "ridge", lambda: olsgpu.fit(X, y, ridge=-1)),
        (ValueError, "hc3", lambda: olsgpu.fit(X, y, cov="hc9")),
        (ValueError, "cluster", lambda: olsgpu.fit(X, y, cov="hc1", cluster=table.firm)),
        (ValueError, "device", lambda: olsgpu.fit(X, y, device="cuda")),
        (olsgpu.DeviceError, "no adapter 99", lambda: olsgpu.fit(X, y, device=99)),
    ]
    for kind, cause, call in cases:
        with pytest.raises(kind, match=cause):
            call()


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), names)  # noqa: S102
    assert names["result"].nobs == 1000


def test_the_readmes_example_runs(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    names = {}
    exec(re.search(r"```python\n(.*?)```", Path("README.md").read_text(encoding="utf-8"), re.DOTALL)[1], names)  # noqa: S102
    assert names["fit"].absorbed == {"worker": 120, "firm": 20, "year": 6}
