import math
from typing import get_args

import numpy as np
import pytest

from gazed.config import drive, gaze
from gazed.config.load import load_rig
from gazed.rt_loop.faults import Cause
from gazed.rt_loop.goals import Drive
from gazed.rt_loop.safety.slow_limits import CONFIRM_S, SlowLimits
from gazed.rt_loop.tick import TICK, Mode, Phase
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.rigs import Setting, build_world

STEP_S = 0.1


class Feed:
    def __init__(self, rig):
        self.rig = load_rig(rig)
        self.limits, self.now_s = SlowLimits(self.rig), 0.0

    def first(self, duration_s, mode=Mode.RUN, **fields):
        """The first violation and how long it took, or None."""
        records = np.zeros(1, TICK)
        records["mode"], records["phase"] = mode, Phase.TRACKING
        for name, value in fields.items():
            records[name][0, : np.size(value)] = value
        for step in range(round(duration_s / STEP_S)):
            self.now_s = records["time_s"] = self.now_s + STEP_S
            if violations := self.limits.check(records):
                return *violations[0], step * STEP_S
        return None


def test_a_load_trips_when_its_filtered_square_passes_the_sustained_limit_and_cuts_a_hold_later():
    feed = Feed("wam")
    limit_nm, tau_s = feed.rig.mechanism.sustained_torque_nm[1], feed.rig.daemon.sustained_for_s
    assert Feed("wam").first(6 * tau_s, effort=[0, 0.98 * limit_nm]) is None
    cause, detail, after_s = feed.first(tau_s, effort=[0, -2 * limit_nm])
    assert (cause, after_s) == (Cause.SUSTAINED_EFFORT, pytest.approx(tau_s * math.log(4 / 3), abs=0.15))
    assert "joint 2" in detail
    cause, _, after_s = feed.first(2 * tau_s, Mode.HOLD, effort=[0, -2 * limit_nm])
    assert (cause, after_s) == (Cause.OVERHEATING, pytest.approx(tau_s, abs=0.15))
    assert feed.first(2 * tau_s, Mode.HOLD, effort=[0, 0.5 * limit_nm]) is None


@pytest.mark.parametrize(
    ("rig", "fields", "cause", "culprit"),
    [
        ("rover", {"current_a": [0, 40]}, Cause.SUSTAINED_EFFORT, "left wheel"),
        ("rover", {"temperature_c": [90]}, Cause.OVERHEATING, "90 °C"),
        ("rover", {"supply_v": [5]}, Cause.SUPPLY_VOLTAGE, "5.0 V"),
        ("wam", {"supply_v": [200]}, Cause.SUPPLY_VOLTAGE, "200.0 V"),
        ("rover", {"reference": [11]}, Cause.TRACKING_ERROR, "right wheel"),
        ("wam", {"position_rad": [0, 0, 0, 0, 1.2]}, Cause.TRACKING_ERROR, "joint 5"),
        ("wam", {"learner_mse": [math.nan]}, Cause.LEARNER_UNHEALTHY, "gaze"),
        ("rover", {"learner_variance": [0, 1e9]}, Cause.LEARNER_UNHEALTHY, "drive"),
    ],
)
def test_a_lasting_condition_trips_but_not_a_brief_one_nor_with_the_power_off(rig, fields, cause, culprit):
    feed = Feed(rig)
    for _ in range(3):
        assert feed.first(0.3 * CONFIRM_S, **fields) is None
        assert feed.first(20) is None
    assert feed.first(20, Mode.OFF, **fields) is None
    found, detail, _ = feed.first(20, **fields)
    assert found == cause
    assert culprit in detail


def test_warnings_come_before_faults_and_a_flat_battery_may_still_park():
    feed = Feed("wam")
    assert (
        feed.first(20, Mode.PARK, temperature_c=[70], supply_v=[5], fallback=[1], learner_mse=[math.nan])
        is None
    )
    assert len(feed.limits.warnings) == 3


def violations_in_a_run(preset, law, delay_ms, duration_s):
    key = "drive.law" if preset == "rover" else "gaze.law"
    sway = ["mechanism.carrier=sway"] * (preset == "wam")
    rig = load_rig(preset, [f"{key}={law}", f"loop.inject_delay_ms={delay_ms}", *sway])
    limits, found = SlowLimits(rig), []
    with Run(rig, build_world(rig, Setting(seed=1000), with_camera=False)) as run:
        assert run.arm()
        if rig.chassis:
            run.loop.pursue(Drive(0.8, 0.5, duration_s / 2))
        for _ in range(round(duration_s / 0.02)):
            records = []
            run.run_for(0.02, lambda records=records: records.append(run.ticks.tobytes()))
            found += limits.check(np.frombuffer(b"".join(records), TICK))
    return found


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
    [(preset, law) for preset in ("wam", "pantilt", "pantilt-serial") for law in get_args(gaze.Law)]
    + [("rover", law) for law in get_args(drive.Law)],
)
def test_the_defaults_leave_every_law_alone(preset, law, delay_ms):
    assert violations_in_a_run(preset, law, delay_ms, 30) == []
