"""The IMU's mount, from where it feels gravity while the operator levels and tips the unpowered body."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from ....rt_loop.compiler import Floats
from ....rt_loop.kinematics.chain import rpy_rotation
from ..station import Station
from .estimate import Reading, Result, Undetermined
from .geometry import rpy_deg

QUESTIONS = (
    "Set the body level, by a spirit level. Is it level and still?",
    "Raise its front by 10-30 degrees, keeping left and right level, and prop it. Is it still?",
    "Now raise its back instead. Is it still?",
)
LISTEN_S, STILL_RAD_S = 1.0, 0.02
LEVEL_SD_DEG, LEAST_TIP_DEG, LARGEST_YAW_SD_DEG = 0.05, 5.0, 0.5


class Tipping:
    motion = ""

    def __init__(self, station: Station) -> None:
        self._station, self._ups = station, []

    def measure(self) -> None:
        self._station.prompt_rehearsal("Nobody can tip a simulated body, so the IMU's yaw will stay open.")
        for question in QUESTIONS:
            if not self._station.ask(question):
                break
            self._ups.append(self._feel_up())

    def _feel_up(self) -> Floats:
        tick, samples = self._station.ticks[0], {}

        def note() -> None:
            samples[tick["imu_captured_s"]] = [*tick["imu_acceleration_m_s2"], *tick["imu_rate_rad_s"]]

        self._station.run_for(LISTEN_S, note)
        force, rate = np.hsplit(np.array(list(samples.values())), 2)
        if len(samples) < 2 or not force.any():
            raise Undetermined("The IMU sends no accelerations. Run `gazed check`.")
        if not np.sqrt(np.mean(rate**2)) < STILL_RAD_S:
            raise Undetermined("The body moved. Prop it up, and take your hands off it.")
        return force.mean(axis=0)

    def solve(self) -> list[Result]:
        assert self._station.rig.devices.imu
        return [solve_imu(self._station.rig.devices.imu.rpy_deg, self._ups)]


def solve_imu(stated_rpy_deg: list[float], ups: list[Floats]) -> Result:
    """`ups` are in the IMU's axes: level, front raised, back raised. With the first alone, yaw stays."""
    if not ups:
        raise Undetermined("Nobody levelled the body. Run it at a terminal, without --yes.")
    stated = rpy_rotation(stated_rpy_deg)
    level, *tipped = (up / np.linalg.norm(up) for up in ups)
    levelled = Rotation.align_vectors([[0, 0, 1]], [stated @ level])[0].as_matrix() @ stated
    # Each tip shows the body's forward direction, by the sine of its angle.
    ahead = [way * complex(*(levelled @ up)[:2]) for way, up in zip((1, -1), tipped, strict=False)]
    yaw_deg, yaw_sd_deg = 0.0, 180.0
    if len(ahead) == 2 and min(map(abs, ahead)) > math.sin(math.radians(LEAST_TIP_DEG)):
        yaw_deg = -float(np.angle(sum(ahead), deg=True))
        disagreement_deg = float(np.angle(ahead[0] / ahead[1], deg=True))
        yaw_sd_deg = math.hypot(disagreement_deg / 2, math.sqrt(2) * LEVEL_SD_DEG / abs(sum(ahead)))
    knows_yaw = yaw_sd_deg <= LARGEST_YAW_SD_DEG
    roll_deg, pitch_deg, _ = rpy_deg(levelled @ stated.T)
    readings = [
        Reading("IMU roll", "deg", None, roll_deg, LEVEL_SD_DEG),
        Reading("IMU pitch", "deg", None, pitch_deg, LEVEL_SD_DEG),
        Reading("IMU yaw", "deg", None, yaw_deg, yaw_sd_deg, knows_yaw),
    ]
    changes = {
        "devices.imu.rpy_deg": rpy_deg(rpy_rotation([0, 0, knows_yaw * yaw_deg]) @ levelled, stated_rpy_deg)
    }
    shortfall = "The tips leave the yaw open. Tip the body further both ways, with left and right level."
    return Result("imu", readings, changes, "" if knows_yaw else shortfall)
