"""The rig's own gaze controller on a model of its head, while its carrier joints or its body sway."""

import functools
import math

import numpy as np
from scipy.spatial.transform import Rotation

from ....config.devices.imu import ImuSection
from ....config.load import change
from ....config.rig import Rig
from ....rt_loop.compiler import Floats
from ....rt_loop.controller import Arrays
from ....rt_loop.tick import Part
from ...evaluation.rms import rms
from ...research.search_bench import BareHead
from ...research.search_gaze import FASTEST_SHARE, KNOCK_RAD_S
from ...sim.mechanism import MechanismPlant
from ...sim.mechanism_model import GRAVITY_M_S2
from ...sim.mechanism_physics import Scenario
from ...sim.pantilt.imu import RATE_NOISE_RAD_S
from ...sim.pantilt.motion import GeneratedMotion
from ..calibrate.geometry import last_links, stated_mount
from .head_model import HeadModel
from .verdict import Score

# Stiction and the drive's lag are assumed, since a short recording does not show them.
SCENARIO = Scenario(rough=True, spread=0.0)
TARGET_AHEAD_M, LONGEST_RUN_S = 2.0, 25.0
KNOCK_SHARE = 0.3
RUNAWAY = Score(math.pi, is_stable=False)


class _NeverTracks(Exception):
    """The servo could not even hold the ready pose."""


@functools.lru_cache(maxsize=4)
def _sway(seed: int, step_s: float) -> tuple[Floats, Floats, Floats]:
    """For each step, the body's attitude, and the rate and the force that an IMU at its origin reads."""
    attitudes = GeneratedMotion(seed).poses(np.arange(0, LONGEST_RUN_S + 1, step_s))[1]
    turns = Rotation.from_quat(attitudes)
    rates = np.vstack([np.zeros(3), (turns[:-2].inv() * turns[2:]).as_rotvec() / (2 * step_s)])
    rates += np.random.default_rng(seed).normal(0, RATE_NOISE_RAD_S, rates.shape)
    return attitudes, rates, turns.inv().apply([0, 0, GRAVITY_M_S2])


class _Carried(MechanismPlant):
    attitudes: Floats
    _ORIGIN = np.zeros(3)

    def step(self) -> None:
        self.move_body(self._ORIGIN, self.attitudes[self._steps + 1])
        super().step()


class HeadBench(BareHead):
    """Samples come as late as the model says, and are stamped as the rig file says."""

    def __init__(self, rig: Rig, model: HeadModel, seed: int) -> None:
        rig = _staged(rig, seed)
        assert rig.mechanism
        mechanism, period_s, head = rig.mechanism, rig.loop.period_s, rig.mechanism.head
        steps = math.ceil(period_s / SCENARIO.step_s - 1e-9)
        step_s, self._on_body = period_s / steps, rig.devices.imu is not None
        plant = (_Carried if self._on_body else MechanismPlant)(
            mechanism, model.physics(mechanism), SCENARIO, seed, max_step_s=step_s, moving_base=self._on_body
        )
        if isinstance(plant, _Carried):
            self._imu = _sway(seed, step_s)
            plant.attitudes = self._imu[0]
        # The bench itself lets half a tick pass between a sample and its torque.
        sampling = np.rint((model.sampling_s - steps // 2 * step_s) / period_s).clip(0)
        self._stamped_s = np.array(rig.link_delays_s())
        late = np.rint(self._stamped_s / period_s)
        late[head] = sampling + np.rint(model.delay_s / period_s).clip(0)
        self._stamped_s[head] += sampling * period_s
        self._late, self._joints = late.astype(int), np.arange(mechanism.joints)
        self._past = np.zeros((round(LONGEST_RUN_S / period_s), 2, mechanism.joints))
        self._past[:, 0] = mechanism.ready_rad
        self.efforts_nm: list[list[float]] = []
        super().__init__(rig, plant, np.diag(1 / model.resolution_rad))

    def read(self) -> None:
        super().read()
        now = self._index[0]
        if now >= len(self._past):
            raise _NeverTracks
        self._past[now] = self.position_rad, self._speed_rad_s
        # Before the start, this wraps round to rows that still hold the ready pose.
        self.position_rad[:], self._speed_rad_s[:] = self._past[now - self._late, :, self._joints].T
        self.captured_s -= self._stamped_s
        self.efforts_nm.append(self.plant.applied_nm.tolist())
        if self._on_body:
            tick, step = self.ticks[0], (now - 1) * self._steps
            tick["imu_captured_s"] = self.plant.time_s
            tick["imu_attitude"], tick["imu_rate_rad_s"], tick["imu_acceleration_m_s2"] = (
                x[step] for x in self._imu
            )


def _staged(rig: Rig, seed: int) -> Rig:
    """The head alone, starting at its ready pose and on its target."""
    assert rig.mechanism
    mechanism, carriers = rig.mechanism, rig.mechanism.carrier_axes.stop
    link = last_links(mechanism, np.array([mechanism.ready_rad]))[0]
    target_m = link @ np.append(stated_mount(rig) @ [0, 0, TARGET_AHEAD_M, 1], 1)
    changes = {"gaze.target_m": target_m.tolist(), "gaze.target_is_direction": False, "gaze.learning": True}
    changes |= {
        "mechanism.rest_rad": mechanism.ready_rad,
        "mechanism.path_rad": [],
        "mechanism.carrier": "sway",
    }
    changes |= {
        "mechanism.sway": {"seed": seed, "rms_rad": np.resize(mechanism.sway.rms_rad, carriers).tolist()}
    }
    rig = change(rig, changes)
    devices = rig.devices.model_copy(update={"wheels": None, "imu": None if carriers else ImuSection()})
    return rig.model_copy(update={"devices": devices, "chassis": None})


def load_of(rig: Rig, efforts_nm: list[list[float]]) -> float:
    """The RMS torque of the head's busiest joint, over what that can sustain."""
    assert rig.mechanism
    shares = np.divide(efforts_nm, rig.mechanism.sustained_torque_nm).T[rig.mechanism.head]
    return max(map(rms, shares))


def score_head(
    rig: Rig, model: HeadModel, seed: int, settling_s: float, scored_s: float, learned: Arrays | None = None
) -> Score:
    """The line-of-sight error in rad. An empty `learned` takes the weights; a full one gives them."""
    assert rig.mechanism
    try:
        bench, head = HeadBench(rig, model, seed), rig.mechanism.head
        if learned:
            bench.controller.adopt(learned)
        if rig.gaze.law != "predictive":
            limits_rad_s = np.array(rig.mechanism.speed_limit_rad_s[head])
            bench.plant.speed_rad_s[head] = np.minimum(KNOCK_RAD_S, KNOCK_SHARE * limits_rad_s)
        bench.run(settling_s)
        bench.efforts_nm.clear()
        error_rad = rms(bench.run(scored_s))
    except _NeverTracks:
        return RUNAWAY
    if learned is not None and not learned:
        learned |= bench.controller.learned()
    fell_back = bool(bench.ticks["fallback"][0, Part.GAZE])
    is_calm = bench.peak_speed_share <= FASTEST_SHARE and not fell_back
    load = load_of(rig, bench.efforts_nm)
    return Score(error_rad, bool(is_calm), fell_back, load) if math.isfinite(error_rad) else RUNAWAY
