"""What programs and pickles from a release rely on. Each release wrote its own fixtures, which must never be rewritten."""

import inspect
import json
import pickle
from functools import reduce
from pathlib import Path

import numpy as np
import olsgpu
import pandas as pd
import pytest
import statsmodels.api as sm

FIXTURES = Path(__file__).parent / "fixtures"
ROW = np.arange(40)
X = pd.DataFrame({"dose": ROW * 7 % 11, "treated": ROW % 3 == 0}, dtype=float)
Y = pd.Series(ROW * ROW % 17, name="gain", dtype=float)

RESULT = """names params bse tvalues pvalues aliased nobs df_model df_resid rsquared rsquared_adj fvalue f_pvalue sigma
    llf aic bic digits precision device warnings"""


def stored(name):
    return pickle.loads((FIXTURES / f"{name}-0.1.0.pickle").read_bytes())


def textbook(cov):
    return sm.OLS(Y, sm.add_constant(X)).fit(cov_type=cov, use_t=True)


def lacks(thing, names):
    return [name for name in names.split() if not hasattr(thing, name)]


@pytest.mark.parametrize(("name", "cov"), [("frame", "HC1"), ("arrays", "nonrobust")])
def test_a_pickled_result_opens_whole(name, cov):
    result, want = stored("results")[name], textbook(cov)
    assert lacks(result, RESULT) == []
    assert isinstance(result.params, pd.Series) == (name == "frame")
    for got, wanted in [
        (result.params, want.params),
        (result.bse, want.bse),
        (result.conf_int(0.1), want.conf_int(0.1)),
        (result.cov_params(), want.cov_params()),
        (result.predict(X), want.fittedvalues),
    ]:
        np.testing.assert_allclose(got, wanted, rtol=1e-9)
    assert "Observations: 40" in result.summary()
    assert np.isnan(result.std_error_digits)


def test_pickled_moments_open_and_grow():
    moments = stored("moments")
    result, want = moments["frame"].push(X[25:], Y[25:]).fit(), textbook("nonrobust")
    assert list(result.params.index) == ["Intercept", "dose", "treated"]
    np.testing.assert_allclose([result.params, result.bse], [want.params, want.bse], rtol=1e-12)
    assert result.std_error_digits > 12
    np.testing.assert_allclose(moments["empty"].push(X, Y).fit().params, sm.OLS(Y, X).fit().params, rtol=1e-12)


def test_every_call_takes_the_arguments_that_it_did():
    for name, released in json.loads((FIXTURES / "signatures-0.1.0.json").read_text()).items():
        thing = reduce(getattr, name.split("."), olsgpu)
        if released is None:
            continue
        now = inspect.signature(thing).parameters
        for position, (argument, kind, default) in enumerate(released):
            assert now[argument].kind.name == kind, (name, argument)
            assert kind == "KEYWORD_ONLY" or list(now)[position] == argument, (name, argument)
            assert default is None or repr(now[argument].default) == default, (name, argument)
        known = {argument for argument, *_ in released}
        assert all(new.default is not new.empty for new in now.values() if new.name not in known), name


def test_results_keep_their_attributes():
    assert lacks(olsgpu.fit(X, Y), RESULT) == []
    assert lacks(olsgpu.fit_groups(X, Y, ROW % 2), "labels names errors warnings params bse rank sigma digits") == []
    assert lacks(olsgpu.gram(X).invert(), "digits") == []
    fitted = "coef_ intercept_ rank_ results_ feature_names_in_ n_features_in_"
    assert lacks(olsgpu.LinearRegression().fit(X, Y), fitted) == []
