"""Runs our benchmarks and the peers on the same data, and writes the tables and plots for the docs.

    python3 benches/compare --bench PATH OUT     measure into OUT, then report
    python3 benches/compare OUT                  report again from what OUT holds

PATH is the built `gpu` benchmark. `--part` picks among the pages. The dense one needs a CUDA card, PyTorch,
CuPy and scikit-learn. The sparse one needs SciPy, and CuPy if there is a card. The one on
many fits and Python needs our wheel and scikit-learn, and PyTorch if there is a card.
"""

import argparse
import csv
import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import sparse
import tables
from results import Results, Row


def bench(program: Path, *arguments: str, **environment: str) -> list[Row]:
    run = subprocess.run(
        [program, *arguments], check=True, stdout=subprocess.PIPE, text=True, env={**os.environ, **environment}
    )
    return list(csv.DictReader(run.stdout.splitlines(), delimiter="\t"))


def cold_starts(program: Path) -> list[Row]:
    """New processes with no compiled kernel anywhere, and then with only our own pipeline cache."""
    with tempfile.TemporaryDirectory() as cache:
        return [
            {"cache": state, **bench(program, "cold", OLSGPU_CACHE_DIR=cache, __GL_SHADER_DISK_CACHE="0")[0]}
            for state in ("empty", "filled")
        ]


def measure(program: Path, saved: Path) -> None:
    import peers

    results: dict[str, list[Row]] = {}
    with tempfile.TemporaryDirectory() as data:
        steps: dict[str, Callable[[], list[Row]]] = {
            "ceilings": lambda: bench(program, "ceilings"),
            # Without the cache, so that the defaults are what is measured.
            "fits": lambda: bench(program, "fits", "--dump", data, OLSGPU_CACHE_DIR=""),
            "peers": lambda: peers.measure(Path(data)),
            "sweep": lambda: bench(program, "sweep", OLSGPU_CACHE_DIR=""),
            "cold": lambda: cold_starts(program),
        }
        for name, step in steps.items():
            print(f"measuring {name}", flush=True)
            results[name] = step()
            saved.write_text(json.dumps(results, indent=0))


def compare_dense(program: Path | None, out: Path) -> None:
    import plots

    saved = out / "results.json"
    if program:
        measure(program, saved)
    results = Results(**json.loads(saved.read_text()))
    (out / "benchmarks.md").write_text(tables.page(results))
    plots.by_k(results, out / "time-by-k.svg")
    plots.by_workgroup(results, out / "time-by-workgroup.svg")


def compare_sparse(program: Path | None, out: Path) -> None:
    saved = out / "sparse.json"
    if program:
        with tempfile.TemporaryDirectory() as data:
            ours = bench(program, "sparse", "--dump", data, OLSGPU_CACHE_DIR="")
            saved.write_text(json.dumps(ours, indent=0))
            saved.write_text(json.dumps(ours + sparse.measure(Path(data), ours), indent=0))
    (out / "sparse-benchmarks.md").write_text(sparse.page(json.loads(saved.read_text())))


def compare_many(program: Path | None, out: Path) -> None:
    import many

    saved = out / "many.json"
    if program:
        with tempfile.TemporaryDirectory() as data:
            ours = bench(program, "groups", "--dump", data, OLSGPU_CACHE_DIR="")
            saved.write_text(json.dumps(many.measure(Path(data), ours), indent=0))
    (out / "many-benchmarks.md").write_text(many.page(json.loads(saved.read_text())))


def compare_jobs(program: Path | None, out: Path) -> None:
    saved = out / "jobs.json"
    if program:
        import jobs

        with tempfile.TemporaryDirectory() as data:
            ours = bench(program, "jobs", "--dump", data, OLSGPU_CACHE_DIR="")
            saved.write_text(json.dumps(ours, indent=0))
            saved.write_text(json.dumps(ours + jobs.measure(Path(data)), indent=0))
    (out / "job-benchmarks.md").write_text(tables.jobs_page(json.loads(saved.read_text())))


def main() -> None:
    parts = {"dense": compare_dense, "jobs": compare_jobs, "sparse": compare_sparse, "many": compare_many}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bench", type=Path)
    parser.add_argument("--part", choices=parts, action="append")
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for part in options.part or parts:
        parts[part](options.bench and options.bench.resolve(), options.out)


main()
