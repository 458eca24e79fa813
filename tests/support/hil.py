"""A rig on the bench: real hardware, or emulators in real time. Only the daemon's own interfaces are used."""

import cmath
import contextlib
import itertools
import json
import math
import signal
import subprocess
import sys
import time

import pytest

from gazed.config.errors import GazedError
from gazed.config.load import load_rig, to_toml
from gazed.daemon.client import Client
from gazed.daemon.recording.reader import read_columns
from gazed.rt_loop.tick import TICK
from support.daemon import ATTEMPTS, Station, eventually

# A daemon whose suite was killed parks by itself after this long.
LONGEST_SESSION_S = 280
# Long enough for a person at a pendant, and for the slowest unfolding.
OPERATOR_WITHIN_S = 120
TURN_RAD_S, SWING_RAD = 0.8, 0.15
# A direction has no velocity, so a point this far away stands for it.
FAR_M = 100.0
RENEW_S, GOAL_LASTS_S = 0.1, 1.0


class Trial:
    """One rig for the length of the suite. Each session has a daemon of its own, and fresh state."""

    def __init__(self, source, emulate, allow_motion, operators_socket, folder, uncaptured):
        self.source, self.emulate, self.rig = source, emulate, load_rig(source)
        self.is_real = not (emulate or self.rig.simulated)
        self.motion_ban = "moves the robot: needs --allow-motion" * (not (emulate or allow_motion))
        self._operators_socket, self._folder, self._numbers = operators_socket, folder, itertools.count(1)
        # The person at a real robot must see what it waits for.
        self._uncaptured = uncaptured if self.is_real else contextlib.nullcontext

    def conduct(self, session, moves=True):
        """What `session(robot)` returns. After trouble on hardware nothing moves again."""
        if moves and self.motion_ban:
            pytest.skip(self.motion_ban)
        # A busy host can spoil a run on emulators.
        for attempts_left in reversed(range(ATTEMPTS if self.emulate else 1)):
            try:
                with self._robot() as robot:
                    return session(robot)
            except (AssertionError, GazedError) as trouble:
                print(f"{trouble}\nLogs and recordings: {self._folder}")
                if not attempts_left:
                    self.ban_motion("an earlier run went wrong")
                    raise
        return None

    def ban_motion(self, reason):
        if self.is_real:
            self.motion_ban = self.motion_ban or reason

    @contextlib.contextmanager
    def _robot(self):
        with Station(self._folder / str(next(self._numbers))) as station, self._uncaptured():
            if self.emulate:
                (station.folder / "given").write_text(to_toml(self.rig))
                station.simulate(station.folder / "given")
            if self.is_real:
                # So that a plain `gazed estop` reaches it.
                station.environment["GAZED_SOCKET"] = str(self._operators_socket)
                station.client = Client(self._operators_socket)
            robot = Robot(station, station.rig_file if self.emulate else self.source, self.is_real)
            try:
                yield robot
            finally:
                robot.make_safe()


class Robot:
    def __init__(self, station, source, is_real):
        self.station, self.client, self.rig = station, station.client, load_rig(source)
        self.turn_rad_s = min(TURN_RAD_S, self.rig.drive.turn_limit_rad_s)
        self._source, self._is_real = source, is_real
        self._process = self._recording = self._loop_pid = self._told = None

    def start(self, *settings):
        assert not self.station.status(), "another daemon is running; stop it first"
        self._recording = self.station.folder / f"recording-{time.monotonic_ns()}"
        words = ["run", self._source, "--record", self._recording, "--duration", LONGEST_SESSION_S]
        self._process = self.station.spawn(*words, *(f"--set={setting}" for setting in settings))
        status = eventually(lambda: self.station.status() or self._process.poll() is not None, 240)
        assert self._process.poll() is None, self.station.log.read_text()
        assert status["daemon_pid"] == self._process.pid, "another daemon is running; stop it first"
        self._loop_pid = status["loop_pid"]

    def check(self, *words):
        """The findings of `gazed check`, by name."""
        talk = {"stderr": sys.__stderr__} if self._is_real else {}
        self._process = self.station.spawn(
            "check", self._source, "--json", *words, stdout=subprocess.PIPE, **talk
        )
        output = self._process.communicate()[0]
        assert output, self.station.log.read_text()
        return {finding["check"]: finding for finding in json.loads(output)["findings"]}

    def await_devices(self, within_s=OPERATOR_WITHIN_S):
        def waiting():
            devices = self.client.status()["devices"].items()
            return [d["note"] for role, d in devices if role != "camera" and d["link"] == "connecting"]

        deadline_s = time.monotonic() + within_s
        while notes := waiting():
            assert time.monotonic() < deadline_s, notes
            self._tell(notes[0])
            time.sleep(0.2)

    def arm(self):
        """Returns once a mechanism has unfolded."""
        self.await_devices()
        if not all(device["zeroed"] for device in self.client.status()["devices"].values()):
            self.client.home()
            self.until(
                lambda s: s["devices"]["joints"]["zeroed"] and s["devices"]["joints"]["link"] == "ready"
            )
        self.client.arm()
        self.until(lambda s: s["state"] == "armed" or self._tell(s["devices"].get("joints", {}).get("note")))
        if self.rig.mechanism:
            self.until(lambda status: status["parts"]["gaze"]["phase"] == "tracking")

    def until(self, condition):
        return self.station.until(condition, OPERATOR_WITHIN_S)

    def work(self, duration_s, aside_rad=None):
        """The target swings, or stands `aside_rad` to the left. The wheels turn to and fro on the spot."""
        start_s = time.monotonic()
        while (elapsed_s := time.monotonic() - start_s) < duration_s:
            angle_rad = aside_rad or SWING_RAD * math.sin(2 * elapsed_s)
            self._look(angle_rad, 0.0 if aside_rad else 2 * SWING_RAD * math.cos(2 * elapsed_s))
            if self.rig.chassis:
                self.client.drive(
                    0, math.copysign(self.turn_rad_s, math.cos(elapsed_s * math.pi / 2)), GOAL_LASTS_S
                )
            time.sleep(RENEW_S)
            status = self.client.status()
            assert not status["faults"], status["faults"]
        # A moving target would coast on.
        self._look(angle_rad, 0.0)
        return status

    def _look(self, angle_rad, speed_rad_s):
        """The error is to the target itself, so the target must move smoothly between two renewals."""
        if self.rig.mechanism and self.rig.mechanism.head_axes:
            x, y, z = self.rig.gaze.target_m
            scale = FAR_M / math.hypot(x, y, z) if self.rig.gaze.target_is_direction else 1.0
            turned = complex(x, y) * cmath.rect(scale, angle_rad)
            velocity = 1j * speed_rad_s * turned
            self.client.look(
                turned.real, turned.imag, scale * z, velocity_m_s=(velocity.real, velocity.imag, 0)
            )

    def finish(self):
        """Stops the daemon, and returns every field of every tick."""
        self.make_safe()
        assert self._process.returncode == 0, self.station.log.read_text()
        return read_columns(self._recording, TICK.names)[1]

    def make_safe(self):
        """Waits until the robot is parked and unpowered. Ctrl-C does not cut that short."""
        before = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            if self._process:
                self._process.terminate()
                eventually(self._has_exited, OPERATOR_WITHIN_S)
            # A loop outlives a killed daemon while it parks.
            eventually(lambda: self._loop_pid not in self.station.processes(), OPERATOR_WITHIN_S)
        finally:
            signal.signal(signal.SIGINT, before)
        if self.station.simulator and self.station.simulator.poll() is None:
            eventually(lambda: not self.station.is_driven())

    def _has_exited(self):
        """A real robot that holds after a fault waits for its operator."""
        if (status := self.station.status()) and status["exiting"] and status["release"]:
            self._tell(status["release"]) if self._is_real else self.client.estop(cut=True)
        return self._process.poll() is not None

    def _tell(self, note):
        """What the device waits for, such as a key on the WAM's pendant."""
        if self._is_real and note and note != self._told:
            self._told = note
            print(f"\n{note}", file=sys.__stderr__)
