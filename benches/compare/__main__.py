"""Runs the tests, measures our benchmarks and the peers on the same data, and writes the page and its plots.

    python3 benches/compare --programs FOLDER OUT     measure, and write into OUT
    python3 benches/compare OUT                       write the page again from the saved results

FOLDER comes from scripts/pack. With a CUDA card the parts are those of the page's first half, and otherwise those of its
second. The rest keep their results from OUT, or else from results.json beside this file. All is saved after each part.
"""

import argparse
import importlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

import results
from measure import Setup

#: Each part's module and function. They are imported as they run, so a missing peer costs only its own part.
PARTS = {
    "card": {
        "tests": "device.tests",
        "dense": "dense.measure",
        "jobs": "jobs.measure",
        "groups": "many.groups",
        "responses": "many.responses",
        "rolling": "many.rolling",
        "logit": "logit.measure",
        "sparse": "sparse.measure",
        "effects": "effects.on_card",
        "data": "frames.further_fits",
        "ceilings": "device.ceilings",
        "cold": "device.cold",
        "sweep": "device.sweep",
        "pyfixest": "effects.pyfixest",
    },
    "small": {"fixest": "effects.beside_fixest", "frame": "frames.beside_statsmodels", "files": "files.measure"},
}
PEERS = re.compile("torch|cupy.*|numpy|scipy|statsmodels|polars|polars.ols|pyfixest")


@cache
def describe(has_card: bool, rscript: str) -> str:
    def printed(*command: str) -> str:
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["an unnamed processor"]
    hardware = f"{len(os.sched_getaffinity(0))} cores ({processor[0]})"
    peers = sorted({f"{each.name} {each.version}" for each in distributions() if PEERS.fullmatch(each.name)})
    if has_card:
        card, driver = printed("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader").split(", ")
        hardware = f"an {card} with driver {driver}, and {hardware}"
    elif shutil.which(rscript):
        peers.append("fixest " + printed(rscript, "-e", 'cat(format(packageVersion("fixest")))'))
    return f"{hardware}.\nThe peers are {', '.join(peers)}"


def write(machines: dict[str, results.Machine], out: Path) -> None:
    import page
    import plots

    (out / "benchmarks.md").write_text(page.page(**machines))
    if "dense" in machines["card"].parts:
        plots.by_k(machines["card"], out / "time-by-k.svg")
    if "sweep" in machines["card"].parts:
        plots.by_workgroup(machines["card"], out / "time-by-workgroup.svg")


def main() -> None:
    everything = PARTS["card"] | PARTS["small"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--programs", type=Path)
    parser.add_argument("--parts", choices=everything, nargs="+")
    parser.add_argument("--halvings", type=int, default=0, help="halve the sizes so many times, to try it out")
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    saved, has_card, failed = options.out / "results.json", shutil.which("nvidia-smi") is not None, []
    machines = results.load(saved if saved.exists() else Path(__file__).with_name("results.json"))
    parts = (options.parts or PARTS["card" if has_card else "small"]) if options.programs else []
    for part in parts:
        machine, start = machines["card" if part in PARTS["card"] else "small"], time.perf_counter()
        machine.description, machine.parts[part] = describe(has_card, options.rscript), []
        module, function = everything[part].split(".")
        try:
            with tempfile.TemporaryDirectory() as folder:
                setup = Setup(options.programs.resolve(), Path(folder), has_card, options.halvings, options.rscript)
                for row in getattr(importlib.import_module(module), function)(setup):
                    machine.parts[part].append(row)
                    results.save(machines, saved)
        except Exception:  # noqa: BLE001 (whatever a peer raises, the other parts still run)
            traceback.print_exc()
            # A row that came before a failed check cannot be trusted.
            print("Discarded:", *machine.parts.pop(part), sep="\n")
            failed.append(part)
        results.save(machines, saved)
        print(f"{part}: {time.perf_counter() - start:.0f} s", flush=True)
    write(machines, options.out)
    sys.exit(f"These parts failed: {', '.join(failed)}" if failed else 0)


main()
