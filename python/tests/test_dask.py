"""Fits on a cluster of worker processes, against the fit in this one."""

import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import olsgpu
import pytest
import scipy.sparse
from numpy.testing import assert_allclose


def assert_same(got, want):
    assert_allclose([got.params, got.bse], [want.params, want.bse], rtol=1e-12)
    assert (got.nobs, got.names) == (want.nobs, want.names)


@pytest.mark.parametrize(
    "options", [{}, {"cov": "hc3", "device": "gpu"}, {"cluster": ["firm", "year"]}, {"ridge": 3.0}]
)
def test_frames(client, table, X, y, options):
    labels = options.get("cluster", [])
    frame = dd.from_pandas(table[[*X, "y", "w", *labels]], npartitions=11)
    # The first partition is left empty.
    got, kept = olsgpu.dask.fit(frame.query("index > 90"), "y", weights="w", **options), table[table.index > 90]
    want = olsgpu.fit(
        kept[X.columns], kept.y, weights=kept.w, **(options | {"cluster": kept[labels] if labels else None})
    )
    assert_same(got, want)


def test_partitions_of_very_different_shifts_and_scales_lose_no_digits(client):
    random = np.random.default_rng(2)
    x = (
        1e9
        + random.normal(size=(900, 3)) * np.repeat([1e-3, 1, 1e3], 300)[:, None]
        + np.repeat([0, 1e4, -1e4], 300)[:, None]
    )
    y, labels = (x - 1e9) @ [1, 2, 3] + random.normal(size=900), np.arange(900) % 17
    got = olsgpu.dask.fit(da.from_array(x, (100, 2)), da.from_array(y, 250), cluster=da.from_array(labels, 400))
    assert_same(got, olsgpu.fit(x, y, cluster=labels))


@pytest.mark.parametrize("visit", [1, 2])
def test_a_worker_killed_in_either_pass_changes_nothing(client, X, y, tmp_path, visit):
    def deadly(block, block_id=None):
        if block_id[0] == 6:
            with open(tmp_path / "visits", "a") as visits:
                visits.write(".")
            if (tmp_path / "visits").stat().st_size == visit:
                os.kill(os.getpid(), 9)
        return block

    client.wait_for_workers(2)
    x = da.from_array(X.to_numpy(), (40, 3)).map_blocks(deadly, meta=np.empty((0, 0)))
    got = olsgpu.dask.fit(x, da.from_array(y.to_numpy()), cov="hc1")
    assert_same(got, olsgpu.fit(X.to_numpy(), y, cov="hc1"))
    assert (tmp_path / "visits").stat().st_size >= 3


def test_sparse_blocks_and_labels_that_have_travelled(client, X, y):
    labels = np.column_stack([np.arange(400) % 9, np.arange(400) // 20]).astype(np.uint64)
    x, response = da.from_array(X.to_numpy(), (50, 3)).map_blocks(scipy.sparse.csr_matrix), da.from_array(y.to_numpy())
    for cluster in [labels[:, 0].copy(), labels]:
        got = olsgpu.dask.fit(x, response, cluster=da.from_array(cluster, 50))
        assert_same(got, olsgpu.fit(X.to_numpy(), y, cluster=cluster))


def test_errors_name_the_partition(client, X, y):
    x = X.to_numpy().copy()
    x[205, 1] = np.nan
    arrays = da.from_array(x, (100, 3)), da.from_array(y.to_numpy())
    with pytest.raises(olsgpu.DataError, match="partition 2: x2 is NaN or infinite in row 5"):
        olsgpu.dask.fit(*arrays)
    assert_same(olsgpu.dask.fit(*arrays, missing="drop"), olsgpu.fit(x, y, missing="drop"))
    with pytest.raises(ValueError, match="hac"):
        olsgpu.dask.fit(*arrays, cov="hac")
    with pytest.raises(TypeError, match=r"olsgpu\.dask\.fit"):
        olsgpu.fit(*arrays)
