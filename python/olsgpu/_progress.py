"""A line on standard error for work that takes more than a moment."""

import sys

# In seconds: before the line first shows, and between its changes.
PATIENCE = 1.0
INTERVAL = 0.25


class Meter:
    def __init__(self, shows: bool | None) -> None:
        is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._shows = is_watched if shows is None else shows
        self._due, self._width = PATIENCE if shows is None else 0.0, 0

    def update(self, seconds: float, work: tuple[str, int, int | None, str] | None) -> None:
        if not self._shows or seconds < self._due:
            return
        stage, done, about, unit = work or ("working", 0, None, "")
        counts = f", {done:,}{f' of about {about:,}' if about else ''} {unit}" if work else ""
        self._due = seconds + INTERVAL
        self._write(f"olsgpu: {stage}{counts}, {seconds:.0f} s")

    def close(self) -> None:
        if self._width:
            self._write("")
            print(end="\r", file=sys.stderr, flush=True)

    def _write(self, line: str) -> None:
        print(f"\r{line:{self._width or 1}}", end="", file=sys.stderr, flush=True)
        self._width = len(line)
