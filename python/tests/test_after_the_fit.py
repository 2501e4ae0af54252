"""Joint tests, diagnostics, tables and plots."""

import pickle
from xml.etree import ElementTree

import numpy as np
import olsgpu
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.outliers_influence import variance_inflation_factor
from statsmodels.stats.stattools import durbin_watson

FORMULA = "y ~ dose + age + mass + firm"


@pytest.mark.parametrize("cov", ["classical", "hc3", "cluster"])
def test_joint_tests_are_those_of_statsmodels(table, cov, tmp_path):
    fit = olsgpu.fit(FORMULA, table, weights="w", cov=cov, cluster="year" if cov == "cluster" else None)
    options = {
        "classical": {},
        "hc3": {"cov_type": "HC3"},
        "cluster": {"cov_type": cov, "cov_kwds": {"groups": table.year}},
    }
    want = smf.wls(FORMULA, table, weights=table.w).fit(use_t=True, **options[cov])
    fit.save(tmp_path / "model")
    for text in ["dose = 1, age = mass", "Intercept + 2*firm[T.b] = 3"]:
        theirs = want.f_test(text)
        for model in (fit, olsgpu.load(tmp_path / "model"), pickle.loads(pickle.dumps(fit))):
            assert_allclose(
                model.wald_test(text)[:4], [theirs.fvalue, theirs.pvalue, theirs.df_num, theirs.df_denom], 1e-8
            )
    terms, theirs = fit.wald_test_terms(), want.wald_test_terms(scalar=True).table
    assert list(terms) == ["dose", "age", "mass", "firm"]
    assert_allclose(
        [test[:2] for test in terms.values()], theirs.loc[list(terms), ["statistic", "pvalue"]].astype(float), 1e-8
    )
    assert fit.wald_test("firm*")[:4] == fit.wald_test(["firm"])[:4] == terms["firm"][:4]


def test_a_family_has_chi_squared_tests_and_a_polynomial_is_one_term(table):
    data = table.assign(high=1 * (table.y > 5))
    found = olsgpu.fit("high ~ poly(dose, 2) + i(firm, age, ref='a')", data, family="logit").wald_test_terms()
    assert {term: test.df_num for term, test in found.items()} == {"poly(dose, 2)": 2, "i(firm, age, ref='a')": 11}
    test = olsgpu.fit("high ~ dose + age", data, family="logit").wald_test("dose, age")
    want = smf.logit("high ~ dose + age", data).fit(disp=False, tol=1e-12).wald_test("dose, age", scalar=True)
    assert_allclose([2 * test.statistic, test.pvalue, test.df_denom], [want.statistic, want.pvalue, np.inf], 1e-7)


def test_a_hypothesis_that_cannot_be_tested_says_why(X, y):
    cases = {"does = 0": "names no term", "dose, 2*dose": "follows from the others", "dose * age": "not linear"}
    for text, cause in cases.items():
        with pytest.raises(olsgpu.DataError, match=cause):
            olsgpu.fit(X, y).wald_test(text)
    with pytest.raises(olsgpu.DataError, match="ridge"):
        olsgpu.fit(X, y, ridge=1).wald_test("dose")


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_diagnostics_are_those_of_statsmodels(table, device, weights):
    data = table.assign(age=table.age + table.dose, y=table.y.mask(table.index % 14 == 0))
    used = data.dropna()
    x, w = sm.add_constant(used[["dose", "age", "mass"]]), used.w if weights else np.ones(len(used))
    e = sm.WLS(used.y, x, w).fit().wresid
    arrays = olsgpu.fit(data[x.columns[1:]], data.y, weights=weights and data.w, missing="drop", device=device)
    for fit in (olsgpu.fit("y ~ dose + age + mass", data, weights=weights, device=device), arrays):
        assert_allclose([*fit.breusch_pagan, fit.durbin_watson], [*het_breuschpagan(e, x)[:2], durbin_watson(e)], 1e-9)
        inflation = 1 / (1 - sm.WLS(x.age, x.drop(columns="age"), w).fit().rsquared)
        assert_allclose(fit.vif[["Intercept", "age"]], [np.nan, inflation], 1e-9)
    assert weights or variance_inflation_factor(x.to_numpy(), 2) == pytest.approx(inflation)


def test_diagnostics_leave_out_what_does_not_apply(table):
    within = olsgpu.fit("y ~ dose + age | firm", table)
    assert_allclose(within.durbin_watson, durbin_watson(smf.ols("y ~ dose + age + firm", table).fit().resid))
    counts = olsgpu.fit("year ~ dose + age", table, family="poisson")
    assert counts.breusch_pagan is None and np.isnan(counts.durbin_watson) and counts.vif["age"] >= 1
    instrumented = olsgpu.fit("y ~ age | dose ~ I(dose + w)", table)
    assert instrumented.breusch_pagan is None and instrumented.vif.isna().all() and instrumented.durbin_watson > 1


def test_a_table_is_a_string_that_a_notebook_shows_as_html(table, X, y):
    fits = {"a & b": olsgpu.fit(X, y), "within": olsgpu.fit("y ~ dose | firm", table, cluster="year")}
    latex = olsgpu.table(fits, format="latex", keep=["dose", "m*"])
    assert r"a \& b" in latex and f"${fits['within'].params['dose']:.4g}" in latex and "age" not in latex
    rows = [[cell.text for cell in row] for row in ElementTree.fromstring(latex._repr_html_()).iter("tr")]
    assert ["firm effects", "no", "yes"] in rows and ["Standard errors", "classical", "by year"] in rows
    assert olsgpu.table(fits["within"]) == olsgpu.table([fits["within"]], "text")
    with pytest.raises(ValueError, match="one of text, markdown"):
        olsgpu.table(fits, format="word")
    with pytest.raises(TypeError, match="a result of fit"):
        olsgpu.table([table])


def test_a_plot_is_svg(table, tmp_path):
    plot = olsgpu.plot(olsgpu.fit("y ~ i(firm, dose, ref='c') + age", table), alpha=0.1)
    plot.save(tmp_path / "plot.svg")
    texts = [node.text.strip() for node in ElementTree.parse(tmp_path / "plot.svg").iter() if node.tag.endswith("text")]
    assert {"firm:dose", *"abcdefghijkl", "age"} <= set(texts) and "Intercept" not in texts
    assert plot._repr_svg_() == (tmp_path / "plot.svg").read_text()
