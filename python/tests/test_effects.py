"""Absorbed effects and instruments, against statsmodels on dummies and in two stages."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import olsgpu
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

FORMULA = "y ~ x + w | worker + firm"
MARKET = "y ~ w | x ~ z1 + z2"


@pytest.fixture
def panel():
    random = np.random.default_rng(5)
    frame = pd.DataFrame(random.normal(size=(600, 5)), columns=["x", "z1", "z2", "shock", "w"], index=range(7, 607))
    frame = frame.assign(
        worker=np.arange(600) // 6, firm=random.choice(list("abcdefghij"), 600), year=np.arange(600) % 6
    )
    frame = frame.assign(x=frame.x + frame.z1 + frame.z2 + frame.shock, size=1 + frame.w**2)
    return frame.assign(y=2 * frame.x + np.sin(frame.worker) + (frame.firm > "d") + frame.shock)


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_effects_agree_with_dummies(panel, device):
    panel.loc[7, "worker"], panel.loc[9, "x"] = 1000, np.nan
    used = panel.drop([7, 9])
    want = smf.wls("y ~ x + w + C(worker) + firm", used, weights=used["size"]).fit(cov_type="HC1")
    for data in (panel, olsgpu.Data(panel)):
        got = olsgpu.fit(FORMULA, data, weights="size", cov="hc1", device=device)
        assert (got.names, got.nobs, got.n_singletons, got.df_resid) == (["x", "w"], 598, 1, want.df_resid)
        assert got.absorbed == {"worker": 100, "firm": 10}
        assert_allclose([got.params, got.bse], [want.params[-2:], want.bse[-2:]], rtol=1e-9)
        assert_allclose([got.rsquared, got.rsquared_adj], [want.rsquared, want.rsquared_adj], rtol=1e-9)
        assert got.resid.index.equals(used.index)
        assert_allclose([got.resid, got.fittedvalues], [want.resid, want.fittedvalues], atol=1e-9)
        assert_allclose(got.effects["firm"]["j"] - got.effects["firm"]["a"], want.params["firm[T.j]"], rtol=1e-9)


def test_every_frame_and_every_call_gives_one_fit(panel, tmp_path):
    want = olsgpu.fit(FORMULA, panel, cluster="firm")
    panel.to_csv(tmp_path / "panel.csv")
    pieces = pl.concat([pl.from_pandas(panel[:77]), pl.from_pandas(panel[77:])], rechunk=False)
    odd = [
        panel.assign(worker=panel.worker - 50),
        panel.assign(worker=panel.worker / 4),
        panel.astype({"worker": "int8"}),
    ]
    fits = [olsgpu.fit(FORMULA, data, cluster="firm") for data in (pieces, tmp_path / "panel.csv", *odd)]
    fits.append(olsgpu.fit_responses("z1 + y ~ x + w | worker + firm", panel, cluster="firm")[1])
    twice = pd.concat([panel.assign(half=0, y=panel.z1), panel.assign(half=1)])
    fits.append(olsgpu.fit_groups(FORMULA, twice, "half", cluster="firm")[1])
    fits.append(olsgpu.fit("y ~ . | worker + firm", panel[["y", "x", "worker", "w", "firm"]], cluster="firm"))
    for got in fits:
        assert_allclose([got.params, got.bse], [want.params, want.bse], rtol=1e-12)


def test_a_data_keeps_its_labels_from_one_formula_to_the_next(panel):
    data = olsgpu.Data(panel)
    olsgpu.fit("y ~ x", data, cluster="firm")
    for formula in ["y ~ x | firm", "y ~ 1 | firm^year", "y ~ w | firm^year + firm"]:
        got, want = (olsgpu.fit(formula, each).effects for each in (data, panel))
        assert all(got[name].equals(want[name]) for name in want)
    assert got["firm^year"].index[7] == ("b", 1)


def test_a_float32_column_inside_the_effects_is_left_out(panel, tmp_path):
    panel = panel.assign(age=(panel.year / 3 + np.sqrt(panel.worker)).astype("float32"))
    panel.to_stata(tmp_path / "panel.dta")
    panel.to_parquet(tmp_path / "panel.parquet")
    for data in (panel, *tmp_path.iterdir()):
        with pytest.warns(olsgpu.FitWarning, match="effects explain them: age"):
            assert olsgpu.fit("y ~ x + age | worker + year", data).aliased == ["age"]


def test_a_saved_model_with_slopes_predicts(panel, tmp_path):
    got = olsgpu.fit("y ~ x + offset(w) | firm[z1, z2^2] + year", panel)
    want = smf.ols("I(y - w) ~ x + firm * (z1 + I(z2**2)) + C(year)", panel).fit()
    assert_allclose(
        [got.params.x, got.bse.x, got.effects["firm[z1]"]["a"]], [want.params.x, want.bse.x, want.params.z1]
    )
    got.save(tmp_path / "model.json")
    new = panel.head(4).assign(firm=["a", "new", "c", "d"], x=5.0)
    for model in (got, olsgpu.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(got))):
        with pytest.warns(olsgpu.FitWarning, match="1 of the rows have a level"):
            found = model.predict(new)
        assert np.isnan(found[8])
        assert_allclose(found.drop(8), want.predict(new.drop(8)) + new.w.drop(8))
        with pytest.raises(ValueError, match="only the mean"):
            model.predict(new, interval="confidence")


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_instruments_agree_with_two_stages(panel, device, tmp_path):
    first = smf.ols("x ~ w + z1 + z2", panel).fit()
    second = smf.ols("y ~ x + w", panel.assign(x=first.fittedvalues)).fit()
    residuals = second.resid - second.params.x * first.resid
    got = olsgpu.fit(MARKET, panel, device=device)
    assert_allclose([got.params, got.bse], [second.params, second.bse * np.sqrt(residuals @ residuals / second.ssr)])
    assert_allclose(got.resid, residuals)
    assert_allclose(got.first_stage["x"].f_statistic, first.f_test("z1 = 0, z2 = 0").fvalue)
    control = smf.ols("y ~ x + w + v", panel.assign(v=first.resid)).fit()
    assert_allclose(got.wu_hausman, [control.tvalues.v**2, control.pvalues.v])
    assert_allclose(got.sargan.statistic, 600 * smf.ols("e ~ w + z1 + z2", panel.assign(e=residuals)).fit().rsquared)
    got.save(tmp_path / "model.json")
    assert_allclose(olsgpu.load(tmp_path / "model.json").predict(panel[["x", "w"]]), panel.y - residuals)


def test_instruments_on_dask(panel):
    want = olsgpu.fit(MARKET, panel, cluster="worker")
    frame = dd.from_pandas(panel[["z2", "w", "x", "z1", "y", "worker"]], npartitions=5)
    x, y, worker = (da.from_array(panel[names].to_numpy(), 77) for names in (["z2", "w", "x", "z1"], "y", "worker"))
    for got in [
        olsgpu.dask.fit(frame, "y", cluster="worker", endogenous="x", instruments=["z1", "z2"]),
        olsgpu.dask.fit(x, y, cluster=worker, endogenous=2, instruments=[3, 0]),
    ]:
        assert_allclose([got.params, got.bse], [want.params, want.bse], rtol=1e-10)
        assert_allclose(*(list(fit.first_stage.values()) for fit in (got, want)), rtol=1e-10)
    with pytest.raises(olsgpu.DataError, match="'z3' must be a column"):
        olsgpu.dask.fit(frame, "y", endogenous="x", instruments="z3")
