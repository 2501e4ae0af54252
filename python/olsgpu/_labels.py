"""Labels of clusters and groups, as 64-bit keys that are the same in every process and partition."""

import operator
from collections.abc import Sequence
from decimal import Decimal
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import is_frame, is_from, is_pandas, is_series

Keys = NDArray[np.uint64]


def column(labels: Any, what: str) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The labels as an array, and which of them are missing."""
    # A list of numbers and words would otherwise become all words.
    values = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
    if values.ndim != 1:
        raise ValueError(f"{what} must have one label for each row, but has the shape {values.shape}")
    # A missing value makes floats of integers, which would merge large ones.
    listed = next((getattr(labels, way) for way in ("to_pylist", "to_list", "tolist") if hasattr(labels, way)), None)
    has_changed = values.dtype.kind == "f" and not isinstance(labels, np.ndarray) and np.isnan(values).any()
    if listed and (has_changed or (is_series(labels) and str(labels.dtype) == "Date")):
        values = np.array(labels.astype(object) if is_from("pandas", labels, "Categorical") else listed(), object)
    if is_pandas(labels):
        return values, labels.isna().to_numpy()
    absent = np.array(list(map(is_missing, values)), bool) if values.dtype == object else np.not_equal(values, values)
    return values, absent | np.ma.getmaskarray(labels) if np.ma.isMaskedArray(labels) else absent


def is_missing(label: Any) -> bool:
    """NaN and NaT differ from themselves."""
    is_marked = label is None or label is np.ma.masked or is_from("pandas.api.typing", label, "NAType")
    return is_marked or operator.ne(label, label) is True or operator.ne(label, label) is np.True_


def dimensions(cluster: Any) -> list[Any]:
    """One column of labels, or a frame, an array or a list of two."""
    if cluster is None:
        return []
    if is_frame(cluster):
        return [cluster[name] for name in cluster.columns]
    if isinstance(cluster, list | tuple) and 0 < len(cluster) <= 2 and np.ndim(cluster[0]) > 0:
        return [labels for part in cluster for labels in dimensions(part)]
    if hasattr(cluster, "column_names"):
        return list(cluster.columns)
    if np.ndim(cluster) != 2:
        return [cluster]
    return list(
        (
            cluster
            if np.ma.isMaskedArray(cluster)
            else np.asarray(cluster, object if isinstance(cluster, list | tuple) else None)
        ).T
    )


def _key(label: Any) -> int:
    is_number = isinstance(label, int | float | Decimal | np.integer | np.floating | np.bool_)
    if is_number and label % 1 == 0 and -(2**63) <= int(label) < 2**64:
        return int(label) % 2**64
    text = f"{isinstance(label, str)}{float(label) if isinstance(label, np.floating) else label.normalize() if isinstance(label, Decimal) else label}"
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest(), "little")


def keys(values: NDArray[Any]) -> Keys:
    """A whole number is its own key, whatever its type. Any other label is hashed."""
    if values.dtype.kind in "biu":
        return np.require(values, np.uint64, ("C", "A"))
    if values.dtype.kind in "mM":
        return values.astype(f"{values.dtype.kind}8[ns]").astype(np.uint64)
    labels = values.tolist()
    known = {label: _key(label) for label in set(labels)}
    return np.fromiter(map(known.__getitem__, labels), np.uint64, len(labels))


def distinct(values: NDArray[Any], of_values: Keys) -> dict[int, Any]:
    """Each key and its label, in the order in which they first occur."""
    starts = np.flatnonzero(np.r_[len(values) > 0, of_values[1:] != of_values[:-1]])
    firsts = np.sort(starts[np.unique(of_values[starts], return_index=True)[1]])
    labels = list(values[firsts]) if values.dtype.kind in "mM" else values[firsts].tolist()
    return dict(zip(of_values[firsts].tolist(), labels, strict=True))


def _numbers(texts: Sequence[str]) -> Sequence[Any]:
    """The numbers that they spell, if all do so in Python's own way."""
    try:
        numbers = [int(text) if text.lstrip("-").isdigit() else float(text) for text in texts]
    except ValueError:
        return texts
    return numbers if all(str(number) == text for number, text in zip(numbers, texts, strict=True)) else texts


def typed(columns: Sequence[Sequence[str]]) -> list[Any]:
    """Labels as the native half spells them, column by column. Those of several columns become tuples."""
    found = [_numbers(texts) for texts in columns]
    return list(found[0]) if len(found) == 1 else list(zip(*found, strict=True))
