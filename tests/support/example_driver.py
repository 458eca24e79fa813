"""Installs the example of docs/drivers.md as a package, and emulates its gimbal."""

import contextlib
import re
import tomllib
from pathlib import Path

from gazed.config.load import load_rig, to_document, validate
from gazed.tools.sim.world import Emulator, World

PAGE = Path(__file__).parents[2] / "docs" / "drivers.md"
MODULE, PROJECT, SECTION = re.findall(r"```\w+\n(.*?)```", PAGE.read_text(), re.DOTALL)


def install(folder, monkeypatch, entry_points=None, package="acme_gimbal"):
    entry_points = entry_points or tomllib.loads(PROJECT)["project"]["entry-points"]["gazed.drivers"]
    (folder / "acme_gimbal.py").write_text(MODULE)
    info = folder / f"{package}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    lines = [f"{name} = {target}" for name, target in entry_points.items()]
    (info / "entry_points.txt").write_text("\n".join(["[gazed.drivers]", *lines]))
    monkeypatch.syspath_prepend(folder)


def example_rig(**changes):
    joints = tomllib.loads(SECTION)["devices"]["joints"] | changes
    return validate(to_document(load_rig("pantilt")) | {"devices": {"joints": joints}}, "acme.toml")


class Gimbal(Emulator):
    def __init__(self):
        super().__init__()
        self.torques_nm, self.watchdog_s, self._fed_s = [0.0, 0.0], float("inf"), 0.0

    def receive(self, packet, now_s):
        for line in packet.splitlines():
            word, *values = line.split()
            with contextlib.suppress(ValueError):
                if word == b"W":
                    self.watchdog_s = int(values[0]) / 1e3
                else:
                    self.torques_nm, self._fed_s = [float(value) for value in values or (0, 0)], now_s
                self.outbox.append((now_s + 3e-4, (line if word == b"W" else b"P 0.0 1.2") + b"\n"))

    def advance(self, now_s):
        if now_s - self._fed_s > self.watchdog_s:
            self.torques_nm = [0.0, 0.0]


class GimbalWorld(World):
    """The gimbal is clamped at its rest pose."""

    def __init__(self):
        self.gimbal = Gimbal()
        super().__init__(0.001, {"joints": self.gimbal})

    def step(self):
        pass

    def effort(self):
        return self.gimbal.torques_nm

    def position_rad(self):
        return [0.0, 1.2]
