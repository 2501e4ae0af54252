"""Writes the page of measured figures."""

from collections.abc import Iterable

from dense import IN_FULL, INVERTED, WIDTHS
from panels import KINDS
from results import Machine, Row

#: The work, its part and case, our engine, and the peer's.
Line = tuple[str, str, str, str, str]

PEERS = {
    "torch": "PyTorch",
    "torch-host": "PyTorch",
    "cupy": "CuPy",
    "numpy": "NumPy",
    "scipy": "SciPy",
    "polars": "Polars and NumPy",
    "library": "our library",
}
JOBS = {
    "plain": "none",
    "weights": "weights",
    "hc1": "HC1",
    "hc3": "HC3",
    "newey-west": "Newey-West, 8 lags",
    "clusters": "84,000 clusters",
    "two-way": "two-way, with 30 more",
}
PRODUCTS = {
    "even-100000": "A·A, 10⁵ rows of 16",
    "even-1000000": "A·A, 10⁶ rows of 8",
    "power-law-100000": "A·A, 10⁵ rows of 16 on average",
    "power-law-1000000": "A·A, 10⁶ rows of 8 on average",
    "dsmm": "dense × CSC, 256 × 10⁵, 16 a column",
}
PLACES = {"gpu": "on the device", "host": "from host memory", "cpu": "on the CPU"}


def table(heading: list[str], rows: Iterable[list[str]]) -> str:
    """Columns with nothing in them are left out."""
    columns = [[name, "---", *cells] for name, *cells in zip(heading, *rows, strict=True) if any(cells) or not name]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def number(ms: float) -> str:
    return f"{ms:,.{2 if ms < 10 else 1 if ms < 100 else 0}f}"


def time(row: Row | None) -> str:
    return number(row.ms) if row else "not measured"


def ratio(theirs: Row | None, ours: Row | None) -> str:
    if not (theirs and ours):
        return ""
    times = theirs.ms / ours.ms
    return f"{times:.{2 if times < 10 else 0}f}×"


def beside(machine: Machine, lines: Iterable[Line]) -> str:
    def cells(work: str, part: str, case: str, engine: str, peer: str) -> list[str]:
        ours, theirs = machine.row(part, case, engine), machine.row(peer if peer == "pyfixest" else part, case, peer)
        own, other = (row or Row(case, "", 0) for row in (ours, theirs))
        speed_up = f"**{ratio(theirs, ours)}**" if 0 < other.ms < own.ms else ratio(theirs, ours)
        kernels = number(own.kernel_ms) if own.kernels and engine == "gpu" else ""
        their_cells = [PEERS.get(peer, peer), time(theirs) if peer else "", other.digits, other.note]
        return [work, time(ours), kernels, own.digits, own.note, *their_cells, speed_up]

    heading = [
        "",
        "olsgpu",
        "in kernels",
        "digits",
        "memory",
        "peer",
        "its time",
        "its digits",
        "its memory",
        "speed-up",
    ]
    return table(heading, [cells(*line) for line in lines])


def dense(card: Machine) -> str:
    def read(case: str) -> str:
        return time(card.row("ceilings", case, "gpu"))

    resident: list[Line] = [
        *((f"{kind}, k = {k}", "dense", f"{kind}-{k}", "gpu", "torch") for kind in ("f32", "f64") for k in WIDTHS),
        ("f32, k = 32", "dense", "f32-32", "gpu", "cupy"),
        *((f"f32 by columns, k = {k}", "dense", f"columns-{k}", "gpu", "torch") for k in IN_FULL),
        *((f"the inverse alone, f64, k = {k}", "dense", f"inverse-{k}", "gpu", "torch") for k in INVERTED),
    ]
    from_host: list[Line] = [
        *((f"the GPU, f32, k = {k}", "dense", f"f32-{k}", "host", "torch-host") for k in IN_FULL),
        *((f"the CPU, {t}, k = {k}", "dense", f"{t}-{k}", "cpu", "numpy") for t in ("f32", "f64") for k in IN_FULL),
        ("Python's `fit`, f32, k = 32", "dense", "f32-32", "python", "numpy"),
    ]
    return f"""### The plain fit

X has 2²⁸ values. Through wgpu the card reads 1 GiB in {read("read")} ms, and does 10¹⁰ multiply-adds in {read("f32")} ms
in f32 and {read("f64")} ms in f64.

With the data on the device:

{beside(card, resident)}

![Time against k](time-by-k.svg)

With the data in host memory:

{beside(card, from_host)}"""


def jobs(card: Machine) -> str:
    def from_host(job: str) -> list[str]:
        pairs = ((card.row("jobs", job, place), card.row("jobs", "plain", place)) for place in ("host", "cpu"))
        return [JOBS[job], *(cell for own, plain in pairs for cell in (time(own), ratio(own, plain)))]

    return f"""### Weights and robust errors

1 GiB of f32 with 32 columns, in a dataset on the device:

{beside(card, ((work, "jobs", job, "gpu", "torch") for job, work in JOBS.items()))}

From host memory, which includes checking the weights and ordering the clusters. Ordering the 84,000 takes
{time(card.row("jobs", "ordering", "cpu"))} ms, and a dataset does it once.

{table(["", "the GPU", "over the first row", "the CPU", "over the first row"], map(from_host, JOBS))}"""


def formulas(card: Machine) -> str:
    def further(kind: str) -> list[str]:
        return [f"`{kind}`", *(time(card.row("effects", kind, engine)) for engine in ("gpu", "tenth", "cpu"))]

    panels: list[Line] = [
        *((f"`{kind}`, 10⁷ rows", "effects", kind, "host", "pyfixest") for kind in KINDS),
        ("Poisson on `movers`, 10⁵ rows", "effects", "poisson-tenth", "host", "pyfixest"),
        ("Poisson on `movers`, 10⁶ rows", "effects", "poisson", "host", ""),
        ("Poisson on `movers`, 10⁷ rows", "effects", "poisson-tenfold", "host", ""),
    ]
    terms = {"numbers": "nine numbers", "dummies": "with 49 dummies", "absorbed": "with those absorbed"}
    return f"""### Absorbed effects and families

Ten regressors, with worker, firm and year effects, clustered by firm, from a pandas frame:

{beside(card, panels)}

{table(["", "another model on the same `Data`", "a tenth of the rows", "on the CPU"], map(further, KINDS))}

A further clustered fit on a `Data` of 10⁷ rows:

{beside(card, ((work, "data", case, "gpu", "") for case, work in terms.items()))}

1 GiB of f32 with 32 columns, on the device:

{beside(card, [("logit", "logit", "logit", "gpu", "torch")])}"""


def many(card: Machine) -> str:
    lines: list[Line] = [
        ("10⁵ groups of 256 × 8, uniform f32, on the device", "groups", "friendly", "gpu", "torch"),
        ("the same, realistic", "groups", "real", "gpu", "torch"),
        ("with HC1", "groups", "real-hc1", "gpu", ""),
        ("on the CPU", "groups", "real", "cpu", "numpy"),
        ("Python's `fit_groups`, from host memory", "groups", "real", "python", "library"),
        ("100 responses, 2²¹ × 32, f32, on the device", "responses", "responses", "gpu", "torch"),
        *((f"rolling, {where}", "rolling", "rolling", place, "polars-ols") for place, where in PLACES.items()),
    ]
    return f"""### Many fits

The rolling fits are of 5,000 series of 2,500 rows, in f64, with five columns and windows of 250.

{beside(card, lines)}"""


def sparse(card: Machine) -> str:
    def lines(engine: str, peer: str, of_fit: str) -> list[Line]:
        fit = ("a fit from host memory: n = 10⁶, k = 2,000, 10 a row", "sparse", "fit", of_fit, "scipy")
        return [*((work, "sparse", case, engine, peer) for case, work in PRODUCTS.items()), fit]

    return f"""### Sparse matrices

The values are f32. "On average" means row lengths from Pareto's distribution with an index of 1.5. The products have their
operands and result on the device, and CuPy calls cuSPARSE:

{beside(card, lines("gpu", "cupy", "host"))}

On the CPU, where SciPy uses one core and leaves each row's columns unsorted:

{beside(card, lines("cpu", "scipy", "cpu"))}"""


def kernels(card: Machine) -> str:
    def cold(state: str) -> list[str]:
        return [state, *(time(card.row("cold", case, state)) for case in ("open", "first", "idle"))]

    return f"""### A new process, and workgroup sizes

1 GiB of f32 with 32 columns, on the device, with the driver's own shader cache off. Each fit follows a second of idleness.

{table(["our pipeline cache", "opening the device", "first fit", "next fit"], map(cold, ("empty", "filled")))}

A circle marks the variant that the runtime picks. The f32 `tiles` kernels have none, as this card's matrix units take their place.

![Time against workgroup size](time-by-workgroup.svg)"""


def without_card(small: Machine) -> str:
    panels: list[Line] = [
        *((f"`{kind}`, 10⁶ rows", "fixest", kind, "cpu", "fixest") for kind in KINDS),
        ("Poisson on `movers`, 10⁶ rows", "fixest", "poisson", "cpu", "fixest"),
    ]
    frame = ("10⁷ rows, ten numbers and a factor of 50 levels", "frame", "frame", "cpu", "statsmodels")
    files: list[Line] = [
        line
        for case, name in {"csv": "CSV, 1 GB", "parquet": "Parquet"}.items()
        for line in [
            (name, "files", case, "cpu", "polars"),
            (name, "files", case, "cpu", "statsmodels"),
            ("with HC1", "files", case, "hc1", ""),
            ("ten times the rows", "files", case, "tenfold", ""),
        ]
    ]
    return f"""The same panels, beside R:

{beside(small, panels)}

A formula on a pandas frame, with the memory beyond the frame's own:

{beside(small, [frame])}

The command on 5.5 million rows of 20 numbers, in the page cache. Times and peak memory are those of whole processes.

{beside(small, files)}"""


def with_card(card: Machine) -> str:
    if not card.parts:
        return "Not measured."
    tests = card.row("tests", "library", "gpu")
    sections = "\n\n".join(section(card) for section in (dense, jobs, formulas, many, sparse, kernels))
    return f"""On {card.description}.
{f"The library's {tests.note} tests pass there." if tests else "The tests have not passed there."}

{sections}"""


def page(card: Machine, small: Machine) -> str:
    return f"""# Benchmarks

Written by `benches/compare`. [Performance](performance.md) has the method, the command, and the causes of the losses.
Times are in milliseconds, and a bold speed-up is a loss. Digits are those of the worst coefficient, and after a semicolon
those of the worst standard error.

## With a GPU

{with_card(card)}

## Without one

On {small.description}.

{without_card(small)}
"""
