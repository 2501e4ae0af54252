"""Files that appear whole or not at all."""

import os
import shutil
import uuid
from pathlib import Path


def write(path: str | os.PathLike[str], text: str) -> None:
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        target.write_bytes(text.encode())
        return
    partial = target.with_name(f".olsgpu-{uuid.uuid4().hex}")
    try:
        partial.write_bytes(text.encode())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
