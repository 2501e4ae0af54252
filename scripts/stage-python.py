"""Installs the Python package and what its tests need, with the extension that cargo has left in the given folder."""

import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

source = Path(__file__).parents[1] / "python"
project = tomllib.loads((source / "pyproject.toml").read_text())["project"]
extras = [name for names in project["optional-dependencies"].values() for name in names]
needed = [name for name in project["dependencies"] + extras if not name.startswith("olsgpu")]
pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
subprocess.run([*pip, "install", "--no-compile", *needed], check=True)

names = {"win32": ("_native.dll", "_native.pyd"), "darwin": ("lib_native.dylib", "_native.abi3.so")}
built, installed = names.get(sys.platform, ("lib_native.so", "_native.abi3.so"))
package = Path(sysconfig.get_path("platlib")) / "olsgpu"
shutil.rmtree(package, ignore_errors=True)
shutil.copytree(source / "olsgpu", package)
shutil.copy(Path(sys.argv[1]) / built, package / installed)
