"""Formulas, against columns that are made by hand, and what a result does afterwards."""

import json
import os
import pickle
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import olsgpu
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

ROOT = Path(__file__).parents[2]
COMMAND = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug" / "olsgpu"


def command(*arguments):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, encoding="utf-8", check=False)


def orthogonal(x, degree):
    """R's poly, by its definition: the QR of the centred powers, with each leading coefficient positive."""
    q, r = np.linalg.qr(np.vander(x - x.mean(), degree + 1, increasing=True))
    return list((q * np.sign(r.diagonal())).T[1:])


COLUMNS = {
    "I(dose > 2)": lambda t: [t.dose > 2],
    "I(firm == 'a' | dose <= 1 & age > 2)": lambda t: [(t.firm == "a") | ((t.dose <= 1) & (t.age > 2))],
    "I(!(year %in% 2003:2011))": lambda t: [~t.year.between(2003, 2011)],
    "I((dose > 2) * age)": lambda t: [(t.dose > 2) * t.age],
    "ifelse(dose > 3, age, -1)": lambda t: [np.where(t.dose > 3, t.age, -1)],
    "pmax(dose, 2) + I(year %% 4)": lambda t: [np.maximum(t.dose, 2), t.year % 4],
    "dose/age": lambda t: [t.dose, t.dose * t.age],
    "scale(dose) + I(age - mean(age))": lambda t: [(t.dose - t.dose.mean()) / t.dose.std(), t.age - t.age.mean()],
    "poly(dose, 3)": lambda t: orthogonal(t.dose.to_numpy(), 3),
    "poly(dose, 2, raw=TRUE)": lambda t: [t.dose, t.dose**2],
    "i(year %% 3, age, ref=1)": lambda t: [(t.year % 3 == level) * t.age for level in (0, 2)],
    "log(w, 2) + np.log(w + 1)": lambda t: [np.log2(t.w), np.log(t.w + 1)],
}


@pytest.mark.parametrize("right", COLUMNS)
def test_a_term_is_its_columns(table, right):
    want = sm.OLS(table.y, np.column_stack([np.ones(400), *COLUMNS[right](table)]).astype(float)).fit()
    got = olsgpu.fit(f"y ~ {right}", table)
    assert_allclose([got.params, got.bse], [want.params, want.bse], rtol=1e-8)
    assert_allclose(got.predict(table.iloc[:7]), want.fittedvalues.iloc[:7], rtol=1e-9)


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_values_by_row_keep_the_index_and_leave_out_unused_rows(table, device):
    table.loc[[4, 10], "age"] = np.nan
    used = table.dropna().query("year > 2003")
    want = sm.WLS(used.y - used.mass, sm.add_constant(used[["dose", "age"]]), used.w).fit()
    for data in (table, olsgpu.Data(table)):
        got = olsgpu.fit("y ~ dose + age + offset(mass)", data, weights="w", where="year > 2003", device=device)
        assert got.resid.index.equals(used.index)
        assert got.missing == {"age": (table.year[[4, 10]] > 2003).sum()}
        assert_allclose([got.resid, got.fittedvalues], [want.resid, want.fittedvalues + used.mass], rtol=1e-8)
        assert_allclose(got.leverage.sum(), 3)
    with pytest.warns(olsgpu.FitWarning, match="2 of the rows lack"):
        assert np.isnan(got.predict(table)[[4, 10]]).all()
    with pytest.raises(olsgpu.DataError, match="age in 2"):
        olsgpu.fit("y ~ age", table, missing="raise")


def test_arrays_have_values_by_row_until_they_change(X, y):
    x, response = X.to_numpy().copy(), y.to_numpy().copy()
    assert_allclose(olsgpu.fit(x, response).resid, sm.OLS(response, sm.add_constant(x)).fit().resid, rtol=1e-8)
    stale = olsgpu.fit(x, response)
    response *= 2
    with pytest.raises(olsgpu.DataError):
        _ = stale.resid


def test_the_command_and_python_agree_to_the_bit(table, tmp_path):
    path, model = tmp_path / "table.csv", tmp_path / "model.json"
    table.to_csv(path, index=False)
    formula, flags = "y ~ poly(dose, 2) + firm + I(age > 3)", ["--weights", "w", "--cluster", "year", "--device", "cpu"]
    printed = json.loads(command("fit", path, formula, *flags, "--json", "--save", model).stdout)
    want = [[term[field] for term in printed["terms"]] for field in ("estimate", "std_error")]
    fits = [olsgpu.fit(formula, data, weights="w", cluster="year", device="cpu") for data in (path, table)]
    for fit in [*fits, olsgpu.load(model), pickle.loads(pickle.dumps(fits[1]))]:
        assert (list(fit.params), list(fit.bse)) == tuple(want)
        assert fit.names == [term["name"] for term in printed["terms"]]
        assert_allclose(fit.cov_params(), fits[0].cov_params(), rtol=1e-12)
    fits[1].save(model)
    lines = command("predict", model, path).stdout.splitlines()[1:]
    assert_allclose([float(line.split(",")[0]) for line in lines], fits[1].fittedvalues, rtol=1e-12)

    for data, bad in [(path, "y ~ dos"), (path, "y ~ (age"), (tmp_path / "absent.csv", "y ~ age")]:
        with pytest.raises(olsgpu.DataError) as error:
            olsgpu.fit(bad, data)
        assert str(error.value) in command("fit", data, bad).stderr


def test_a_model_from_the_first_release_predicts_what_the_command_does(tmp_path):
    model, path = ROOT / "cli/tests/fixtures/model-1.json", tmp_path / "new.csv"
    path.write_text("x,g\n2,b\n")
    want = float(command("predict", model, path).stdout.splitlines()[1].split(",")[0])
    assert olsgpu.load(model).predict({"x": [2], "g": ["b"]})[0] == want


def test_a_fit_of_arrays_saves_and_warns_of_collinear_predictions(X, y, tmp_path):
    olsgpu.fit(X, y).save(tmp_path / "model.json")
    assert_allclose(olsgpu.load(tmp_path / "model.json").predict(X), olsgpu.fit(X, y).predict(X), rtol=1e-12)
    twice = X.assign(again=X.dose)
    with pytest.warns(olsgpu.FitWarning):
        fit = olsgpu.fit(twice, y)
    with pytest.warns(olsgpu.FitWarning, match="again"):
        fit.predict(twice)


def test_groups_and_responses_take_formulas(table):
    table["late"] = table.year > 2014
    groups = olsgpu.fit_groups("y ~ dose", table, ["firm", "late"])
    alone = olsgpu.fit("y ~ dose", table, where="firm == 'b' & late")
    assert_allclose(groups["b", "True"].params, alone.params, rtol=1e-10)
    assert_allclose(olsgpu.fit_responses("age + y ~ dose", table)[1].bse, olsgpu.fit("y ~ dose", table).bse)


def test_names_are_only_text_in_html(table):
    level = "<script>a&b</script>"
    table["kind"] = np.where(table.dose > 3, level, "!")
    tags, text, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), text.append
    parser.feed(olsgpu.fit("y ~ kind", table)._repr_html_())
    assert "script" not in tags
    assert f"kind[T.{level}]" in "".join(text)


def test_data_keeps_its_values(table):
    columns = {"y": table.y.to_numpy().copy(), "x": table.dose.to_numpy().copy()}
    data, want = olsgpu.Data(columns), olsgpu.fit("y ~ x", columns).params
    columns["x"] *= 2
    assert_allclose(olsgpu.fit("y ~ x", data).params, want, rtol=1e-12)


def test_progress_goes_to_standard_error(capsys):
    x = np.random.default_rng(0).normal(size=2_000_000)
    olsgpu.fit("y ~ poly(x, 8)", {"x": x, "y": np.sin(9 * x)}, progress=True)
    assert "olsgpu: " in capsys.readouterr().err
