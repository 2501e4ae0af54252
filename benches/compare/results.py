"""The measurements, by machine and part."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Row:
    case: str
    engine: str
    ms: float
    digits: str = ""
    #: Each as name=ms.
    kernels: str = ""
    note: str = ""

    @property
    def kernel_ms(self) -> float:
        return sum(float(entry.split("=")[1]) for entry in self.kernels.split())


@dataclass
class Machine:
    description: str = "no machine"
    parts: dict[str, list[Row]] = field(default_factory=dict)

    def row(self, part: str, case: str, engine: str) -> Row | None:
        return next((row for row in self.parts.get(part, []) if (row.case, row.engine) == (case, engine)), None)


def load(path: Path) -> dict[str, Machine]:
    """`card` is the machine with a GPU, and `small` the one without."""
    machines = {"card": Machine(), "small": Machine()}
    for name, saved in json.loads(path.read_text()).items():
        parts = {part: [Row(**row) for row in rows] for part, rows in saved["parts"].items()}
        machines[name] = Machine(saved["description"], parts)
    return machines


def save(machines: dict[str, Machine], path: Path) -> None:
    text = json.dumps({name: asdict(machine) for name, machine in machines.items()}, ensure_ascii=False)
    path.write_text(text.replace('{"case"', '\n{"case"').replace(" \n", "\n") + "\n")
