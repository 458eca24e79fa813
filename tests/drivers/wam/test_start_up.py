"""Enumeration, wake-up, limits and zeroing, on each back end."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from gazed.config.errors import InputError, Refusal
from gazed.rt_loop.device import Link
from gazed.tools.sim.wam import board, wire
from gazed.tools.sim.wam.wire import AS_DOCUMENTED, Options
from support.wam import TRANSCRIPTS, VECTORS, Bench, text

ONE_COUNT_RAD = 2e-4
OPTICAL = {key: tuple(VECTORS["arms"][1][name]) for key, name in
           (("counts_per_turn", "cts"), ("units_per_nm", "ipnm"), ("roles", "role"))}  # fmt: skip


def zeroing_frames(texts):
    return [t for t in texts if (t[4:6] == "B0" and t[:3] != "00A") or t == "00A#AA0001000000"]


def golden_zeroing(name):
    steps = TRANSCRIPTS[name]["steps"]
    return zeroing_frames([f[3:] for step in steps for f in step["frames"] if f.startswith("tx")])


def test_a_cold_arm_is_awaited_woken_in_silence_and_zeroed_only_on_request(bench):
    b = bench(cold=True)
    b.world.operator_present = False
    b.run(0.3)
    assert b.driver.link == Link.CONNECTING and "Shift-Idle" in b.driver.note
    b.pendant.press_idle()
    b.connect().run(0.1)
    wakes_s = [time_s for time_s, packet in b.cable.sent if packet.data[0] == 0x85]
    assert len(wakes_s) == 7 and min(np.diff(wakes_s)) >= 0.00999
    assert min(time_s for time_s, _ in b.cable.sent if time_s > wakes_s[-1]) >= wakes_s[-1] + 1
    assert not b.driver.zeroed and not zeroing_frames(b.cable.texts()) and "gazed home" in b.driver.note

    b.home()
    assert zeroing_frames(b.cable.texts()) == golden_zeroing("cold_start_7dof")
    assert b.position_error_rad() < ONE_COUNT_RAD and b.pendant.zeroed
    assert not b.pendant.faults and not b.errors


def test_zeroing_with_a_calibration_sends_libbarretts_frames(bench):
    transcript = TRANSCRIPTS["zero_compensation_7dof"]
    home, zero_angles = transcript["zerocal"]["home"], transcript["zerocal"]["zeroangle"]
    b = bench(
        zeroed=False, settings={"mechanism.rest_rad": home, "devices.joints.zero_angles_rad": zero_angles}
    )
    b.world.plant.coulomb_nm[:] = 100
    b.connect()
    motors_rad = np.dot(VECTORS["model"]["j2mp"], b.world.position_rad())
    for puck, mech, angle_rad in zip(b.wam.pucks, transcript["initial"]["mech"], motors_rad, strict=True):
        puck.zero_angle_rad = mech * 2 * np.pi / 4096 - angle_rad
    assert zeroing_frames(b.home().cable.texts()) == golden_zeroing("zero_compensation_7dof")


@pytest.mark.parametrize(
    ("options", "first_angle", "corrected"),
    [
        ({}, None, True),
        ({"motor_version": 117}, None, False),
        ({"roles": (0,) * 7}, None, False),
        ({}, -1.0, False),
    ],
)
def test_a_calibration_corrects_a_misplaced_arm_where_the_encoder_allows(
    bench, options, first_angle, corrected
):
    angles = bench().world.zero_angles_rad
    angles[0] = first_angle or angles[0]
    b = bench(zeroed=False, options=Options(**options), settings={"devices.joints.zero_angles_rad": angles})
    b.world.place(np.add(b.rig.mechanism.rest_rad, [0.05, 0, 0, 0, 0, 0, 0]))
    b.connect().home()
    assert b.position_error_rad() == pytest.approx(0 if corrected else 0.05, abs=2 * ONE_COUNT_RAD)


@pytest.mark.parametrize("preset", ["wam", "wam4"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        OPTICAL,
        vars(AS_DOCUMENTED) | {"long_replies": True, "position_top_bits": 0, "announces_modes": False},
        {"wrist_groups": (0, 2, 5), "every_check_spends_ifault": True, "chatter_period_s": 0.004},
    ],
)
def test_a_zeroed_arm_keeps_its_zero_and_gets_the_torque_asked(bench, preset, options):
    b = bench(preset=preset, options=Options(**options))
    b.world.place(b.rig.mechanism.ready_rad)
    b.power()
    assert b.position_error_rad() < 5e-3 and not zeroing_frames(b.cable.texts())
    b.effort[:] = [5, -8, 3, -2, 0.5, -0.3, 0.1][: b.rig.axes]
    b.tick(2)
    assert b.world.effort() == pytest.approx(b.effort, abs=0.025)
    assert any(t.startswith("402#") for t in b.cable.texts()) == (preset == "wam")
    assert not b.errors and not b.driver.bad_frames


def test_limits_are_set_slowly_and_read_back(bench):
    changes = {
        "devices.joints.board_speed_limit_m_s": 0.3,
        "devices.joints.board_torque_limit_puck_units": 3300,
    }
    b = bench(settings=changes).connect()
    assert b.pendant.limits == {wire.VL1: 1116, wire.VL2: 1228, wire.TL1: 3000, wire.TL2: 3300}
    assert b.wam.pucks[6].torque_limit == 1600
    settings_s = [time_s for time_s, packet in b.cable.sent if packet.can_id == 10 and len(packet.data) == 6]
    assert min(np.diff(settings_s)) >= 0.00999
    assert b.home().pendant.limits[wire.VL2] == 1228


def test_a_limit_that_does_not_stick_keeps_the_arm_unusable(bench):
    b = bench()
    b.cable.uplink = lambda packet: [] if text(packet).startswith("00A#AE") else [packet]
    assert "VL2" in str(b.error()) and b.driver.link == Link.CONNECTING


@pytest.mark.parametrize("seed", range(3))
def test_a_lossy_bus_still_starts_and_zeroes_truly(bench, seed):
    b = bench(cold=True)
    b.pendant.press_idle()
    b.cable.lose(0.03, seed)
    b.connect().home().tick(5)
    assert b.position_error_rad() < ONE_COUNT_RAD and not b.errors


def test_a_motor_that_misses_its_zero_leaves_the_arm_unzeroed(bench):
    b = bench(zeroed=False).connect()
    b.cable.uplink = lambda packet: [] if text(packet).startswith("004#B0") else [packet]
    b.driver.home()
    assert "motor 4" in str(b.error())
    assert not b.connect().driver.zeroed and not b.pendant.zeroed


def test_a_moving_arm_is_not_zeroed(bench):
    b = bench().connect()
    b.world.plant.push_nm[0] = 10
    b.driver.home()
    assert "kept moving" in str(b.error())
    assert not b.connect().driver.zeroed and not zeroing_frames(b.cable.texts())


def test_a_rebooted_motor_voids_the_zero_that_the_board_remembers(bench):
    b = bench().connect()
    b.wam.reboot_puck(3)
    assert "motor 3" in str(b.error())
    assert not b.connect().driver.zeroed and not b.pendant.zeroed


def test_an_unzeroed_arm_takes_no_power_and_a_powered_one_no_zero(bench):
    b = bench(zeroed=False, options=Options()).connect()
    b.run(0.03)
    b.driver.power_on()
    b.pendant.press_activate()
    b.run(0.3)
    assert b.driver.link == Link.READY and b.is_braked()
    with pytest.raises(Refusal, match="idle"):
        b.home().power().driver.home()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"last_motor_poles": 8}, "gimbals"),
        ({"motor_version": 64}, "firmware 64"),
        ({"board_version": 60}, "firmware 60"),
        ({"roles": (0x1C0,) * 6 + (6,)}, "node 7 is not a motor"),
        ({"units_per_nm": (0,) * 7}, "IPNM 0"),
    ],
)
def test_an_arm_that_cannot_be_driven_is_named(bench, options, words):
    b = bench(options=replace(Options(), **options))
    assert words in str(b.error()) and b.driver.link == Link.CONNECTING


@pytest.mark.parametrize(
    ("setting", "value", "words"),
    [("slot", 2, "PIDX 3"), ("groups", (0, 4, 5), "groups 0, 4, 5"), ("groups", (1, 2, 4), "groups 1, 2, 4")],
)
def test_a_motor_that_would_take_the_wrong_torque_or_none_is_refused(bench, setting, value, words):
    b = bench()
    setattr(b.wam.pucks[5], setting, value)
    assert "motor 6" in (message := str(b.error())) and words in message


def test_the_wrong_number_of_joints_is_named(bench):
    seven, four = bench().rig.mechanism, bench(preset="wam4").rig.mechanism
    assert "motor 5 does not answer" in str(bench(mechanism=four).error())
    assert "has a wrist" in str(bench(preset="wam4", mechanism=seven).error())


def test_joint_encoders_count_against_the_wire_budget(bench):
    b = bench(options=Options(**OPTICAL), settings={"loop.rate_hz": 890})
    assert "813 or less" in str(b.error())


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"loop.rate_hz": 1000}, "900 or less"),
        ({"loop.rate_hz": 50, "devices.joints.stale_after_ms": 100}, "100 or more"),
        ({"devices.joints.link.bitrate_bit_s": 500_000}, "bitrate_bit_s"),
        ({"devices.joints.gear_ratios": [-42, 28, -17, -18]}, "gear_ratios has 4"),
        ({"devices.joints.gear_ratios": [0] * 7}, "gear_ratios"),
        ({"devices.joints.zero_angles_rad": [1.0]}, "zero_angles_rad has 1"),
    ],
)
def test_bad_settings_are_refused_before_the_bus_opens(settings, words):
    with pytest.raises(InputError, match=words):
        Bench(settings=settings)


@pytest.mark.parametrize(("rate_hz", "stale_ms"), [(20, 250), (50, 100), (100, 30), (900, 20)])
def test_other_rates_work(bench, rate_hz, stale_ms):
    link = {"devices.joints.link.channel": "vcan0", "devices.joints.stale_after_ms": stale_ms}
    options = replace(AS_DOCUMENTED, heartbeat_s=max(0.025, stale_ms / 1e3))
    b = bench(options=options, settings=link | {"loop.rate_hz": rate_hz, "loop.overrun_after_ms": stale_ms})
    b.power()
    b.run(0.5)
    assert b.driver.link == Link.POWERED and b.now_s - b.driver.heard_s < 1 / rate_hz
    b.driver.power_off()
    b.run(1.0)
    assert b.is_braked() and not b.errors and "press Shift-Idle" not in b.driver.note


def test_choosing_an_absent_libbarrett_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "gazed_libbarrett", None)
    with pytest.raises(InputError, match="drivers/libbarrett"):
        Bench("libbarrett")


def test_an_arm_left_active_is_idled_on_connecting(bench):
    b = bench(options=Options()).connect()
    b.run(0.03)
    b.driver.close()
    b.pendant.press_activate()
    assert b.pendant.mode == board.ACTIVE
    assert b.connect().pendant.mode == board.IDLE and b.driver.zeroed
