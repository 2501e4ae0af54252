"""The measurements of one run, as the rows that each benchmark printed."""

from dataclasses import dataclass

Row = dict[str, str]

VALUES = 2**28
WIDTHS = (4, 8, 16, 32, 64, 128, 256, 1024)


def kernel_ms(fit: Row, prefix: str = "") -> float:
    """The device time of the fit's kernels whose names start with `prefix`."""
    pairs = (entry.split("=") for entry in fit["kernels"].split())
    return sum(float(ms) for name, ms in pairs if name.startswith(prefix))


@dataclass
class Results:
    ceilings: list[Row]
    fits: list[Row]
    peers: list[Row]
    sweep: list[Row]
    cold: list[Row]

    @property
    def device(self) -> str:
        return self.ceilings[0]["device"]

    @property
    def bytes_per_ms(self) -> float:
        return float(self.ceilings[0]["bytes_per_ms"])

    @property
    def multiply_adds_per_ms(self) -> float:
        return float(self.ceilings[0]["multiply_adds_per_ms"])

    def row(self, case: str, k: int) -> Row:
        return next(row for row in self.fits + self.peers if (row["case"], row["k"]) == (case, str(k)))

    def ms(self, case: str, k: int) -> float:
        return float(self.row(case, k)["ms"])

    def widths(self, case: str) -> list[int]:
        return [int(row["k"]) for row in self.fits + self.peers if row["case"] == case]

    def read_ms(self, k: int) -> float:
        """The time to read X and y once, in f32."""
        return 4 * (VALUES + VALUES / k) / self.bytes_per_ms

    def floor_ms(self, k: int) -> float:
        """The larger of that and the time for the triangle's multiply-adds."""
        return max(self.read_ms(k), VALUES * (k + 1) / 2 / self.multiply_adds_per_ms)

    def families(self) -> dict[str, list[Row]]:
        """The sweep's rows for each kernel, type and bucket, by workgroup size."""
        found: dict[str, list[Row]] = {}
        for row in self.sweep:
            found.setdefault(row["family"], []).append(row)
        ordered = sorted(found.items(), key=lambda item: (item[0].rsplit("_", 1)[0], int(item[1][0]["k"])))
        return {family: sorted(rows, key=lambda row: int(row["workgroup"])) for family, rows in ordered}
