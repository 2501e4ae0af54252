"""Ten regressors with worker, firm and year effects, clustered by firm. A worker has ten years, and a firm 23 workers."""

import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import olsgpu
import pandas as pd
import scipy.linalg
import scipy.sparse
from measure import digits, seconds

TERMS = [f"x{j}" for j in range(1, 11)]
# Beyond this the reference's dense matrix is too large, and the other engine stands in.
MOST_SOLVED_ROWS = 10**6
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


def formula(terms: list[str], response: str = "y") -> str:
    return f"{response} ~ {' + '.join(terms)} | worker + firm + year"


def movers(random: Any, workers: int, firms: int) -> Any:
    """Firms' sizes are Pareto. Each year one worker in 20 moves, and 98% of those within a region of 200 firms."""
    shares = np.concatenate([[0], np.cumsum(0.1 + np.minimum(random.pareto(1.2, firms), 2000))])

    def drawn(first: Any, end: Any, count: int) -> Any:
        return np.searchsorted(shares, random.uniform(shares[first], shares[end], count), "right") - 1

    jobs = np.empty((workers, 10), np.int64)
    jobs[:, 0] = drawn(0, firms, workers)
    for year in range(1, 10):
        jobs[:, year] = jobs[:, year - 1]
        [moving] = np.nonzero(random.random(workers) < 0.05)
        first, stays = jobs[moving, year] // 200 * 200, random.random(len(moving)) < 0.98
        jobs[moving, year] = drawn(first * stays, np.where(stays, np.minimum(first + 200, firms), firms), len(moving))
    return jobs.ravel()


def panel(kind: str, rows: int, *, has_counts: bool = False) -> Any:
    """`simple` draws each row's firm at random, and `ring` takes the firms in turn, as in fixest's own benchmark."""
    random, workers, index = np.random.default_rng(1), rows // 10, np.arange(rows)
    firms = workers // 23
    makers = {
        "simple": lambda: random.integers(firms, size=rows),
        "movers": lambda: movers(random, workers, firms),
        "ring": lambda: index % firms,
    }
    labels = {"worker": index // 10, "firm": makers[kind](), "year": index % 10}
    total = sum(random.standard_normal(codes.max() + 1)[codes] for codes in labels.values())
    with ThreadPoolExecutor() as pool:
        noise, *x = pool.map(lambda own: own.standard_normal(rows) + 0.3 * total, random.spawn(11))
    y = noise + 0.7 * total + sum(values / j for j, values in enumerate(x, 1))
    count = {"count": random.poisson(np.exp(0.25 * (y - noise + 0.3 * total))).astype(float)} if has_counts else {}
    return pd.DataFrame({"y": y, **count, **dict(zip(TERMS, x, strict=True)), **labels}, copy=False)


def solved(data: Any) -> Any:
    """By a dense solve among the firms and years, with the workers' means taken out. Rounds take the shift back out."""
    while not (has_company := data.duplicated("firm", keep=False) & data.duplicated("worker", keep=False)).all():
        data = data[has_company]
    rows, codes = len(data), (pd.factorize(data[name])[0] for name in ("worker", "firm", "year"))
    workers, firms, years = (scipy.sparse.csr_array((np.ones(rows), (np.arange(rows), each))) for each in codes)
    means = (workers / workers.sum(0)).T.tocsr()
    others = scipy.sparse.hstack([firms, years]).tocsr()
    reduced = (others.T @ others - (others.T @ workers) @ (means @ others)).toarray()
    factor = scipy.linalg.cho_factor(reduced + 1e-11 * np.diag(others.sum(0)))
    z = data[[*TERMS, "y"]].to_numpy()
    for _ in range(4):
        z = z - workers @ (means @ z)
        z = z - others @ scipy.linalg.cho_solve(factor, others.T @ z)
    z = z - workers @ (means @ z)
    x, bread = z[:, :-1], np.linalg.inv(z[:, :-1].T @ z[:, :-1])
    beta = bread @ (x.T @ z[:, -1])
    sums, count = firms.T @ (x * (z[:, -1] - x @ beta)[:, None]) @ bread, firms.shape[1]
    # Firms are nested in the clusters, and workers and years are connected.
    k = len(TERMS) + workers.shape[1] + 9
    return np.array([beta, np.sqrt((sums**2).sum(0) * count / (count - 1) * (rows - 1) / (rows - k))])


def fixest(rscript: str, model: str, data: Any) -> tuple[float, Any]:
    with tempfile.TemporaryDirectory() as folder:
        script, values = Path(folder) / "fit.R", Path(folder) / "values"
        script.write_text(FIXEST)
        data.to_numpy(float).T.tofile(values)
        command = [rscript, str(script), str(values), ",".join(data.columns), model]
        taken, *answer = map(float, subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split())
    return taken, np.reshape(answer, (2, -1))


def panels(rows: int, device: Any, rscript: str | None) -> Iterator[list[str]]:
    peer = ["fixest", "of ours", "its digits"] if rscript else []
    yield ["panel", "from a frame", "another model on a `Data`", "digits (claimed)", "a tenth of the rows", *peer]
    fit = partial(olsgpu.fit, cluster="firm", device=device, progress=False)
    for kind in ("simple", "movers", "ring"):
        data = panel(kind, rows)
        tenth, _ = seconds(partial(fit, formula(TERMS), panel(kind, rows // 10)), 3)
        ours, found = seconds(partial(fit, formula(TERMS), data), 3)
        held = olsgpu.Data(data)
        fit(formula(TERMS), held)
        other = np.median([seconds(partial(fit, formula(TERMS[:at] + TERMS[at + 1 :]), held), 1)[0] for at in range(3)])
        del held
        if rows <= MOST_SOLVED_ROWS:
            want = solved(data)
        else:
            on_cpu = fit(formula(TERMS), data, device="cpu", precision="extended")
            want = np.array([on_cpu.params, on_cpu.bse])
        agreed = f"{digits([found.params, found.bse], want, 9)} ({min(found.digits, found.std_error_digits)})"
        cells = [kind, f"{ours:.3f}", f"{other:.3f}", agreed, f"{tenth:.3f}"]
        if rscript:
            theirs, answer = fixest(rscript, formula(TERMS), data)
            cells += [f"{theirs:.1f}", f"{theirs / ours:.1f}×", digits(answer, want, 2)]
        yield cells
