"""Times absorbed effects from a pandas frame: on a card beside pyfixest, and on the CPU beside R's fixest."""

import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import olsgpu
from measure import Setup, digits, timed
from panels import KINDS, TERMS, formula, panel, solved
from results import Row

FIXEST = """
arguments <- commandArgs(TRUE)
names <- strsplit(arguments[2], ",")[[1]]
values <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
data <- as.data.frame(matrix(values, ncol = length(names), dimnames = list(NULL, names)))
for (name in c("worker", "firm", "year")) data[[name]] <- as.integer(data[[name]])
fixest::setFixest_nthreads(0)
estimator <- if ("count" %in% names) fixest::fepois else fixest::feols
taken <- system.time(fit <- estimator(as.formula(arguments[3]), data, cluster = ~firm))[["elapsed"]]
cat(sprintf("%.17g", c(taken, coef(fit), fixest::se(fit))))
"""
LINEAR, COUNTS = formula(TERMS), formula(TERMS, "count")
fit = partial(olsgpu.fit, cluster="firm", progress=False)
# The panels have singletons and levels with no count, which both sides drop and report.
warnings.filterwarnings("ignore", ".*(singleton|separat|dropped|removed)")


def fixest(rscript: str, model: str, data: Any) -> tuple[float, Any]:
    with tempfile.TemporaryDirectory() as folder:
        script, values = Path(folder) / "fit.R", Path(folder) / "values"
        script.write_text(FIXEST)
        data.to_numpy(float).T.tofile(values)
        command = [rscript, str(script), str(values), ",".join(data.columns), model]
        taken, *answer = map(float, subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split())
    return 1e3 * taken, np.reshape(answer, (2, -1))


def figures(found: Any) -> Any:
    return [found.params, found.bse]


def stationary(found: Any, data: Any) -> None:
    """At Poisson's maximum, the residuals sum to zero against each regressor and within each level."""
    means = found.fittedvalues.reindex(data.index).to_numpy()
    used = np.isfinite(means)
    means, residuals = np.where(used, means, 0), np.where(used, data["count"] - means, 0)
    scores = [data[name] @ residuals / np.sqrt(data[name] ** 2 @ means) for name in TERMS]
    for name in ("worker", "firm", "year"):
        scores.append(np.abs(np.bincount(data[name], residuals) / np.sqrt(1 + np.bincount(data[name], means))).max())
    if used.sum() != found.nobs or not np.abs(scores).max() < 1e-5:
        raise RuntimeError(f"the scores are {scores} standard errors, on {used.sum()} of {found.nobs} rows")


def on_card(setup: Setup) -> Iterator[Row]:
    """The reference is the CPU engine's fit, which `beside_fixest` checks."""
    rows, on_gpu = setup.scaled(10**7), partial(fit, device="gpu")
    for kind in KINDS:
        data = panel(kind, rows)
        ms, want = timed(partial(fit, LINEAR, data, device="cpu"), 1, 0)
        yield Row(kind, "cpu", ms)
        yield Row(kind, "tenth", timed(partial(on_gpu, LINEAR, panel(kind, rows // 10)), 3, 0)[0])
        ms, found = timed(partial(on_gpu, LINEAR, data), 3, 0)
        yield Row(kind, "host", ms, digits(figures(found), figures(want), 9))
        held = olsgpu.Data(data, device="gpu")
        fit(LINEAR, held)
        others = (partial(fit, formula(TERMS[:at] + TERMS[at + 1 :]), held) for at in range(3))
        yield Row(kind, "gpu", float(np.median([timed(other, 1, 0)[0] for other in others])))
        del held
    for case, count in (("poisson-tenth", setup.scaled(10**5)), ("poisson", rows // 10), ("poisson-tenfold", rows)):
        data = panel("movers", count, has_counts=True)
        ms, found = timed(partial(on_gpu, COUNTS, data, family="poisson"), 1 if count == rows else 3, 0)
        yield Row(case, "host", ms)
        stationary(found, data)


def pyfixest(setup: Setup) -> Iterator[Row]:
    """Each panel gets the faster of its solvers."""
    import pyfixest as pf

    def measured(case: str, estimator: Any, model: str, data: Any, want: Any, **options: Any) -> Row:
        run = partial(estimator, model, data, vcov={"CRV1": "firm"}, copy_data=False, store_data=False, **options)
        ms, found = timed(run, 1, 0)
        return Row(case, "pyfixest", ms, digits([found.coef()], figures(want), 2))

    data = panel("movers", setup.scaled(10**5), has_counts=True)
    want = fit(COUNTS, data, family="poisson", device="gpu")
    yield measured("poisson-tenth", pf.fepois, COUNTS, data, want, demeaner=pf.LsmrDemeaner())
    for kind in KINDS:
        data, solver = panel(kind, setup.scaled(10**7)), pf.MapDemeaner() if kind == "simple" else pf.LsmrDemeaner()
        yield measured(kind, pf.feols, LINEAR, data, fit(LINEAR, data, device="gpu"), demeaner=solver)


def beside_fixest(setup: Setup) -> Iterator[Row]:
    on_cpu = partial(fit, device="cpu")
    for kind in KINDS:
        data = panel(kind, setup.scaled(10**6))
        (ms, found), want = timed(partial(on_cpu, LINEAR, data), 3, 0), solved(data)
        yield Row(kind, "cpu", ms, digits(figures(found), want, 9))
        ms, answer = fixest(setup.rscript, LINEAR, data)
        yield Row(kind, "fixest", ms, digits(answer, want, 2))
    data = panel("movers", setup.scaled(10**6), has_counts=True)
    ms, found = timed(partial(on_cpu, COUNTS, data, family="poisson"), 1, 0)
    yield Row("poisson", "cpu", ms)
    stationary(found, data)
    ms, answer = fixest(setup.rscript, COUNTS, data)
    yield Row("poisson", "fixest", ms, digits(answer, figures(found), 1.5))
