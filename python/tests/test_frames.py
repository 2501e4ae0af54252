"""Each kind of frame and of file, as its own library makes it."""

import datetime
import decimal

import duckdb
import numpy as np
import olsgpu
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose
from pyarrow import feather

FORMULA = "y ~ dose + firm + day + flag"
LINE = {"x": [1, 2, 3, 4], "y": [3.0, 4.0, 8.0, 9.0]}
GRADES = ["low", "mid", "high"]


@pytest.fixture
def frame(table):
    table = table.reset_index(drop=True)
    table.loc[[3, 8], "dose"] = np.nan
    table.loc[5, "firm"] = None
    return table.assign(day=pd.Timestamp("2020-03-01") + pd.to_timedelta(table.year % 17, "D"), flag=table.age > 3)


def assert_same(data, frame):
    got, want = (olsgpu.fit(FORMULA, each, weights="w", cluster="year") for each in (data, frame))
    assert (got.nobs, [name.lower() for name in got.names]) == (397, [name.lower() for name in want.names])
    assert_allclose([got.params, got.bse], [want.params, want.bse], rtol=1e-9)


FRAMES = {
    "polars": pl.from_pandas,
    "polars categorical": lambda frame: pl.from_pandas(frame).cast({"firm": pl.Categorical}).with_columns(none=None),
    "pyarrow": pa.table,
    "batches": lambda frame: pa.table(frame).to_reader(max_chunksize=33),
    "duckdb": lambda frame: duckdb.from_arrow(pa.table(frame)),
    "dict": lambda frame: {name: values.to_numpy() for name, values in frame.items()},
    "lists": lambda frame: frame.to_dict("list"),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow dtypes": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "zoned": lambda frame: frame.assign(day=frame.day.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "unusable extras": lambda frame: frame.assign(nested=[[1]] * 400, z=1j),
    "resident": olsgpu.Data,
}


@pytest.mark.parametrize("kind", FRAMES)
def test_every_frame_gives_one_fit(frame, kind):
    assert_same(FRAMES[kind](frame), frame)


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "parquet": lambda frame, path: frame.to_parquet(path, write_page_checksum=True),
    "feather": lambda frame, path: frame.to_feather(path, compression="zstd"),
    "arrow": lambda frame, path: pl.from_pandas(frame).write_ipc_stream(path),
    "xlsx": lambda frame, path: frame.to_excel(path, startrow=2),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_file_gives_that_fit_and_is_refused_when_cut_short(frame, tmp_path, kind):
    path = tmp_path / f"table.{kind}"
    WRITERS[kind](frame, path)
    assert_same(path, frame)
    path.write_bytes(path.read_bytes()[:-90])
    with pytest.raises(olsgpu.DataError, match=path.name):
        olsgpu.fit(FORMULA, path)


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_has_labels_missing_codes_and_dates(frame, tmp_path, version):
    path = tmp_path / "table.dta"
    frame = frame.assign(grade=pd.Categorical.from_codes(frame.year % 3, GRADES), flag=frame.flag.astype("int8"))
    frame.fillna({"firm": ""}).to_stata(path, version=version, convert_dates={"day": "td"}, write_index=False)
    # One . becomes .b, whose bits follow it.
    stored = path.read_bytes()
    assert stored.count(bytes.fromhex("000000000000e07f")) == 2
    path.write_bytes(stored.replace(bytes.fromhex("000000000000e07f"), bytes.fromhex("000000000002e07f"), 1))
    assert_same(path, frame)
    assert olsgpu.fit("y ~ grade", path).names[1:] == ["grade[T.mid]", "grade[T.high]"]
    assert_allclose(olsgpu.fit("y ~ I(grade)", path).params, olsgpu.fit("y ~ I(year %% 3)", frame).params)


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["Read me first"])
    for name, scale in [("old", 1), ("new", 1000)]:
        sheet = book.create_sheet(name)
        for row in [["x", "y"], *([x / scale + 1, y] for x, y in zip(*LINE.values(), strict=True)), ["#N/A", 1]]:
            sheet.append(row)
    book.save(path)
    first = olsgpu.fit("y ~ x", path)
    assert (first.missing, "old" in first.notes[0]) == ({"x": 1}, True)
    assert_allclose([first.params[1], olsgpu.fit("y ~ x", olsgpu.File(path, sheet="new")).params[1]], [2.2, 2200])
    with pytest.raises(olsgpu.DataError, match='did you mean "new"'):
        olsgpu.fit("y ~ x", olsgpu.File(path, sheet="neww"))


def test_a_declared_order_of_levels_is_kept(table, tmp_path):
    frame = pd.DataFrame({"y": table.y, "grade": pd.Categorical.from_codes(table.year % 3, GRADES)})
    enum = pl.DataFrame({"y": frame.y.to_numpy(), "grade": pl.Series(list(frame.grade), dtype=pl.Enum(GRADES))})
    frame.to_parquet(tmp_path / "pandas.parquet")
    enum.write_parquet(tmp_path / "polars.parquet")
    feather.write_feather(pa.table(frame), tmp_path / "table.feather")
    for data in [frame, enum, pa.table(frame), duckdb.from_df(frame), *tmp_path.iterdir()]:
        assert olsgpu.fit("y ~ grade", data).names[1:] == ["grade[T.mid]", "grade[T.high]"], data


def test_wide_numbers_are_numbers_or_refused(tmp_path):
    path = tmp_path / "wide.parquet"
    for kind in [pa.decimal256(76, 38), pa.decimal128(38, 0), pa.float16()]:
        values = np.float16(LINE["x"]) if kind == pa.float16() else list(map(decimal.Decimal, LINE["x"]))
        pq.write_table(pa.table(LINE | {"x": pa.array(values, kind)}), path)
        assert_allclose(olsgpu.fit("y ~ x", path).params, [0.5, 2.2])
    huge = pl.DataFrame(LINE).with_columns(z=pl.col("x").cast(pl.Int128))
    huge.write_parquet(path)
    for data in (path, huge):
        assert_allclose(olsgpu.fit("y ~ x", data).params, [0.5, 2.2])
        with pytest.raises(olsgpu.DataError, match='"z"'):
            olsgpu.fit("y ~ z", data)
    with pytest.warns(olsgpu.FitWarning, match="more digits than an f64"):
        olsgpu.fit("y ~ x", LINE | {"x": [2**60 + 30_000 * x for x in LINE["x"]]})


def test_damage_and_table_formats_are_refused(tmp_path):
    path = tmp_path / "part-0.parquet"
    pq.write_table(pa.table(LINE), path, compression="none", write_page_checksum=True, use_dictionary=False)
    stored = path.read_bytes()
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(olsgpu.DataError, match="Delta"):
        olsgpu.fit("y ~ x", tmp_path)
    path.write_bytes(stored.replace(np.float64(8).tobytes(), np.float64(7).tobytes(), 1))
    with pytest.raises(olsgpu.DataError, match=r"(?i)checksum"):
        olsgpu.fit("y ~ x", path)


def test_matrix_market_as_scipy_saves_unsigned_integers(tmp_path):
    scipy.io.mmwrite(tmp_path / "x.mtx", scipy.sparse.coo_array(np.array(list(LINE.values()), np.uint32).T))
    assert_allclose(olsgpu.fit("x2 ~ x1", tmp_path / "x.mtx").params, [0.5, 2.2])


def test_objects_that_are_numbers_or_dates():
    days = [datetime.date(1970, 1, 1 + x) for x in LINE["x"]]
    for values in [list(map(decimal.Decimal, LINE["x"])), list(map(float, LINE["x"])), days]:
        frame = pd.DataFrame(LINE).assign(x=pd.Series(values, dtype=object))
        assert_allclose(olsgpu.fit("y ~ x", frame).params, [0.5, 2.2])
        if values is not days:
            assert_allclose(olsgpu.fit(frame[["x"]], frame.y).params, [0.5, 2.2])


def test_missing_labels_drop_their_rows_and_merge_no_others(X, y, table):
    codes, gaps = table.year.to_numpy() % 9, np.arange(400) % 50 == 0
    large = pd.array(np.where(gaps, None, 2**60 + codes.astype(object)), "Int64")
    x, response = X.to_numpy(), y.to_numpy()
    want = olsgpu.fit(x[~gaps], response[~gaps], cluster=codes[~gaps]).bse
    masked = [np.ma.array(codes[:, None], mask=gaps[:, None]), np.ma.array(codes.astype(object), mask=gaps)]
    for labels in [
        *masked,
        large,
        pd.DataFrame({"id": large}),
        pl.Series(large.to_numpy(object, na_value=None).tolist(), dtype=pl.Int64),
    ]:
        assert_allclose(olsgpu.fit(x, response, cluster=labels, missing="drop").bse, want, rtol=1e-10)
    assert_allclose(olsgpu.fit("y ~ dose + age + mass", table.assign(id=large), cluster="id").bse, want, rtol=1e-10)


def test_what_is_not_a_table_is_named(table):
    for kind, cause, data in [
        (TypeError, "collect", pl.LazyFrame(LINE)),
        (TypeError, "ndarray", np.ones((4, 2))),
        (olsgpu.DataError, "3 rows", LINE | {"y": [1, 2, 3]}),
        (olsgpu.DataError, "no column", table),
        (olsgpu.DataError, "list", LINE | {"x": pd.Series([[1]] * 4)}),
    ]:
        with pytest.raises(kind, match=cause):
            olsgpu.fit("y ~ x", data)
