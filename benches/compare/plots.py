"""Draws time against k, and time against workgroup size."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter
from results import WIDTHS, Results

STAGES = {
    "gram, f32": ("gram_registers_f32_", "gram_tiles_f32_", "gram_cooperative_"),
    "gram, f64": ("gram_registers_f64_", "gram_tiles_f64_"),
    "reduce, f32 into f64": ("reduce_f32_to_f64_",),
    "invert, f64": ("invert_",),
    "residual pass, f32 data": ("project_fused_f32_to_f64_",),
    "C and Cy, f32": ("project_explicit_f32_", "project_apply_f32_"),
    "sparse gram and DSMM, f32": ("sparse_gram_f32_", "sparse_dsmm_f32_"),
    "SpGEMM, f32": ("sparse_sort_f32_", "sparse_merge_f32_"),
}


def finish(axes: Axes, title: str, label: str, ticks: Sequence[int]) -> None:
    axes.set(title=title, xlabel=label, ylabel="ms", yscale="log")
    axes.set_xscale("log", base=2)
    axes.set_xticks(ticks, [str(tick) for tick in ticks])
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.25)


def save(figure: Figure, path: Path) -> None:
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "olsgpu"}):
        figure.savefig(path, metadata={"Date": None})


def by_k(results: Results, path: Path) -> None:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    panels = {
        "1 GiB of f32 on the device": {"resident-f32": "olsgpu", "torch-f32": "PyTorch", "cupy-f32": "CuPy"},
        "from host memory": {"host-f32": "olsgpu", "torch-host": "PyTorch", "numpy-f32": "NumPy", "cpu-f32": "our CPU"},
    }
    for index, (title, cases) in enumerate(panels.items()):
        axes = figure.add_subplot(1, 2, index + 1)
        for case, label in cases.items():
            axes.plot(results.widths(case), [results.ms(case, k) for k in results.widths(case)], "o-", label=label)
        if index == 0:
            axes.plot(WIDTHS, [results.floor_ms(k) for k in WIDTHS], "k:", label="floor")
        finish(axes, title, "k", WIDTHS)
        axes.legend()
    figure.suptitle(results.device)
    save(figure, path)


def by_workgroup(results: Results, path: Path) -> None:
    figure = Figure(figsize=(12, 14), layout="constrained")
    for index, (title, prefixes) in enumerate(STAGES.items()):
        axes = figure.add_subplot(4, 2, index + 1)
        axes.set_prop_cycle(color=[matplotlib.colormaps["tab20"](shade) for shade in range(20)])
        for family, rows in results.families().items():
            if family.startswith(prefixes):
                form = "" if family.startswith(("reduce", "project_fused")) else family.split("_")[1] + ", "
                sizes, times = [int(row["workgroup"]) for row in rows], [float(row["ms"]) for row in rows]
                axes.plot(sizes, times, "o-", label=f"{form}k = {rows[0]['k']}")
        finish(axes, title, "invocations in a workgroup", (32, 64, 128, 256, 512))
        axes.legend(fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
    figure.suptitle(results.device)
    save(figure, path)
