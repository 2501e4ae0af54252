"""Writes the page of measured figures."""

from collections.abc import Iterable

from results import WIDTHS, Results, Row, kernel_ms

Cell = str | int | float


def table(heading: list[str], rows: Iterable[list[Cell]]) -> str:
    def text(cell: Cell) -> str:
        return f"{cell:,.{3 if cell < 0.1 else 2 if cell < 100 else 0}f}" if isinstance(cell, float) else str(cell)

    lines = [heading, ["---"] * len(heading), *([text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def ratio(theirs: float, ours: float) -> str:
    """How many times faster we are, in bold where we lose."""
    return f"{theirs / ours:.2f}×" if theirs >= ours else f"**{theirs / ours:.2f}×**"


def against(results: Results, case: str, peer: str, name: str) -> str:
    def row(k: int) -> list[Cell]:
        ours, theirs = results.ms(case, k), results.ms(peer, k)
        return [k, ours, theirs, ratio(theirs, ours)]

    return table(["k", "olsgpu", name, "speed-up"], map(row, results.widths(case)))


def resident(results: Results) -> str:
    def row(k: int) -> list[Cell]:
        fit, torch = results.row("resident-f32", k), results.row("torch-f32", k)
        ours, theirs = float(fit["ms"]), float(torch["ms"])
        times: list[Cell] = [ours, theirs, ratio(theirs, ours), results.ms("cupy-f32", k)]
        device: list[Cell] = [kernel_ms(fit), kernel_ms(fit, "gram"), results.floor_ms(k)]
        return [k, *times, *device, f"{fit['agreed']} ({fit['claimed']})", torch["agreed"]]

    heading = ["k", "olsgpu", "PyTorch", "speed-up", "CuPy", "our kernels", "gram alone", "floor"]
    return table([*heading, "our digits (claimed)", "PyTorch's digits"], map(row, WIDTHS))


def layouts(results: Results) -> str:
    def row(case: str, k: int) -> list[Cell]:
        power, ms = next(width for width in WIDTHS if width >= k), results.ms(case, k)
        return [case, k, ms, f"{ms / results.ms('resident-f32', power):.2f}×"]

    rows = (row(case, k) for case in ("unaligned", "column-major") for k in results.widths(case))
    return table(["layout", "k", "olsgpu", "of the row-major time at the next power of two"], rows)


def harder(results: Results) -> str:
    def row(case: str, label: str, k: int) -> list[Cell]:
        fit = results.row(case, k)
        return [label, k, float(fit["ms"]), fit["precision"], fit["claimed"]]

    cases = {
        "close-fit": "f32, R² = 0.999, a third of β zero",
        "extended": "f64, two columns within 10⁻⁷",
        "widest": "f32",
    }
    rows = (row(case, label, k) for case, label in cases.items() for k in results.widths(case))
    return table(["problem", "k", "olsgpu", "precision", "digits claimed"], rows)


def bandwidth(results: Results) -> str:
    def share(k: int, ms: float) -> str:
        return f"{results.read_ms(k) / ms:.0%}"

    passes = {int(rows[0]["k"]): rows for name, rows in results.families().items() if "fused_f32_to_f64" in name}
    fused = {k: next(float(row["ms"]) for row in rows if row["chosen"] == "true") for k, rows in passes.items()}
    gram: list[Cell] = ["gram", *(share(k, kernel_ms(results.row("resident-f32", k), "gram")) for k in WIDTHS)]
    return table(["k", *map(str, WIDTHS)], [gram, ["residual pass", *(share(k, fused[k]) for k in WIDTHS)]])


def inverse(results: Results) -> str:
    def row(k: int) -> list[Cell]:
        ours, theirs = results.ms("inverse", k), results.ms("torch-inverse", k)
        return [k, ours, kernel_ms(results.row("inverse", k)), theirs, ratio(theirs, ours)]

    return table(["k", "olsgpu", "our kernels", "`torch.linalg.inv`", "speed-up"], map(row, results.widths("inverse")))


def bucket(family: str) -> str:
    """The two gram templates that have the same bucket compete for it."""
    return family.replace("gram_cooperative", "gram_tiles")


def sweep(results: Results) -> str:
    rows: list[list[Cell]] = []
    for family, timings in results.families().items():
        rivals = [row for row in results.sweep if bucket(row["family"]) == bucket(family)]
        best = min(float(row["ms"]) for row in rivals)
        default = next((float(row["ms"]) for row in timings if row["chosen"] == "true"), None)
        marks = ["**" if row["chosen"] == "true" else "" for row in timings]
        sizes = (f"{m}{row['workgroup']}: {float(row['ms']):.3f}{m}" for row, m in zip(timings, marks, strict=True))
        rows.append([f"`{family}`", timings[0]["k"], ", ".join(sizes), f"{default / best - 1:.0%}" if default else ""])
    return table(["variants", "k", "workgroup size: ms, the default in bold", "default over the best"], rows)


def page(results: Results) -> str:
    cold: list[list[Cell]] = [
        [row["cache"], *(float(row[x]) for x in ("open", "first", "idle"))] for row in results.cold
    ]
    large, small = results.ms("host-8x", 32), results.ms("host-f32", 32)
    return f"""# Benchmarks

Written by `benches/compare` from one run on an {results.device}. [Performance](performance.md) has the method
and the command. Times are in milliseconds, X has 2²⁸ values, and a bold speed-up is a loss.

Through wgpu the card reads {results.bytes_per_ms / 1e9:.2f} TB/s and does
{results.multiply_adds_per_ms / 1e9:.1f} trillion f32 multiply-adds a second.

![Time against k](time-by-k.svg)

## f32 on the device

{resident(results)}

The share of the read bandwidth that a kernel reaches, counting X and y once:

{bandwidth(results)}

{layouts(results)}

{harder(results)}

## f64 on the device

{against(results, "resident-f64", "torch-f64", "PyTorch")}

## f32 from host memory

{against(results, "host-f32", "torch-host", "PyTorch from NumPy")}

8 GiB at k = 32 takes {large:,.0f} ms, {large / 8 / small:.2f} times as long a row as 1 GiB. The device's allocator then
holds {results.ms("host-8x-MiB", 32):.0f} MiB, staging included.
scikit-learn takes {results.ms("sklearn", 32):,.0f} ms for 1 GiB at k = 32.

## The inverse in f64

Ours includes the rank check and the error estimate, and PyTorch's has neither.

{inverse(results)}

## The CPU engine

{against(results, "cpu-f32", "numpy-f32", "NumPy, f32")}

{against(results, "cpu-f64", "numpy-f64", "NumPy, f64")}

## A new process

At k = 32 on the device, with the driver's own shader cache off. Each fit follows a second of idleness.

{table(["our pipeline cache", "opening the device", "first fit", "next fit"], cold)}

## Workgroup sizes

![Time against workgroup size](time-by-workgroup.svg)

{sweep(results)}
"""


JOBS = {
    "plain": "the plain fit",
    "weights": "weights",
    "hc1": "HC1",
    "hc3": "HC3",
    "newey-west": "Newey-West, 8 lags",
    "clusters": "84,000 clusters",
    "two-way": "two-way, with 30 more",
}


def jobs_page(rows: list[Row]) -> str:
    found = {(row["job"], row["place"]): row for row in rows}

    def ms(job: str, place: str) -> float:
        return float(found[job, place]["ms"])

    def on_device(job: str) -> list[Cell]:
        ours, theirs = found[job, "resident"], found[job, "torch"]
        digits = [f"{row['digits']}; {row['std_error_digits']}" for row in (ours, theirs)]
        speed_up = ratio(ms(job, "torch"), ms(job, "resident"))
        return [JOBS[job], ms(job, "resident"), kernel_ms(ours), digits[0], ms(job, "torch"), digits[1], speed_up]

    def from_host(job: str) -> list[Cell]:
        pairs = ((ms(job, place), f"{ms(job, place) / ms('plain', place):.2f}×") for place in ("host", "cpu"))
        return [JOBS[job], *(cell for pair in pairs for cell in pair)]

    heading = ["job", "olsgpu", "our kernels", "our digits", "PyTorch", "its digits", "speed-up"]
    return f"""# Benchmarks of weights and robust errors

Written by `benches/compare` from one run on an {found["machine", "gpu"]["precision"]}. [Performance](performance.md) has the
method and the command. X is 1 GiB of realistic f32 with 32 columns. Times are in milliseconds, and a bold speed-up is a loss.
Digits are those of the worst coefficient, and of the worst standard error.

## From a dataset on the device

{table(heading, map(on_device, JOBS))}

Ordering the rows by the 84,000 clusters takes {ms("ordering", "cpu"):.1f} ms, once.

## From host memory

These include checking the weights and ordering the clusters. The CPU engine has {ms("machine", "gpu"):.0f} cores.

{table(["job", "the GPU", "over the plain fit", "the CPU engine", "over the plain fit"], map(from_host, JOBS))}
"""
