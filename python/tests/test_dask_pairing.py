"""The rows of X, y, the weights and the clusters stay paired, whatever Dask does to their order."""

import itertools

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import olsgpu
import pandas as pd
import pytest
from numpy.testing import assert_allclose

TERMS = ["dose", "age"]

STEPS = {
    "set_index": lambda frame: frame.set_index("year"),
    "sort": lambda frame: frame.sort_values("year"),
    "renumbered": lambda frame: frame.set_index("year").reset_index(drop=True),
    "filtered": lambda frame: frame.set_index("year").pipe(lambda moved: moved[moved.mass > 1]),
    "merge": lambda frame: frame.merge(frame.drop_duplicates("year")[["year"]], on="year"),
    "distinct": lambda frame: frame.drop_duplicates(),
}


@pytest.fixture(params=["disk", "tasks", "p2p"])
def shuffle(request):
    """P2P needs a cluster, and the others run on threads."""
    scheduler = request.getfixturevalue("client") if request.param == "p2p" else "threads"
    with dask.config.set({"dataframe.shuffle.method": request.param, "scheduler": scheduler}):
        yield


@pytest.fixture
def threads():
    with dask.config.set({"dataframe.shuffle.method": "disk", "scheduler": "threads"}):
        yield


@pytest.fixture
def frame(table):
    return dd.from_pandas(table, npartitions=8)


def fit(rows, function=olsgpu.dask.fit):
    return function(rows[TERMS], rows.y, weights=rows.w * 2, cluster=rows.firm, device="cpu")


def assert_same(got, want):
    assert got.nobs == want.nobs
    assert_allclose([got.params, got.bse], [want.params, want.bse], rtol=1e-10)


@pytest.mark.parametrize("step", STEPS)
def test_columns_of_one_shuffled_frame(shuffle, table, frame, step):
    assert_same(fit(STEPS[step](frame)), fit(STEPS[step](table), olsgpu.fit))


def test_a_response_that_is_computed_from_the_shuffled_frame(threads, table, frame):
    moved = frame.set_index("year")
    got = olsgpu.dask.fit(moved[TERMS], moved.y - moved.mass.mean(), cov="hc1")
    assert_same(got, olsgpu.fit(table[TERMS], table.y - table.mass.mean(), cov="hc1"))


def test_files_that_the_optimiser_would_group_differently(threads, table, tmp_path):
    wide = table.assign(**{f"unused{number}": table.mass * number for number in range(6)})
    dd.from_pandas(wide, npartitions=20).to_parquet(tmp_path)
    for step in [lambda rows: rows, lambda rows: rows[rows.mass > 1], STEPS["set_index"]]:
        assert_same(fit(step(dd.read_parquet(tmp_path))), fit(step(table), olsgpu.fit))
    apart = dd.read_parquet(tmp_path, columns=TERMS), dd.read_parquet(tmp_path).y
    assert_same(olsgpu.dask.fit(*apart), olsgpu.fit(table[TERMS], table.y))


def test_only_the_columns_in_use_are_read(threads, table):
    asked = set()

    def load(start, columns=None):
        asked.update(columns or table.columns)
        return table.iloc[start : start + 100][columns or table.columns]

    rows = dd.from_map(load, range(0, 400, 100), meta=table.iloc[:0])
    assert_same(fit(rows), fit(table, olsgpu.fit))
    assert asked == {*TERMS, "y", "w", "firm"}


def test_a_source_whose_order_changes_is_read_once_in_each_pass(threads, table):
    seeds, values = itertools.count(), table[[*TERMS, "y"]].to_numpy()

    def load(start):
        return np.random.default_rng(next(seeds)).permutation(values[start : start + 100])

    want = olsgpu.fit(values[:, :2], values[:, 2], cov="hc1")
    array = da.concatenate([da.from_delayed(dask.delayed(load)(row), (100, 3), float) for row in range(0, 400, 100)])
    assert_same(olsgpu.dask.fit(array[:, :2], array[:, 2], cov="hc1"), want)
    meta = pd.DataFrame(values[:0])
    rows = dd.from_map(lambda start: pd.DataFrame(load(start)), range(0, 400, 100), meta=meta)
    assert_same(olsgpu.dask.fit(rows[[0, 1]], rows[2], cov="hc1"), want)


def test_an_array_from_one_shuffle(shuffle, table, frame):
    array = frame.set_index("year")[[*TERMS, "y"]].to_dask_array()
    assert_same(olsgpu.dask.fit(array[:, :2], array[:, 2], cov="hc1"), olsgpu.fit(table[TERMS], table.y, cov="hc1"))


def test_a_frame_beside_an_array(threads, table, frame):
    want = olsgpu.fit(table[TERMS], table.y)
    assert_same(olsgpu.dask.fit(frame[TERMS], frame.y.to_dask_array()), want)
    assert_same(olsgpu.dask.fit(frame[TERMS].to_dask_array(lengths=True), frame.y), want)


@pytest.mark.parametrize("step", ["set_index", "merge"])
def test_separate_shuffles_are_refused(shuffle, frame, step):
    moved, other = STEPS[step](frame), STEPS[step](frame[["year", "y"]])
    for x, y in [
        (moved[TERMS], other.y),
        (moved[TERMS].to_dask_array(), moved.y.to_dask_array()),
        (moved[TERMS], moved.y.to_dask_array()),
    ]:
        with pytest.raises(olsgpu.DataError, match="shuffled separately"):
            olsgpu.dask.fit(x, y)


def test_separate_shuffles_onto_a_unique_index_are_checked_and_fitted(threads, table, frame):
    got = olsgpu.dask.fit(frame[[*TERMS, "mass"]].set_index("mass"), frame[["y", "mass"]].set_index("mass").y)
    assert_same(got, olsgpu.fit(table[TERMS], table.y))


def test_frames_that_were_persisted_apart_need_a_unique_index(threads, table, frame):
    want, moved = olsgpu.fit(table[TERMS], table.y), frame.set_index("year")
    assert_same(olsgpu.dask.fit(frame[TERMS].persist(), frame.y.persist()), want)
    kept = moved.persist()
    assert_same(olsgpu.dask.fit(kept[TERMS], kept.y), want)
    with pytest.raises(olsgpu.DataError, match="persisted separately"):
        olsgpu.dask.fit(moved[TERMS].persist(), moved.y.persist())


def test_rows_that_change_between_the_passes_are_refused(threads, frame):
    seeds = itertools.count()
    noisy = frame.y.map_partitions(lambda y: y + np.random.default_rng(next(seeds)).normal(size=len(y)))
    with pytest.raises(olsgpu.DataError, match="came out differently"):
        olsgpu.dask.fit(frame[TERMS], noisy, cov="hc0")
