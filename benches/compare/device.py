"""The parts that have no peer: the tests, the card's ceilings, a new process, and workgroup sizes."""

import importlib
import os
import re
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
from frames import clustered
from measure import Setup
from panels import KINDS, panel
from results import Row

#: The beginnings of variants' names.
STAGES = {
    "gram, f32": ("gram_registers_f32_k8_", "gram_tiles_f32_k32_", "gram_tiles_f32_k128_"),
    "gram, f64": ("gram_registers_f64_k8_", "gram_tiles_f64_k32_", "gram_ring_f64_k32_", "gram_ring_f64_k128_"),
    "reduce and invert": ("reduce_f32_to_f64_k64_", "invert_whole_f64_k64_", "invert_whole_f64_k128_"),
    "project": ("project_fused_f32_to_f64_k32_", "project_fused_f64_k32_", "project_explicit_f32_k32_"),
}


def tests(setup: Setup) -> Iterator[Row]:
    """The snapshots stay in the repository, and need no GPU. With many threads, the longest tests start at once."""
    command = [str(setup.programs / "test"), "--quiet", "--skip", "snapshots", "--test-threads", "48"]
    variables, start = {**os.environ, "OLSGPU_CACHE_DIR": ""}, time.perf_counter()
    with ThreadPoolExecutor() as pool:
        prepared, frame = pool.submit(prepare_later_parts, setup), pool.submit(clustered, setup.scaled(10**7))
        ran = subprocess.run(command, check=False, capture_output=True, text=True, env=variables, timeout=240)
    prepared.result()
    frame.result()
    count = re.search(r"test result: ok. ([1-9]\d*) passed", ran.stdout)
    if ran.returncode or not count:
        raise RuntimeError(f"the tests failed with status {ran.returncode}:\n{ran.stdout}{ran.stderr}")
    yield Row("library", "gpu", 1e3 * (time.perf_counter() - start), note=count[1])


def prepare_later_parts(setup: Setup) -> None:
    """Slow imports and the panels, which can be made while nothing is timed. A missing peer fails its own part."""
    for name in ("torch", "cupyx.scipy.sparse", "cupy.linalg", "pyfixest", "polars_ols", "matplotlib.figure"):
        with suppress(ImportError):
            importlib.import_module(name)
    if setup.has_card:
        # The peers always have a CUDA context open, which keeps the card's clocks up. Ours are timed beside it too.
        setup.tensor(np.zeros(1))
    for kind in KINDS:
        panel(kind, setup.scaled(10**7))
    panel("movers", setup.scaled(10**7), has_counts=True)


def ceilings(setup: Setup) -> list[Row]:
    return setup.bench("ceilings")


def cold(setup: Setup) -> Iterator[Row]:
    """New processes with no compiled kernel anywhere, and then with only our own pipeline cache."""
    for state in ("empty", "filled"):
        for row in setup.bench("cold", OLSGPU_CACHE_DIR=str(setup.folder), __GL_SHADER_DISK_CACHE="0"):
            yield Row(row.case, state, row.ms)


def sweep(setup: Setup) -> list[Row]:
    return setup.bench("sweep", "--only", ",".join(name for names in STAGES.values() for name in names))
