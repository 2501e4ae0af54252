"""Ten regressors with worker, firm and year effects, clustered by firm. A worker has ten years, and a firm 23 workers."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse

KINDS = ("simple", "movers", "ring")
TERMS = [f"x{j}" for j in range(1, 11)]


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


@cache
def panel(kind: str, rows: int, *, has_counts: bool = False) -> Any:
    """`simple` draws each row's firm at random, and `ring` takes the firms in turn, as in fixest's own benchmark."""
    random, workers, index = np.random.default_rng(1), rows // 10, np.arange(rows)
    firms = workers // 23
    makers: dict[str, Callable[[], Any]] = {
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
