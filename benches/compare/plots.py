"""Draws time against k, and time against workgroup size."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from dense import WIDTHS
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter
from results import Machine

from device import STAGES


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


def by_k(machine: Machine, path: Path) -> None:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for index, (kind, size) in enumerate({"f32": "1 GiB", "f64": "2 GiB"}.items()):
        axes = figure.add_subplot(1, 2, index + 1)
        for engine, label in {"gpu": "olsgpu", "torch": "PyTorch"}.items():
            times = {k: row.ms for k in WIDTHS if (row := machine.row("dense", f"{kind}-{k}", engine))}
            axes.plot(list(times), list(times.values()), "o-", label=label)
        finish(axes, f"{size} of {kind} on the device", "k", WIDTHS)
        axes.legend()
    save(figure, path)


def by_workgroup(machine: Machine, path: Path) -> None:
    figure = Figure(figsize=(10, 7), layout="constrained")
    for index, (title, families) in enumerate(STAGES.items()):
        axes = figure.add_subplot(2, 2, index + 1)
        for family in families:
            rows = {
                int(row.case.rsplit("_w")[-1]): row for row in machine.parts["sweep"] if row.case.startswith(family)
            }
            if not rows:
                # Only the `full-grid` feature gives it a rival.
                continue
            axes.plot(sorted(rows), [rows[size].ms for size in sorted(rows)], "o-", label=family[:-1])
            chosen = [size for size, row in rows.items() if row.engine == "chosen"]
            axes.plot(chosen, [rows[size].ms for size in chosen], "ko", markersize=12, fillstyle="none")
        low, high = axes.get_ylim()
        axes.set_ylim(0.7 * low, 1.3 * high)
        finish(axes, title, "invocations in a workgroup", (32, 64, 128, 256, 512))
        axes.legend(fontsize="small")
    save(figure, path)
