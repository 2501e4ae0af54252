"""One `Moments` in several threads."""

import copy
import multiprocessing
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import olsgpu
import pytest
from numpy.testing import assert_allclose
from olsgpu import _native


def together(*jobs):
    start = threading.Barrier(len(jobs))

    def run(job):
        start.wait()
        return job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run, jobs))


def test_pushes_and_merges_lose_no_rows(X, y):
    x, y, shared = X.to_numpy(), y.to_numpy(), olsgpu.Moments(device="cpu")

    def push(starts):
        return [shared.push(x[start : start + 4], y[start : start + 4]) for start in starts]

    parts = [olsgpu.Moments(device="cpu").push(x[row : row + 4], y[row : row + 4]) for row in range(240, 400, 4)]
    together(
        *(lambda first=first: push(range(first, first + 80, 4)) for first in (0, 80, 160)),
        lambda: list(map(shared.merge, parts)),
    )
    assert shared.fit().nobs == 400
    assert_allclose(shared.fit().params, np.linalg.lstsq(np.c_[np.ones(400), x], y, rcond=None)[0], rtol=1e-10)


def test_two_that_merge_each_other_both_end_with_every_row(X, y):
    for _ in range(20):
        a, b = (olsgpu.Moments(device="cpu").push(X.iloc[rows], y.iloc[rows]) for rows in (slice(100), slice(100, 400)))
        together(lambda a=a, b=b: a.merge(b), lambda a=a, b=b: b.merge(a))
        # Either both started from what the other had at first, or one came after the other.
        assert (a.fit().nobs, b.fit().nobs) in [(400, 400), (400, 700), (500, 400)]


def test_a_fit_or_a_pickle_during_pushes_sees_whole_chunks(X, y):
    chunk = X.iloc[:10], y.iloc[:10].mask(np.arange(10) == 3)
    shared = olsgpu.Moments(device="cpu").push(*chunk, missing="drop")

    def push():
        return [shared.push(*chunk, missing="drop") for _ in range(40)]

    *_, fits, pickled = together(
        push, push, lambda: [shared.fit() for _ in range(40)], lambda: [pickle.dumps(shared) for _ in range(40)]
    )
    for fit in [*fits, *(pickle.loads(stored).fit() for stored in pickled)]:
        assert fit.nobs == 9 * fit._summary["n_dropped"]
    assert shared.fit().nobs == 9 * 81


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_grows_on_its_own(X, y, duplicate):
    first = olsgpu.Moments(device="cpu").push(X, y)
    first.source = "a note of the caller's"
    second = duplicate(first).push(X, y)
    assert (first.fit().nobs, second.fit().nobs, second.source) == (400, 800, first.source)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_is_forked_during_a_push_can_push(X, y, monkeypatch):
    shared, merge = olsgpu.Moments(device="cpu").push(X, y), _native.merge
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(shared.push(X, y).fit().nobs // 100))

    def fork_and_merge(*arguments):
        monkeypatch.undo()
        child.start()
        return merge(*arguments)

    monkeypatch.setattr(_native, "merge", fork_and_merge)
    shared.push(X, y)
    child.join(120)
    child.kill()
    assert child.exitcode == 8
