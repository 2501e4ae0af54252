"""Times formulas on pandas frames through our wheel, and prints tables for docs/formula-benchmarks.md.

    python3 benches/formulas frame                 a formula with a factor, beside statsmodels
    python3 benches/formulas data --device gpu     further clustered fits on a `Data`
    python3 benches/formulas effects --rows 1e6    absorbed effects, beside R's fixest if --rscript names R

It needs pandas and SciPy, and for `frame` statsmodels and Linux.
"""

import argparse

import effects
import frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["frame", "data", "effects"])
    parser.add_argument("--rows", type=float, default=1e7)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rscript")
    options = parser.parse_args()
    rows = int(options.rows)
    parts = {
        "frame": lambda: frames.beside_statsmodels(rows, options.device),
        "data": lambda: frames.further_fits(rows, options.device),
        "effects": lambda: effects.panels(rows, options.device, options.rscript),
    }
    for number, cells in enumerate(parts[options.part]()):
        print(f"| {' | '.join(cells)} |", flush=True)
        if number == 0:
            print("| --- " * len(cells) + "|")


main()
