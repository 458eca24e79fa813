import math

import numpy as np
import pytest

from gazed.config import gaze_laws, wheel_laws
from gazed.config.load import load_rig
from gazed.daemon.monitor import Monitor
from gazed.rt_loop.faults import Cause
from gazed.rt_loop.goals import Drive
from gazed.rt_loop.safety.checks import CONFIRM_S
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.rigs import Setting, build_world
from support.bare_loop import BareLoop

SLOW = ("loop.rate_hz=20", "loop.overrun_after_ms=200", "daemon.sustained_for_s=4")


class Feed:
    def __init__(self, rig):
        self.bare = BareLoop(
            rig, *SLOW, f"devices.{'wheels' if rig == 'rover' else 'joints'}.stale_after_ms=200"
        )
        self.rig = self.bare.armed().rig

    def first(self, duration_s, wish=0.0, off=0.0, **fields):
        """The first new fault and how long it took, or None. The fields are put back afterwards."""
        bare, known, found = self.bare, len(self.bare.causes), None
        bare.pilot.wish[:], bare.pilot.off = 0.0, off
        bare.pilot.wish[: np.size(wish)] = wish
        for step in range(round(duration_s * self.rig.loop.rate_hz)):
            for name, value in fields.items():
                bare.ticks[name][0, : np.size(value)] = value
            bare.motors.position += 1e-5
            bare.step()
            if faults := bare.supervisor.faults[known:]:
                found = faults[0].cause, faults[0].detail, step * self.rig.loop.period_s
                break
        for name in fields:
            bare.ticks[name] = 0
        return found


def test_a_load_trips_when_its_filtered_square_passes_the_sustained_limit_and_cuts_a_hold_later():
    feed = Feed("wam")
    limit_nm, tau_s = feed.rig.mechanism.sustained_torque_nm[1], feed.rig.daemon.sustained_for_s
    assert Feed("wam").first(3 * tau_s, wish=[0, 0.98 * limit_nm]) is None
    cause, detail, after_s = feed.first(tau_s, wish=[0, -1.3 * limit_nm])
    assert (cause, after_s) == (
        Cause.SUSTAINED_EFFORT,
        pytest.approx(tau_s * math.log(1.69 / 0.69), abs=0.15),
    )
    assert "joint 2" in detail
    cause, _, after_s = feed.first(2 * tau_s, wish=[0, -1.3 * limit_nm])
    assert (cause, after_s) == (Cause.OVERHEATING, pytest.approx(tau_s, abs=0.2))
    assert not feed.bare.supervisor.powered


def test_a_hold_that_eases_the_load_is_not_cut():
    feed = Feed("wam")
    assert feed.first(30, wish=[0, 60])[0] == Cause.SUSTAINED_EFFORT
    assert feed.first(30, wish=[0, 40]) is None


@pytest.mark.parametrize(
    ("rig", "fields", "cause", "culprit"),
    [
        ("rover", {"current_a": [0, 20]}, Cause.SUSTAINED_EFFORT, "left wheel"),
        ("rover", {"temperature_c": [90]}, Cause.OVERHEATING, "90 °C"),
        ("wam", {"temperature_c": [0, 67]}, Cause.OVERHEATING, "joint 2 is at 67 °C; the limit is 66"),
        ("rover", {"supply_v": [5]}, Cause.SUPPLY_VOLTAGE, "5.0 V"),
        ("wam", {"supply_v": [200]}, Cause.SUPPLY_VOLTAGE, "200.0 V"),
        ("rover", {"off": 11}, Cause.TRACKING_ERROR, "right wheel"),
        ("wam", {"off": np.array([0, 0, 0, 0, 1.2, 0, 0])}, Cause.TRACKING_ERROR, "joint 5"),
        ("wam", {"learner_mse": [math.nan]}, Cause.LEARNER_UNHEALTHY, "gaze"),
        ("rover", {"learner_variance": [0, 1e9]}, Cause.LEARNER_UNHEALTHY, "drive"),
    ],
    ids=["current", "heat", "wam-heat", "flat", "surge", "speed", "angle", "nan", "variance"],
)
def test_a_lasting_condition_trips_but_not_a_brief_one_nor_with_the_power_off(rig, fields, cause, culprit):
    feed = Feed(rig)
    for _ in range(4):
        assert feed.first(0.3 * CONFIRM_S, **fields) is None
        assert feed.first(20 if "current_a" in fields else 0.2) is None
    unpowered = Feed(rig)
    unpowered.bare.supervisor.estop(cut=True)
    assert unpowered.first(6, **fields) is None
    found, detail, _ = feed.first(20, **fields)
    assert found == cause
    assert culprit in detail


def test_warnings_come_before_faults_and_a_flat_battery_may_still_park():
    feed, readings = Feed("wam"), {"temperature_c": [60], "supply_v": [5], "fallback": [1]}
    feed.bare.supervisor.disarm()
    assert feed.first(20, learner_mse=[math.nan], **readings) is None
    monitor = Monitor(feed.rig)
    for name, (value,) in readings.items():
        monitor.tick[name][0] = value
    assert len(monitor.status()["warnings"]) == 3


def violations_in_a_run(preset, law, delay_ms, duration_s):
    key = "drive.law" if preset == "rover" else "gaze.law"
    sway = ["mechanism.carrier=sway"] * (preset == "wam")
    rig = load_rig(preset, [f"{key}={law}", f"loop.inject_delay_ms={delay_ms}", *sway])
    with Run(rig, build_world(rig, Setting(seed=1000), with_camera=False)) as run:
        assert run.arm()
        if rig.chassis:
            run.loop.pursue(Drive(0.8, 0.5, duration_s / 2))
        run.run_for(duration_s)
    return run.faults()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "law"), [("wam", "pd"), ("pantilt", "pd"), ("pantilt-serial", "fel"), ("rover", "pi")]
)
def test_the_defaults_leave_the_weakest_laws_alone_at_the_longest_delay(preset, law):
    assert violations_in_a_run(preset, law, 250, 20) == []


@pytest.mark.evidence
@pytest.mark.parametrize("delay_ms", [0, 100, 250])
@pytest.mark.parametrize(
    ("preset", "law"),
    [(preset, law) for preset in ("wam", "pantilt", "pantilt-serial") for law in gaze_laws.BUILT_IN]
    + [("rover", law) for law in wheel_laws.BUILT_IN],
)
def test_the_defaults_leave_every_law_alone(preset, law, delay_ms):
    assert violations_in_a_run(preset, law, delay_ms, 30) == []
