"""A pandas column or an array as the parts of an Arrow array. Numbers are not copied."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import is_from
from ._labels import is_missing

UNITS = ("s", "ms", "us", "ns")


@dataclass(frozen=True)
class Piece:
    kind: str
    rows: int
    values: NDArray[np.uint8]
    missing: NDArray[np.uint8] | None = None
    levels: "list[str] | Piece | None" = None


@dataclass(frozen=True)
class Column:
    name: str
    pieces: list[Piece] = field(default_factory=list)
    ordered: bool = True
    unusable: str | None = None


class Unusable(Exception):
    """It names the column's type."""


def _piece(values: NDArray[Any], missing: NDArray[np.bool_] | None = None) -> Piece:
    kind, bits = values.dtype.kind, 8 * values.dtype.itemsize
    if kind in "mM":
        if np.datetime_data(values.dtype) not in [(unit, 1) for unit in UNITS]:
            values = values.astype(f"{kind}8[s]")
        unit = np.datetime_data(values.dtype)[0].replace("u", "µ")
        name = f"Timestamp({unit})" if kind == "M" else f"Duration({unit})"
        missing = np.isnat(values) if missing is None else np.isnat(values) | missing
    elif kind == "f" and bits > 64:
        name, values = "Float64", values.astype(np.float64)
    elif kind in "biuf":
        name = {"b": "Boolean", "i": f"Int{bits}", "u": f"UInt{bits}", "f": f"Float{bits}"}[kind]
    else:
        raise Unusable(str(values.dtype))
    packed = np.require(values, values.dtype.newbyteorder("="), ("C", "A")).view(np.uint8)
    gaps = np.ascontiguousarray(missing).view(np.uint8) if missing is not None and missing.any() else None
    return Piece(name, len(values), packed, gaps)


def _coded(codes: NDArray[Any], levels: list[str] | Piece) -> Piece:
    return replace(_piece(codes, codes < 0), levels=levels)


def _factorised(values: Any) -> tuple[NDArray[Any], list[Any]]:
    """Codes, which are negative where a value is missing, and the distinct values."""
    if is_from("pandas", values, "Series"):
        codes, distinct = values.factorize()
        return codes, distinct.tolist()
    places: dict[Any, int] = {}
    found = (-1 if is_missing(value) else places.setdefault(value, len(places)) for value in values.tolist())
    return np.fromiter(found, np.int64, len(values)), list(places)


def _text(value: Any) -> str:
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return text.encode(errors="backslashreplace").decode()


def _instant(value: Any) -> Any:
    if getattr(value, "tzinfo", None) is not None:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(value, "us")


def _typed(values: list[Any]) -> Callable[[list[Any]], NDArray[Any]] | None:
    """What makes an array of such objects. None for text."""
    kinds = {type(value) for value in values}

    def are(*bases: Any) -> bool:
        return all(issubclass(kind, bases) for kind in kinds)

    if kinds and are(bool, np.bool_):
        return lambda some: np.array(some, bool)
    if kinds and are(Integral):
        low, high = min(values), max(values)
        if -(2**63) <= low and high < (2**63 if low < 0 else 2**64):
            return lambda some: np.array(some, np.int64 if low < 0 else np.uint64)
    if are(Real, Decimal, np.bool_):
        if len({float(value) for value in values}) < len(set(values)):
            raise Unusable("number, with values that differ only beyond the digits of a float64")
        return lambda some: np.array([float(value) for value in some])
    if are(datetime.date, np.datetime64):
        return lambda some: np.array([_instant(value) for value in some], "M8[us]")
    if are(datetime.timedelta):
        return lambda some: np.array(some, "m8[us]")
    return None


def _of_objects(name: str, parts: list[Any]) -> Column:
    try:
        coded = [(codes.astype(np.min_scalar_type(-len(some) - 1)), some) for codes, some in map(_factorised, parts)]
    except TypeError as error:
        raise Unusable("list, dict or the like") from error
    if convert := _typed([value for _, some in coded for value in some]):
        # The further value is for the negative codes.
        tables = [convert(some) for _, some in coded]
        tables = [np.concatenate([table, np.zeros(1, table.dtype)]) for table in tables]
        return Column(name, [_piece(table[codes], codes < 0) for table, (codes, _) in zip(tables, coded, strict=True)])
    widest = np.result_type(*(codes for codes, _ in coded))
    pieces = [_coded(codes.astype(widest, copy=False), list(map(_text, some))) for codes, some in coded]
    return Column(name, pieces, ordered=False)


def _of_series(name: str, series: Any, cuts: list[slice]) -> Column:
    kind = series.dtype
    if kind.name == "category":
        values, codes = kind.categories.tolist(), series.array.codes
        convert = _typed(values)
        is_numbers = convert is not None and convert(values).dtype.kind in "iuf"
        levels = (
            _piece(convert(values))
            if convert and is_numbers
            else [_text(value).removesuffix(" 00:00:00") for value in values]
        )
        return Column(name, [_coded(codes[cut], levels) for cut in cuts])
    if getattr(kind, "tz", None) is not None:
        return _of_array(name, series.dt.tz_convert(None).to_numpy(), cuts)
    if isinstance(kind, np.dtype) and kind.kind != "O":
        return _of_array(name, series.to_numpy(), cuts)
    parts = [series.iloc[cut] for cut in cuts]
    if kind.kind in "biuf":
        plain = getattr(kind, "numpy_dtype", None) or kind.subtype
        return Column(name, [_piece(part.to_numpy(plain, na_value=0), part.isna().to_numpy()) for part in parts])
    return _of_objects(name, parts)


def _of_array(name: str, values: Any, cuts: list[slice]) -> Column:
    mask, values = np.ma.getmask(values), np.ma.getdata(values)
    gaps = [None if mask is np.ma.nomask else mask[cut] for cut in cuts]
    parts = zip((values[cut] for cut in cuts), gaps, strict=True)
    if values.dtype.kind in "OUST":
        return _of_objects(
            name, [part if gap is None else np.where(gap, np.array(None), part.astype(object)) for part, gap in parts]
        )
    return Column(name, [_piece(part, gap) for part, gap in parts])


def column(name: str, values: Any, cuts: list[slice]) -> Column:
    """In a piece for each cut. One that cannot be used is an error only if a formula names it."""
    try:
        if is_from("pandas", values, "Series"):
            return _of_series(name, values, cuts)
        return _of_array(name, values, cuts)
    except Unusable as what:
        return Column(name, unusable=str(what))
