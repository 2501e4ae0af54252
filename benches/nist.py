"""Prints the correct digits that olsgpu, NumPy and statsmodels reach on NIST's linear regression problems.

    python3 benches/nist.py OLSGPU FOLDER

FOLDER holds the .dat files of https://www.itl.nist.gov/div898/strd/lls/lls.shtml. Every
tool gets the same f64 values, and is scored by its worst coefficient against the certified one.
"""

import json
import math
import re
import subprocess
import sys
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import numpy as np
import statsmodels.api

MODES = {"CPU": ["--device", "cpu"], "GPU": ["--device", "gpu"], "portable": ["--device", "gpu", "--portable"]}


def read(path: Path) -> tuple[list[list[float]], bool, list[Fraction]]:
    """The rows as y and then the columns, whether there is an intercept, and the certified coefficients."""
    text = path.read_text()
    certified = dict(re.findall(r"^\s*B(\d+)\s+(\S+)\s+\S+\s*$", text, re.MULTILINE))
    rows = [[float(cell) for cell in line.split()] for line in text.splitlines()[60:] if line.strip()]
    if len(rows[0]) == 2:
        rows = [[y, *(x ** int(power) for power in certified if power != "0")] for y, x in rows]
    return rows, "0" in certified, [Fraction(value) for value in certified.values()]


def digits(found: Sequence[float | Fraction], certified: list[Fraction]) -> float:
    error = max(abs(Fraction(got) / want - 1) for got, want in zip(found, certified, strict=True))
    return min(15.0, max(0.0, -math.log10(error))) if error else 15.0


def exact(x: list[list[float]], y: list[float]) -> list[Fraction]:
    """The solution for these f64 values in rational arithmetic, which no tool can better except by luck."""
    z = [[Fraction(value) for value in (*row, response)] for row, response in zip(x, y, strict=True)]
    system = [[sum((row[i] * row[j] for row in z), Fraction()) for j in range(len(z[0]))] for i in range(len(x[0]))]
    for pivot in range(len(system)):
        line = [entry / system[pivot][pivot] for entry in system[pivot]]
        system = [[a - row[pivot] * b for a, b in zip(row, line, strict=True)] for row in system]
        system[pivot] = line
    return [row[-1] for row in system]


def ours(program: str, flags: list[str], rows: list[list[float]], intercept: bool, certified: list[Fraction]) -> str:
    names = [f"x{column}" for column in range(1, len(rows[0]))]
    data = "\n".join([",".join(["y", *names]), *(",".join(map(repr, row)) for row in rows)])
    formula = "y ~ " + " + ".join([str(int(intercept)), *names])
    command = [program, "fit", "-", formula, "--json", *flags]
    fit = json.loads(subprocess.run(command, input=data, text=True, capture_output=True, check=True).stdout)
    reached = 0.0 if fit["aliased"] else digits([term["estimate"] for term in fit["terms"]], certified)
    warned = any("digits" in warning or "collinear" in warning for warning in fit["warnings"])
    return f"{reached:.1f}{' (warns)' if warned else ''}"


def main() -> None:
    program, folder = sys.argv[1:]
    heading = ["problem", "the input allows", *(f"olsgpu, {mode}" for mode in MODES), "NumPy `lstsq`", "statsmodels"]
    lines = [heading, ["---"] * len(heading)]
    for path in sorted(Path(folder).glob("*.dat")):
        rows, intercept, certified = read(path)
        x, y = [[1.0] * intercept + row[1:] for row in rows], [row[0] for row in rows]
        peers = [np.linalg.lstsq(np.array(x), np.array(y))[0], statsmodels.api.OLS(y, x).fit().params]
        line = [path.stem, f"{digits(exact(x, y), certified):.1f}"]
        line += [ours(program, flags, rows, intercept, certified) for flags in MODES.values()]
        lines.append(line + [f"{digits(found.tolist(), certified):.1f}" for found in peers])
    print("\n".join(f"| {' | '.join(line)} |" for line in lines))


main()
