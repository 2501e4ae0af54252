"""Poisson, logit and probit models, against statsmodels."""

import pickle

import numpy as np
import olsgpu
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

THEIRS = {
    "poisson": sm.families.Poisson(),
    "logit": sm.families.Binomial(),
    "probit": sm.families.Binomial(sm.families.links.Probit()),
}


@pytest.fixture
def visits(table):
    count = np.random.default_rng(2).poisson(table.w * np.exp(0.3 * table.dose - 0.2 * table.age))
    return table.assign(poisson=count, logit=count > 1, probit=1.0 * (count > 0), trials=1 + table.year % 3)


@pytest.mark.parametrize("family", THEIRS)
def test_a_formula_agrees_with_statsmodels(visits, family, tmp_path):
    rows, offset = visits.astype({family: float}), np.log(visits.w)
    want = smf.glm(f"{family} ~ dose + age", rows, family=THEIRS[family], offset=offset, freq_weights=rows.trials)
    want = want.fit(tol=1e-14, tol_criterion="params")
    for data in (visits, olsgpu.Data(visits, device="gpu")):
        got = olsgpu.fit(f"{family} ~ dose + age + offset(log(w))", data, family=family, weights="trials")
        assert_allclose([got.params, got.bse, got.pvalues], [want.params, want.bse, want.pvalues], rtol=1e-8)
        assert_allclose([got.deviance, got.llf, got.aic], [want.deviance, want.llf, want.aic], rtol=1e-10)
        assert_allclose(got.conf_int(0.1), want.conf_int(0.1), rtol=1e-8)
        assert_allclose([got.fittedvalues, got.resid], [want.fittedvalues, rows[family] - want.mu], atol=1e-9)
    got.save(tmp_path / "model.json")
    frame = want.get_prediction(rows, offset=offset).summary_frame()
    for model in (pickle.loads(pickle.dumps(got)), olsgpu.load(tmp_path / "model.json")):
        assert (model.family, model.iterations) == (family, got.iterations)
        ends = frame[["mean", "mean_ci_lower", "mean_ci_upper"]]
        assert_allclose(model.predict(visits, interval="confidence"), ends, rtol=1e-8)
        assert_allclose(model.predict(visits, scale="link"), want.family.link(want.mu), atol=1e-8)


def test_arrays_take_an_offset(visits, X):
    got = olsgpu.fit(X, visits.poisson, family="poisson", offset=np.log(visits.w), cluster=visits.firm)
    want = sm.GLM(visits.poisson, sm.add_constant(X), family=THEIRS["poisson"], exposure=visits.w)
    want = want.fit(tol=0, maxiter=60, cov_type="cluster", cov_kwds={"groups": visits.firm.factorize()[0]})
    assert_allclose([got.params, got.bse], [want.params, want.bse], rtol=1e-8)
    assert_allclose([got.fittedvalues, got.predict(X, offset=np.log(visits.w))], [want.mu] * 2, rtol=1e-9)
    with pytest.warns(olsgpu.FitWarning, match="offset"):
        got.predict(X)
    with pytest.raises(ValueError, match="new row"):
        got.predict(X, interval="prediction")


def test_effects_drop_a_level_of_zeros_and_predict_the_mean(visits):
    visits.loc[visits.firm == "a", "poisson"] = 0
    rest, data = visits[visits.firm != "a"], olsgpu.Data(visits)
    want = smf.glm("poisson ~ dose + firm + C(year)", rest, family=THEIRS["poisson"], exposure=rest.w).fit(tol=0)
    olsgpu.fit("poisson ~ dose + offset(log(w)) | firm + year", data)
    got = olsgpu.fit("poisson ~ dose + offset(log(w)) | firm + year", data, family="poisson")
    assert (got.nobs, got.n_separated, got.df_resid) == (len(rest), 400 - len(rest), want.df_resid)
    assert_allclose([got.params.dose, got.bse.dose, got.aic], [want.params.dose, want.bse.dose, want.aic], rtol=1e-8)
    assert_allclose([got.fittedvalues, got.predict(rest)], [want.mu] * 2, rtol=1e-8)


def test_separation_is_never_an_estimate(visits):
    visits = visits.assign(never=1.0 * ((visits.poisson == 0) & (visits.year < 2005)))
    with pytest.warns(olsgpu.FitWarning) as said:
        got = olsgpu.fit("poisson ~ dose + never", visits, family="poisson")
    assert "separated by never" in str(said[0].message)
    assert got.aliased == ["never"]
    assert got.resid.index.equals(visits.index[visits.never == 0])
    with pytest.raises(olsgpu.DataError, match="separated by never"):
        olsgpu.fit("probit ~ dose + never", visits, family="probit")
    with pytest.raises(ValueError, match="one of gaussian, poisson"):
        olsgpu.fit("probit ~ dose", visits, family="binomial")
