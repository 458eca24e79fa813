"""Real daemons and simulators, each with a socket and state of its own, and a check that none is left."""

import contextlib
import functools
import inspect
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np

from gazed.config.errors import GazedError, NoDaemon
from gazed.config.load import load_rig, to_document, to_toml, validate
from gazed.daemon.client import Client
from gazed.tools.sim.launch import patient

GAZED = [sys.executable, "-Pm", "gazed.tools.cli"]
# Enough to compile a rig on a busy machine.
START_WITHIN_S = 240
ATTEMPTS = 4
# A pause this long may overrun a tick.
PAUSE_S, PROBE_S = 0.02, 0.005
# A short way from rest, so that journeys take little time; and soft, to ride out most pauses of the host.
GENTLE_WAM = [
    "--set=mechanism.path_rad=[]",
    "--set=mechanism.ready_rad=[0, -1.6, 0, 2.6, 0, 0.6, 0]",
    "--set=mechanism.speed_limit_rad_s=[10, 10, 10, 10, 30, 30, 30]",
    "--set=mechanism.servo_kp_nm_rad=[200, 500, 100, 100, 12, 20, 3]",
    "--set=gaze.law=pd",
    "--set=loop.inject_delay_ms=50",
]


def eventually(probe, within_s=30.0):
    """The first true result of `probe`."""
    deadline_s = time.monotonic() + within_s
    while not (result := probe()):
        assert time.monotonic() < deadline_s, f"still not so after {within_s} s"
        time.sleep(0.02)
    return result


def causes(status):
    return [fault["cause"] for fault in status["faults"]]


def with_station(test):
    """Passes the test a Station. A failure counts unless the host paused this machine meanwhile.

    An arm that keeps its last torque through a pause swings, and the loop rightly stops it.
    """

    @functools.wraps(test)
    def attempts(tmp_path, **parameters):
        for attempt in range(1, ATTEMPTS + 1):
            with Station(tmp_path / str(attempt)) as station, _longest_pause() as longest_s:
                try:
                    return test(station, **parameters)
                except (AssertionError, GazedError) as failure:
                    print(f"attempt {attempt}: {failure}\n{station.log.read_text()}")
                    if attempt == ATTEMPTS or max(longest_s) < PAUSE_S:
                        raise
        return None

    first, *others = inspect.signature(test).parameters.values()
    attempts.__signature__ = inspect.Signature([first.replace(name="tmp_path"), *others])
    return attempts


@contextlib.contextmanager
def _longest_pause():
    """Yields the longest oversleep so far on each core."""
    cores, done = sorted(os.sched_getaffinity(0)), threading.Event()
    longest_s = [0.0] * len(cores)

    def watch(index):
        os.sched_setaffinity(0, {cores[index]})
        # Above the loop, so that only a pause of the machine counts, and no busy process.
        with contextlib.suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(90))
        slept_s = time.monotonic()
        while not done.wait(PROBE_S):
            longest_s[index] = max(longest_s[index], time.monotonic() - slept_s)
            slept_s = time.monotonic()

    for index in range(len(cores)):
        threading.Thread(target=watch, args=(index,)).start()
    try:
        yield longest_s
    finally:
        done.set()


class Station:
    """One robot's computer."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self.socket, self.state = folder, folder / "gazed.sock", folder / "state"
        self.rig_file, self.trace_file, self.log = folder / "rig.toml", folder / "trace", folder / "log"
        self.environment = os.environ | {"GAZED_SOCKET": str(self.socket), "GAZED_STATE_DIR": str(self.state)}
        self.client = Client(self.socket, lifetime_s=20)
        self.log.touch()
        self.simulator = self.daemon = None
        self._children = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for child in self._children:
            child.wait()

    def gazed(self, *words, expect=0):
        command = [*GAZED, *map(str, words)]
        done = subprocess.run(
            command, env=self.environment, capture_output=True, text=True, timeout=START_WITHIN_S
        )
        assert done.returncode == expect, done.stderr
        return done

    def spawn(self, *words, program=GAZED, environment=None, **options):
        with self.log.open("ab") as log:
            options = {"stdout": log, "stderr": log, "env": self.environment | (environment or {})} | options
            self._children.append(subprocess.Popen([*program, *map(str, words)], **options))
        return self._children[-1]

    def rig(self, preset, camera=False, is_patient=True):
        """A rig file that survives a host which pauses its processes. A camera is costly to simulate."""
        document = to_document(patient(load_rig(preset)) if is_patient else load_rig(preset))
        if not camera:
            document["devices"].pop("camera", None)
        path = self.folder / f"{preset}.toml"
        path.write_text(to_toml(validate(document, preset)))
        return path

    def simulate(self, preset, *options, is_patient=True, camera=False):
        words = [
            "sim",
            self.rig(preset, camera, is_patient),
            "--write-config",
            self.rig_file,
            "--trace",
            self.trace_file,
            *options,
        ]
        self.simulator = self.spawn(*words)
        eventually(lambda: self.rig_file.exists() or self.simulator.poll() is not None, START_WITHIN_S)

    def run(self, *words, **options):
        """Starts `gazed run`, on the simulator's rig file unless a rig is named, and returns its status."""
        rig = [self.rig_file] if self.simulator else []
        self.daemon = self.spawn("run", *rig, *words, **options)
        eventually(lambda: self.status() or self.daemon.poll() is not None, START_WITHIN_S)
        return self.client.status()

    def status(self):
        with contextlib.suppress(NoDaemon):
            return self.client.status()
        return None

    def until(self, condition, within_s=30.0):
        """The first status that meets `condition`. Any fault that does not is a failure."""

        def probe():
            status = self.client.status()
            assert condition(status) or not status["faults"], status["faults"]
            return condition(status) and status

        return eventually(probe, within_s)

    def processes(self):
        """Every live process that was started for this station, or by one that was."""
        mark, found = f"GAZED_STATE_DIR={self.state}".encode(), []
        for environment in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if mark in environment.read_bytes().split(b"\0"):
                    found.append(int(environment.parent.name))
        return found

    def assert_nothing_left(self):
        if self.simulator:
            self.simulator.terminate()
        eventually(lambda: not self.processes())

    def trace(self, from_s=0.0):
        """Times, efforts and positions, once the simulator's trace has reached the present."""
        now_s = time.monotonic()

        def rows():
            read = [json.loads(line) for line in self.trace_file.read_text().split("\n")[:-1]]
            return read and read[-1]["t"] >= now_s and [row for row in read if row["t"] >= from_s]

        found = eventually(rows)
        return tuple(np.array([row[key] for row in found]) for key in ("t", "effort", "position"))

    def is_driven(self):
        return bool(self.trace(time.monotonic() - 0.05)[1].any())

    def last_driven(self, above=0.0):
        """When a motor last applied more than this effort, and the positions then."""
        times_s, efforts, positions = self.trace()
        last = np.flatnonzero((abs(efforts) > above).any(axis=1))[-1]
        return times_s[last], positions[last]
