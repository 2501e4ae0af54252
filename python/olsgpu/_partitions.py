"""The partitions of several Dask collections, from one graph, so that their rows pair up.

A shuffle leaves rows in the order in which they arrive, so two runs of it differ. Dask optimises each collection on its
own, and would give X and y a shuffle each, or group their files differently. Here they share every task that they can.
"""

from __future__ import annotations

from typing import Any, Literal

from dask.base import collections_to_expr
from dask.core import flatten
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.tokenize import tokenize

from ._arrays import is_from, is_pandas
from ._errors import DataError

# Why the rows of a partition may be in different orders, so that its index has to prove that they are not.
Doubt = Literal["shuffled", "persisted"] | None

# How Dask names the tasks that give out the rows of a data frame's shuffle or join.
_SHUFFLES = ("diskshuffle-", "p2pshuffle-", "taskshuffle-", "simpleshuffle-", "hashjoinp2p-", "broadcastjoin-")


def is_array(data: Any) -> bool:
    return is_from("dask.array", data, "Array")


def _unpaired(doubt: Doubt, problem: str) -> DataError:
    return DataError(
        f"X and the other collections were {doubt} separately, and {problem}, so their rows cannot be paired. "
        "Take them all from one data frame or array, as in fit(frame[columns], frame.y) or fit(array[:, 1:], array[:, 0])"
    )


def check_order(doubt: Doubt, part: tuple[Any, ...]) -> None:
    """`rows` checks that the indexes are equal, which proves nothing about rows that have the same label."""
    if doubt and not all(data.index.is_unique for data in part if is_pandas(data)):
        raise _unpaired(doubt, "their index repeats")


def _by_rows(data: Any, x: Any, what: str) -> Any:
    """An array as blocks of whole rows, which are those of X if the lengths are known."""
    if data.ndim == 2 and data.numblocks[1] > 1:
        data = data.rechunk({1: -1})
    # An unknown length is NaN, which neither equals nor differs from any by more than zero.
    if is_array(x) and abs(data.shape[0] - x.shape[0]) > 0:
        raise DataError(f"{what} has {data.shape[0]} rows, but X has {x.shape[0]}")
    return data.rechunk({0: x.chunks[0]}) if is_array(x) and data.shape[0] == x.shape[0] else data


def _origins(expression: Any) -> frozenset[str]:
    """The nearest steps behind a frame that read rows or move them between partitions."""
    from dask.dataframe.dask_expr._expr import Blockwise

    found, seen, left = set(), set(), [expression]
    while left:
        step = left.pop()
        if step._name in seen or step.ndim == 0:
            continue
        seen.add(step._name)
        if isinstance(step, Blockwise) and step.dependencies():
            left.extend(step.dependencies())
        else:
            found.add(step._name)
    return frozenset(found)


def _have_one_origin(expressions: list[Any]) -> bool:
    return len(set(map(_origins, expressions))) == 1


def _planned(frames: list[Any], blocks: set[int]) -> list[Any]:
    """The frames' expressions, ready to run beside arrays that have these numbers of blocks."""
    if not frames:
        return []
    together = collections_to_expr(frames)
    optimised = list(together.optimize(fuse=len(frames) == 1).operands)
    if _have_one_origin(optimised) and len({plan.npartitions for plan in optimised} | blocks) == 1:
        return optimised
    # As they were written, a step that they share has one name, and so runs once.
    return list(together.lower_completely().operands)


def _shuffles(graph: Any) -> frozenset[str]:
    names = {key[0] for key in graph if isinstance(key, tuple) and key and isinstance(key[0], str)}
    return frozenset(name for name in names if name.startswith(_SHUFFLES))


def _persisted(expression: Any) -> frozenset[str]:
    from dask.dataframe.dask_expr.io import FromGraph

    return frozenset(step._name for step in expression.find_operations(FromGraph))


def _doubt(frames: list[Any], plans: list[Any], graphs: list[Any]) -> Doubt:
    has_arrays = len(plans) < len(graphs)
    if len(graphs) == 1 or (not has_arrays and _have_one_origin(plans)):
        return None
    if len(set(map(_shuffles, graphs))) == 1:
        return "persisted" if len(set(map(_persisted, plans))) > 1 else None
    # A merge or `reset_index` numbers the rows as they come, which gives equal indexes whatever the order.
    if has_arrays or any(name is None for frame in frames for name in frame._meta.index.names):
        raise _unpaired("shuffled", "have no named index to check")
    return "shuffled"


def partitions(given: list[tuple[str, Any]]) -> tuple[list[list[Delayed]], Doubt]:
    """For each collection, of which X is the first, its partitions. Each comes with what to call it in a message."""
    for what, data in given:
        if not (is_array(data) or is_from("dask.dataframe", data, "DataFrame", "Series", "Index")):
            raise TypeError(f"{what} must be a Dask array or data frame, or the name of a column of X")
    collections = [_by_rows(data, given[0][1], what) if is_array(data) else data for what, data in given]
    arrays, frames = list(filter(is_array, collections)), [data for data in collections if not is_array(data)]
    plans = _planned(frames, {array.numblocks[0] for array in arrays})
    each_plan = iter(plans)
    ready = [data if is_array(data) else next(each_plan) for data in collections]

    keys = [list(flatten(data.__dask_keys__())) for data in ready]
    for (what, _), own in zip(given, keys, strict=True):
        if len(own) != len(keys[0]):
            raise DataError(f"{what} has {len(own)} partitions, but X has {len(keys[0])}: give them the same ones")
    graphs = [data.__dask_graph__() for data in ready]
    doubt = _doubt(frames, plans, graphs)

    name = f"olsgpu-partitions-{tokenize([own[0] for own in keys])}"
    layered = (
        graph if isinstance(graph, HighLevelGraph) else HighLevelGraph.from_collections(own[0][0], graph)
        for graph, own in zip(graphs, keys, strict=True)
    )
    merged = HighLevelGraph.merge(*layered)
    if arrays:
        merged = arrays[0].__dask_optimize__(merged, keys)
    graph = HighLevelGraph.from_collections(name, dict(merged))
    return [[Delayed(key, graph, layer=name) for key in own] for own in keys], doubt
