"""Threads, Ctrl-C, and forked and spawned workers. Each script runs in a process of its own, so that a hang fails."""

import subprocess
import sys
import textwrap

import pytest

START = """
import multiprocessing, os, signal, threading, time
import numpy as np
import olsgpu

x = np.random.default_rng(0).normal(size=(300_000, 4))
y = 2 * x[:, 0] + np.sin(9 * x[:, 1])

def slope(device):
    try:
        return round(float(olsgpu.fit(x, y, device=device).params[1]), 1)
    except olsgpu.DeviceError as error:
        return "spawn" in str(error)

if __name__ == "__main__":
"""


def printed(tmp_path, script):
    path = tmp_path / "script.py"
    path.write_text(START + textwrap.indent(textwrap.dedent(script), "    "))
    return subprocess.run(
        [sys.executable, path], stdout=subprocess.PIPE, text=True, timeout=120, check=True
    ).stdout.strip()


@pytest.mark.parametrize(
    ("method", "want"),
    [("spawn", "[2.0, 2.0, 2.0]"), *([("fork", "[2.0, 2.0, True]")] if sys.platform == "linux" else [])],
)
def test_a_worker_works_or_says_why_not(tmp_path, method, want):
    script = f"""
        held = olsgpu.gram(x, device="gpu")
        assert slope("cpu") == slope("gpu") == 2
        with multiprocessing.get_context("{method}").Pool(2) as pool:
            print(pool.map(slope, ["cpu", "auto", "gpu"]))
        assert slope("gpu") == 2
    """
    assert printed(tmp_path, script) == want


def interrupted(device, delay, afterwards):
    # These rows take no memory, and would take minutes. The timer can fire only if the GIL is free.
    return f"""
        endless = np.lib.stride_tricks.sliding_window_view(np.resize(x[:, 0].astype("f4"), 20_000_000), 400)
        threading.Timer({delay}, signal.raise_signal, [signal.SIGINT]).start()
        try:
            olsgpu.fit(endless, endless[:, 0], device="{device}")
        except KeyboardInterrupt:
            {afterwards}
    """


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_other_threads_run_and_ctrl_c_stops_a_fit(tmp_path, device):
    assert printed(tmp_path, interrupted(device, 1, 'print("stopped", slope("cpu"))')) == "stopped 2.0"


def test_python_exits_cleanly_while_an_abandoned_fit_compiles(tmp_path, monkeypatch):
    monkeypatch.setenv("MESA_SHADER_CACHE_DISABLE", "true")
    for delay in (0.2, 0.4, 0.6, 0.8):
        assert printed(tmp_path, interrupted("gpu", delay, 'print("stopped")')) == "stopped"
