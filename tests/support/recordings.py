"""Recordings for tests: of made-up ticks, and of lockstep runs."""

import time

import numpy as np
from scipy.spatial.transform import Rotation

from gazed.config.load import change
from gazed.daemon.recording.layout import Checkpoint
from gazed.daemon.recording.reader import Recording
from gazed.daemon.recording.recorder import Recorder
from gazed.daemon.recording.writer import RecordingWriter
from gazed.rt_loop.tick import TICK, Mode, State

LATE_S = 0.05
PERIOD_S = 0.002
DEADLINE_S = 30


def made_up_ticks(first, count):
    """Armed and running, with noise that does not compress."""
    ticks, random = np.zeros(count, TICK), np.random.default_rng(first)
    ticks["index"] = np.arange(first, first + count)
    ticks["time_s"] = 100 + PERIOD_S * ticks["index"]
    ticks["mode"], ticks["state"] = Mode.RUN, State.ARMED
    for name in (
        "position_rad",
        "speed_rad_s",
        "effort",
        "command",
        "reference",
        "learner_mse",
        "learner_r2",
    ):
        ticks[name] = random.random(ticks[name].shape)
    ticks["error"], ticks["wake_latency_s"], ticks["cpu_s"] = 0.003, 20e-6, 50e-6
    return ticks


def state_after(index):
    return {"tick": made_up_ticks(index, 1).tobytes(), "weights": b"12345678"}


def write_recording(path, rig, items):
    """Each item gets a chunk of its own."""
    with path.open("wb") as file:
        writer = RecordingWriter(file, rig)
        writer.write(Checkpoint(rig, state_after(0)))
        for item in items:
            writer.write(item)
            writer.sync()
        writer.finish()
    return path


def contents(path):
    """All ticks, and everything else."""
    items = list(Recording(path))
    ticks = [item for item in items if isinstance(item, np.ndarray)]
    return np.concatenate([np.zeros(0, TICK), *ticks]), [i for i in items if not isinstance(i, np.ndarray)]


def wait_for(condition):
    deadline_s = time.monotonic() + DEADLINE_S
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.005)


class Tape:
    """Records a lockstep `Run` as the daemon would."""

    def __init__(self, run, path):
        self.run, self.recorder, self.losing = run, Recorder(run.rig, path.parent, path), False
        step = run.loop.step
        run.loop.step = lambda: step(publish=self._publish)
        self.checkpoint()

    def checkpoint(self):
        self.recorder.add_checkpoint(self.run.loop.pilot.arrays())

    def pursue(self, goal):
        self.run.loop.pursue(goal)
        self.recorder.add_goal(goal)

    def set(self, changes):
        pilot = self.run.loop.pilot
        pilot.configure(change(pilot.rig, changes))
        self.recorder.add_settings(pilot.rig)

    def _publish(self):
        while self.run.loop.new_faults:
            self.recorder.add_fault(self.run.loop.new_faults.popleft().describe())
        if not self.losing:
            self.recorder.add_ticks(self.run.ticks.tobytes())


def sampled(first, count):
    """A body that turns at 1 rad/s on a circle of 1 m, and axes that turn steadily; all samples come late."""
    ticks = made_up_ticks(first, count)
    age_s = ticks["time_s"] - 100 - LATE_S
    ticks["captured_s"] = 100 + age_s[:, None]
    ticks["position_rad"], ticks["speed_rad_s"] = np.outer(age_s, 0.1 * np.arange(1, 9)), np.arange(1, 9)
    ticks["odometry"] = np.column_stack(
        [np.sin(age_s), 1 - np.cos(age_s), (age_s + np.pi) % (2 * np.pi) - np.pi]
    )
    imu_s = np.floor(age_s / 0.01 + 1e-6) * 0.01
    ticks["imu_captured_s"], ticks["imu_rate_rad_s"] = 100 + imu_s, (0, 0, 1)
    ticks["imu_attitude"] = Rotation.from_rotvec(np.outer(imu_s + 0.7, (0, 0, 1))).as_quat()
    ticks["imu_acceleration_m_s2"] = (0, 0, 9.8)
    return ticks
