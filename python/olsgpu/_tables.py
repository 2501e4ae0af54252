"""Frames, dicts and files as tables for the native half."""

import json
import os
import sys
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from typing import Any, Literal

import numpy as np

from . import _native
from ._arrays import is_from
from ._choices import Device
from ._columns import Column, column
from ._errors import DataError

# Rows that are converted at once, which bounds the memory and the wait for Ctrl-C.
BATCH = 1 << 20


@dataclass(frozen=True)
class File:
    """A path, with what settles a CSV file or a workbook that can be read in more than one way.

    The options are the command's: `no_header=True` is `--no-header`, and so on.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    skip: int | None = None
    no_header: bool = False
    footer: int = 0
    keep_totals: bool = False
    na: str | float | Sequence[str | float] = ()
    no_default_na: bool = False
    date_format: str | None = None
    encoding: str | None = None
    sheet: str | None = None


def _open(file: File) -> _native.Table:
    spellings = [file.na] if isinstance(file.na, str | int | float) else file.na
    options = asdict(file) | {"path": None, "na": list(map(str, spellings))}
    return _native.Table.of_path(os.path.expanduser(file.path), json.dumps(options))


def _one_dimensional(name: str, values: Any) -> Any:
    if is_from("pandas", values, "Series"):
        return values
    if is_from("pandas", values, "Categorical", "Index") or is_from("pandas.api.extensions", values, "ExtensionArray"):
        return sys.modules["pandas"].Series(values)
    if not isinstance(values, np.ndarray):
        # A list of numbers and words would otherwise become all words, and large integers with a gap would become floats.
        listed = next((getattr(values, way)() for way in ("to_pylist", "to_list") if hasattr(values, way)), values)
        values = np.array(listed, object) if isinstance(listed, list | tuple) else np.asarray(listed)
    if values.ndim != 1:
        raise DataError(f"the column {name!r} must have one value for each row, but has the shape {values.shape}")
    return values


def _of_columns(named: list[tuple[str, Any]], wanted: list[str] | None, copies: bool) -> tuple[_native.Table, Any]:
    def is_wanted(name: str) -> bool:
        return wanted is None or unicodedata.normalize("NFC", name).replace("\xa0", " ") in wanted

    used = {at: _one_dimensional(name, values) for at, (name, values) in enumerate(named) if is_wanted(name)}
    count, index = len(next(iter(used.values()), ())), None
    for at, values in used.items():
        if len(values) != count:
            raise DataError(f"the column {named[at][0]!r} has {len(values)} rows, but those before it have {count}")
        if is_from("pandas", values, "Series"):
            if index is not None and not values.index.equals(index):
                raise DataError(f"the column {named[at][0]!r} has another index than those before it: align them")
            index = values.index
    # Plain numbers need no converting, and in one piece they are used where they lie.
    is_plain = all(isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf" for values in used.values())
    size = max(count, 1) if is_plain else BATCH
    cuts = [slice(start, min(count, start + size)) for start in range(0, max(count, 1), size)]
    columns = [
        column(name, used[at].copy() if copies else used[at], cuts) if at in used else Column(name)
        for at, (name, _) in enumerate(named)
    ]
    return _native.Table.of_columns(columns, [cut.stop - cut.start for cut in cuts]), index


def _exportable(frame: Any) -> tuple[Any, dict[str, str]]:
    """A Polars frame without the types that it exports outside Arrow's standard, and the names of those types by column."""
    polars = sys.modules["polars"]
    odd = {
        name: str(kind)
        for name, kind in frame.schema.items()
        if kind.is_nested() or str(kind) in ("Null", "Int128", "UInt128", "Object")
    }
    blank = [polars.lit(None, polars.Boolean if odd[name] != "Null" else polars.Float64).alias(name) for name in odd]
    return frame.with_columns(blank), {name: kind for name, kind in odd.items() if kind != "Null"}


@dataclass(frozen=True)
class Opened:
    table: _native.Table
    # If the rows have a pandas index.
    index: Any = None
    # What the table's memory belongs to. While a pandas frame is held, a change to the caller's own leaves it alone.
    owner: Any = None


def opened(data: Any, wanted: list[str] | None, *, copies: bool = False) -> Opened:
    """Only the wanted columns are converted. With `copies`, the table does not change if `data` does."""
    if isinstance(data, Data):
        return data._opened
    if isinstance(data, str | os.PathLike | File):
        return Opened(_open(data if isinstance(data, File) else File(data)))
    if is_from("dask.base", data, "DaskMethodsMixin"):
        raise TypeError("the data is a Dask collection: use olsgpu.dask.fit, or compute it first")
    if is_from("polars", data, "LazyFrame"):
        raise TypeError("the data is a lazy frame: collect it first")
    if is_from("pandas", data, "DataFrame"):
        frame = data.copy(deep=False)
        named = [(str(name), values) for name, values in frame.items()]
        is_shielded = int(sys.modules["pandas"].__version__.split(".")[0]) >= 3
        return Opened(_of_columns(named, wanted, copies and not is_shielded)[0], frame.index, frame)
    if hasattr(data, "__arrow_c_stream__"):
        data, unusable = _exportable(data) if is_from("polars", data, "DataFrame") else (data, {})
        return Opened(_native.Table.of_stream(data.__arrow_c_stream__(), wanted, unusable))
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, Mapping):
        return Opened(*_of_columns([(str(name), values) for name, values in data.items()], wanted, copies))
    raise TypeError(f"a formula takes a data frame, a dict of columns or a path, and not {type(data).__name__}")


class Data:
    """A table for many fits. Each term's columns go to the device when a fit first uses them, and stay there.

    It takes whatever `olsgpu.fit` does. A later change to a frame or to a dict's arrays does not reach it.
    `device` is for the fits that name none.
    """

    def __init__(self, data: Any, *, device: Device = None) -> None:
        plain = opened(data, None, copies=True)
        self._opened, self.device = Opened(plain.table.resident(), plain.index, plain.owner), device

    def __repr__(self) -> str:
        return "<olsgpu.Data>"
