"""The parts that have no peer: the tests, the card's ceilings, a new process, and workgroup sizes."""

import os
import re
import subprocess
import time
from collections.abc import Iterator

from measure import Setup
from results import Row

#: The beginnings of variants' names.
STAGES = {
    "gram, f32": ("gram_registers_f32_k8_", "gram_tiles_f32_k32_", "gram_tiles_f32_k128_"),
    "gram, f64": ("gram_registers_f64_k8_", "gram_tiles_f64_k32_", "gram_tiles_f64_k128_"),
    "reduce and invert": ("reduce_f32_to_f64_k64_", "invert_whole_f64_k64_", "invert_whole_f64_k128_"),
    "project": ("project_fused_f32_to_f64_k32_", "project_fused_f64_k32_", "project_explicit_f32_k32_"),
}


def tests(setup: Setup) -> Iterator[Row]:
    """The snapshots stay in the repository, and need no GPU."""
    start, command = time.perf_counter(), [str(setup.programs / "test"), "--quiet", "--skip", "snapshots"]
    ran = subprocess.run(
        command, check=False, capture_output=True, text=True, env={**os.environ, "OLSGPU_CACHE_DIR": ""}, timeout=240
    )
    passed = re.search(r"test result: ok. (\d+) passed", ran.stdout)
    if ran.returncode or not passed:
        raise RuntimeError(f"the tests failed:\n{ran.stdout}{ran.stderr}")
    yield Row("library", "gpu", 1e3 * (time.perf_counter() - start), note=passed[1])


def ceilings(setup: Setup) -> list[Row]:
    return setup.bench("ceilings")


def cold(setup: Setup) -> Iterator[Row]:
    """New processes with no compiled kernel anywhere, and then with only our own pipeline cache."""
    for state in ("empty", "filled"):
        for row in setup.bench("cold", OLSGPU_CACHE_DIR=str(setup.folder), __GL_SHADER_DISK_CACHE="0"):
            yield Row(row.case, state, row.ms)


def sweep(setup: Setup) -> list[Row]:
    return setup.bench("sweep", "--only", ",".join(name for names in STAGES.values() for name in names))
