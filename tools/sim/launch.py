"""Runs the simulator beside a daemon."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...config.errors import GazedError, InputError
from ...config.load import change, load_rig, to_toml
from ...config.rig import Rig
from .rigs import Setting, scenario_of

# The `gazed` command of this interpreter, whatever is on the PATH or in the working directory.
GAZED = (sys.executable, "-Pm", "gazed.tools.cli")
EXIT_WITHIN_S = 3.0
PATIENCE_MS = 600.0


@dataclass(frozen=True)
class Simulator:
    rig: Rig
    """Wired to the emulators."""
    keepalive_fd: int
    """The simulator lives until every copy of this descriptor is closed."""
    pid: int


def patient(rig: Rig) -> Rig:
    """For a simulation on a busy machine, which stalls now and then. The emulators' watchdogs follow."""
    keys = ["loop.overrun_after_ms", "loop.daemon_silent_after_ms"]
    keys += [f"devices.{role}.stale_after_ms" for role, _ in rig.devices.present() if role != "camera"]
    return change(rig, dict.fromkeys(keys, PATIENCE_MS))


@contextlib.contextmanager
def simulated(
    rig: Rig,
    scenario: str | None = None,
    seed: int = 0,
    motion: Path | None = None,
    trace: Path | None = None,
    plant: str | None = None,
    is_still: bool = False,
    **following: object,
) -> Iterator[Simulator]:
    options = {
        "scenario": scenario_of(rig, Setting(scenario)),
        "seed": seed,
        "motion": motion,
        "trace": trace,
        "plant": plant,
    } | {name.replace("_", "-"): value for name, value in following.items()}
    lifeline, keepalive_fd = os.pipe()
    with tempfile.TemporaryDirectory(prefix="gazed-sim-") as folder:
        given, wired = Path(folder, "given.toml"), Path(folder, "wired.toml")
        given.write_text(to_toml(rig), encoding="utf-8")
        process = subprocess.Popen(
            [*GAZED, "sim", given, "--write-config", wired]
            + [f"--{name}={value}" for name, value in options.items() if value is not None]
            + ["--still"] * is_still
            + [f"--keepalive-fd={lifeline}"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[lifeline],
            start_new_session=True,
        )
        os.close(lifeline)
        try:
            while not wired.exists():
                if process.poll() is not None:
                    error = InputError if process.returncode == InputError.exit_code else GazedError
                    raise error("the simulator did not start; its message is above.")
                time.sleep(0.01)
            wired_rig = load_rig(wired)
        except BaseException:
            os.close(keepalive_fd)
            process.kill()
            process.wait()
            raise
    try:
        yield Simulator(wired_rig, keepalive_fd, process.pid)
    finally:
        os.close(keepalive_fd)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(EXIT_WITHIN_S)
        process.kill()
        process.wait()
