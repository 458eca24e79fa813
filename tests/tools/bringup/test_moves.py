"""Every emulated miswiring is caught, with its cause, and a sound rig passes."""

import math

import pytest

from gazed.config.load import load_rig
from gazed.tools.bringup.operator import Operator
from gazed.tools.bringup.pulses import JOINT_TRAVEL
from gazed.tools.sim.rigs import Setting, build_world
from gazed.tools.sim.wam import board
from support.bringup import Watcher, check, failures

slow, evidence = pytest.mark.slow, pytest.mark.evidence
MOTOR, ENCODER, BOTH = (
    "its motor is reversed",
    "its encoder is reversed",
    "its motor and encoder are both reversed",
)
SIGNS = {MOTOR: (-1, 1), ENCODER: (1, -1), BOTH: (-1, -1)}
# A miswired wrist runs on a little after the cut.
FURTHEST_RAD = 1.5 * JOINT_TRAVEL.bound_rad


def world_of(preset, *true_settings, scenario=None, seed=0):
    return build_world(load_rig(preset, true_settings), Setting(scenario, seed), with_camera=False)


def watched(preset, world, *settings):
    rig = load_rig(preset, settings)
    watcher = Watcher(rig, world)
    findings = check(rig, world, watcher)
    assert watcher.furthest_rad[rig.joint_axes].max(initial=0) < FURTHEST_RAD
    assert watcher.furthest_rad[rig.wheel_axes].max(initial=0) < 2 * math.tau
    return findings


def assert_sound(preset, scenario, seed):
    findings = watched(preset, world_of(preset, scenario=scenario, seed=seed))
    # Play in a real machine's gears reads as delay.
    doubts = {name: f.detail for name, f in findings.items() if f.verdict == "warn" and "delay" not in name}
    assert failures(findings) | doubts == {}
    for kind in ("wiring", "delay"):
        assert sum(name.endswith(kind) for name in findings) == load_rig(preset).axes
    assert any(name.endswith("watchdog") for name in findings)


@pytest.mark.parametrize(
    "preset",
    ["rover", "pantilt-serial", *(pytest.param(p, marks=slow) for p in ("pantilt", "wam", "wam4", "scout"))],
)
def test_a_sound_rig_passes(preset):
    assert_sound(preset, None, 0)


@evidence
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("preset", "scenario"),
    [
        (preset, s)
        for preset in ("wam", "pantilt", "pantilt-serial")
        for s in ("real", "rough", "ideal", "stiff")
    ]
    + [("rover", s) for s in ("nominal", "family", "backlash", "jitter", "paper")],
)
def test_every_sound_plant_passes(preset, scenario, seed):
    assert_sound(preset, scenario, seed)


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("fault", SIGNS)
def test_a_reversed_wheel_is_named_with_the_keys_that_cure_it(side, fault):
    parts = [part for part, sign in zip(("motor", "encoder"), SIGNS[fault], strict=True) if sign < 0]
    keys = [f"devices.wheels.{side}.{part}_reversed" for part in parts]
    findings = watched("rover", world_of("rover", *(f"{key}=true" for key in keys)))
    assert failures(findings) == {f"{side} wheel wiring": fault}
    assert findings[f"{side} wheel wiring"].remedy == f"Toggle {' and '.join(keys)}."


def test_a_rig_file_that_describes_odd_wiring_passes():
    odd = ["devices.wheels.left.motor_reversed=true", "devices.wheels.right.encoder_reversed=true"]
    odd += ["devices.wheels.right_channel=2", "devices.wheels.current_sign=direction"]
    assert failures(watched("rover", world_of("rover", *odd), *odd)) == {}


@pytest.mark.parametrize("preset", ["rover", pytest.param("scout", marks=slow)])
def test_swapped_wheels(preset):
    findings = watched(preset, world_of(preset, "devices.wheels.right_channel=2"))
    assert failures(findings)["right wheel wiring"] == "another axis turned in its place"
    assert "right_channel" in findings["right wheel wiring"].remedy


@pytest.mark.parametrize(("true", "stated"), [("power", "direction"), ("direction", "power")])
def test_a_wrong_current_sign(true, stated):
    key = "devices.wheels.current_sign"
    findings = watched("rover", world_of("rover", f"{key}={true}"), f"{key}={stated}")
    assert list(failures(findings)) == ["right wheel current", "left wheel current"]


@pytest.mark.parametrize(
    ("preset", "joint"),
    [
        ("pantilt-serial", 0),
        pytest.param("pantilt-serial", 1, marks=slow),
        *(pytest.param("pantilt", j, marks=evidence) for j in (0, 1)),
    ],
)
@pytest.mark.parametrize("fault", SIGNS)
def test_a_reversed_head_joint(preset, joint, fault):
    world = world_of(preset)
    world.head.shafts[joint].motor_sign, world.head.shafts[joint].encoder_sign = SIGNS[fault]
    assert failures(watched(preset, world)) == {f"joint {joint + 1} wiring": fault}


@pytest.mark.parametrize(
    ("preset", "ids"), [("pantilt-serial", [2, 1]), pytest.param("pantilt", [1, 0], marks=slow)]
)
def test_swapped_pan_and_tilt(preset, ids):
    findings = watched(preset, world_of(preset, f"devices.joints.ids={ids}"))
    assert list(failures(findings)) == ["joint 1 wiring"]
    assert "devices.joints.ids" in findings["joint 1 wiring"].remedy


@pytest.mark.parametrize(
    "motor",
    [
        4,
        pytest.param(3, marks=slow),
        *(pytest.param(m, marks=evidence) for m in (0, 1, 2, 5, 6)),
    ],
)
@pytest.mark.parametrize("fault", SIGNS)
def test_a_reversed_wam_motor(motor, fault):
    world = world_of("wam")
    world.wam.pucks[motor].torque_sign, world.wam.pucks[motor].encoder_sign = SIGNS[fault]
    world.pendant.zeroed = False
    ((name, detail),) = failures(watched("wam", world)).items()
    if motor in (0, 3):
        pushes_into_stop = motor == 3 and fault != ENCODER
        assert name == f"joint {motor + 1} wiring"
        assert detail == fault or (pushes_into_stop and detail == "it does not lift off its stop")
    else:
        coupled = {1: (2, 3), 2: (2, 3), 4: (5, 6), 5: (5, 6), 6: (7,)}[motor]
        assert any(f"joint {joint}" in f"{name} {detail}" for joint in coupled)


@pytest.mark.parametrize("motor", [pytest.param(4, marks=slow), pytest.param(2, marks=evidence)])
def test_a_frozen_motor_of_a_differential_is_named(motor):
    world = world_of("wam", scenario="real")
    world.wam.pucks[motor].frozen = True
    assert list(failures(watched("wam", world)).values()) == [f"motor {motor + 1} does not turn with it"]


@slow
def test_a_jammed_joint():
    world = world_of("pantilt-serial")
    world.plant.coulomb_nm[0] = 100
    assert failures(watched("pantilt-serial", world))["joint 1 wiring"] == "it does not move"


def test_a_wheel_that_rolls_away_is_given_no_delay():
    """The floor tilts while the left wheel is tried."""
    findings = watched("rover", world_of("rover", scenario="faults", seed=1000))
    assert list(failures(findings)) == ["motion"]
    assert "left wheel delay" not in findings


def test_an_arm_away_from_rest_is_not_powered():
    world = world_of("wam")
    world.place([0.5, -2, 0, 3.13, 0, 0, 0])
    operator, modes = Operator(consents=True), set()
    operator.poll = lambda: modes.add(world.pendant.mode)
    assert list(failures(check(load_rig("wam"), world, operator))) == ["rest pose"]
    assert modes == {board.IDLE}


@pytest.mark.parametrize(("reversed_parts", "verdict"), [(["motor"], "fail"), (["motor", "encoder"], "warn")])
def test_with_nobody_watching_only_the_wire_decides(reversed_parts, verdict):
    world = world_of("rover", *(f"devices.wheels.left.{part}_reversed=true" for part in reversed_parts))
    assert check(load_rig("rover"), world, Operator(consents=True))["left wheel wiring"].verdict == verdict


@pytest.mark.parametrize(
    ("preset", "true_ms", "stated_ms", "within_ms"),
    [
        ("rover", 40, 0, 6),
        ("rover", 0, 40, 6),
        ("rover", 100, 100, 6),
        pytest.param("pantilt-serial", 10, 0, 3, marks=slow),
        pytest.param("pantilt", 0, 10, 3, marks=slow),
        pytest.param("pantilt", 100, 100, 3, marks=evidence),
        pytest.param("wam", 100, 0, 4, marks=evidence),
    ],
)
def test_the_real_delay_is_measured(preset, true_ms, stated_ms, within_ms):
    key = f"devices.{'wheels' if preset == 'rover' else 'joints'}.link_delay_ms"
    world = world_of(preset, f"{key}={true_ms}", scenario="nominal" if preset == "rover" else "rough")
    findings = watched(preset, world, f"{key}={stated_ms}")
    delays = {name: f.measured["delay_ms"] for name, f in findings.items() if name.endswith("delay")}
    assert list(delays.values()) == pytest.approx([true_ms] * load_rig(preset).axes, abs=within_ms)
    verdict = {0: "pass", 10: "warn"}.get(abs(true_ms - stated_ms), "fail")
    assert {findings[name].verdict for name in delays} == {verdict}
    assert failures(findings).keys() <= delays.keys()


def test_wheels_whose_watchdog_is_too_slow():
    world = world_of("rover")
    world.roboclaw.patience_s = 10.0
    assert list(failures(watched("rover", world))) == ["wheels watchdog"]


@slow
def test_a_wam_whose_heartbeat_is_too_slow():
    assert list(failures(watched("wam4", world_of("wam4", "loop.overrun_after_ms=150")))) == [
        "joints watchdog"
    ]


def test_an_odrive_without_a_watchdog_is_never_driven():
    world = world_of("pantilt")
    for axis in world.emulators["joints"].axes:
        axis.config.enable_watchdog = False
    watcher = Watcher(load_rig("pantilt"), world)
    findings = check(load_rig("pantilt"), world, watcher)
    assert "enable_watchdog" in findings["motion"].detail + findings["motion"].remedy
    assert watcher.furthest_rad.max() < 0.01
