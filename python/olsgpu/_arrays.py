"""NumPy arrays, pandas and Polars frames and SciPy's sparse matrices, as flat views for the native half."""

import sys
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def is_from(library: str, data: Any, *kinds: str) -> bool:
    """Without importing a library that the caller has not."""
    module = sys.modules.get(library)
    return module is not None and isinstance(data, tuple(getattr(module, kind) for kind in kinds))


def is_pandas(data: Any) -> bool:
    return is_from("pandas", data, "DataFrame", "Series")


def is_frame(data: Any) -> bool:
    return is_from("pandas", data, "DataFrame") or is_from("polars", data, "DataFrame")


def is_series(data: Any) -> bool:
    return is_from("pandas", data, "Series") or is_from("polars", data, "Series")


def is_sparse(data: Any) -> bool:
    return is_from("scipy.sparse", data, "spmatrix", "sparray")


def names_of(data: Any) -> list[str] | None:
    if is_frame(data):
        return [str(name) for name in data.columns]
    return [str(data.name)] if is_series(data) and data.name not in (None, "") else None


def _check_numbers(what: str, kinds: list[tuple[Any, Any, bool]]) -> None:
    for name, kind, is_number in kinds:
        if not is_number:
            raise TypeError(f"column {name!r} of {what} holds {kind}, not numbers: make dummies of it or leave it out")


def _holds_numbers(series: Any) -> bool:
    if series.dtype.kind != "O" or series.dtype.name == "category":
        return series.dtype.kind in "biuf"
    return all(isinstance(value, Real | Decimal | np.bool_) for value in series.dropna())


def _from_pandas(data: Any, what: str) -> Any:
    columns = list(data.items()) if data.ndim == 2 else [(data.name, data)]
    kinds = [(name, values.dtype) for name, values in columns]
    _check_numbers(what, [(name, values.dtype, _holds_numbers(values)) for name, values in columns])
    if any(kind.kind == "O" for _, kind in kinds):
        return np.where(data.isna(), np.nan, data.to_numpy(object)).astype(np.float64)
    if len({kind for _, kind in kinds}) == 1 and isinstance(kinds[0][1], np.dtype):
        return data.to_numpy()
    return data.to_numpy(dtype=np.float64, na_value=np.nan)


def _from_polars(data: Any, what: str) -> Any:
    polars = sys.modules["polars"]
    kinds = list(data.schema.items()) if is_frame(data) else [(data.name, data.dtype)]
    _check_numbers(what, [(name, kind, kind.is_numeric() or kind == polars.Boolean) for name, kind in kinds])
    return (data if all(kind == polars.Float32 for _, kind in kinds) else data.cast(polars.Float64)).to_numpy()


def _floats(array: Any, what: str) -> Any:
    if array.dtype.kind not in "biufO":
        raise TypeError(f"{what} holds {array.dtype}, not real numbers")
    is_narrow = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    return array.astype(np.float32 if is_narrow else np.float64, copy=False)


def numbers(data: Any, what: str) -> Any:
    """A NumPy or SciPy matrix of f32 or f64, with NaN for what is missing. A vector becomes one column."""
    if is_sparse(data):
        data = data.reshape(-1, 1) if data.ndim == 1 else data
        return _floats(data if data.format in ("csr", "csc") else data.tocsr(), what)
    if is_from("dask.base", data, "DaskMethodsMixin"):
        raise TypeError(f"{what} is a Dask collection: use olsgpu.dask.fit, or compute it first")
    if is_from("polars", data, "LazyFrame"):
        raise TypeError(f"{what} is a lazy frame: collect it first")
    if is_pandas(data):
        data = _from_pandas(data, what)
    elif is_from("polars", data, "DataFrame", "Series"):
        data = _from_polars(data, what)
    elif np.ma.isMaskedArray(data):
        data = _floats(data.filled(np.nan) if data.dtype == object else data, what)
        data = np.ma.filled(data, np.nan)
    array = _floats(np.asarray(data), what)
    if array.ndim not in (1, 2):
        raise ValueError(f"{what} has {array.ndim} dimensions, but must have one or two")
    return array[:, np.newaxis] if array.ndim == 1 else array


@dataclass(frozen=True)
class Array:
    values: NDArray[Any]
    shape: tuple[int, int]
    strides: tuple[int, int] = (0, 0)
    sparse: tuple[bool, NDArray[Any], NDArray[Any]] | None = None


def flat(matrix: Any) -> Array:
    """Of what `numbers` gave. Only a view that runs backwards or is not aligned is copied."""
    shape = (int(matrix.shape[0]), int(matrix.shape[1]))
    if is_sparse(matrix):
        used = slice(matrix.indptr[-1])
        values, indices, pointers = (
            np.require(part, None, ("C", "A")) for part in (matrix.data[used], matrix.indices[used], matrix.indptr)
        )
        return Array(values, shape, sparse=(matrix.format == "csr", pointers, indices))
    if matrix.size == 0:
        return Array(np.empty(0, matrix.dtype), shape)
    if not matrix.flags.aligned or any(stride < 0 or stride % matrix.itemsize for stride in matrix.strides):
        matrix = np.array(matrix, order="C")
    down, across = (stride // matrix.itemsize for stride in matrix.strides)
    span = (shape[0] - 1) * down + (shape[1] - 1) * across + 1
    return Array(as_strided(matrix, (span,), (matrix.itemsize,), writeable=False), shape, (down, across))


def array(data: Any, what: str) -> Array:
    return flat(numbers(data, what))


def labelled(values: Floats, index: Any, columns: Any = None) -> Any:
    """As a pandas series or frame, unless there is no index."""
    if index is None:
        return values
    import pandas

    return pandas.Series(values, index) if values.ndim == 1 else pandas.DataFrame(values, index, columns)
