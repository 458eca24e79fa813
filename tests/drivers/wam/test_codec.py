"""The driver's side of the wire against libbarrett's own outputs."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazed.config.devices.wam import WamSection
from gazed.drivers.wam import codec, transmission
from gazed.tools.sim.wam import wire
from support.wam import TRANSCRIPTS, VECTORS, frame

SECTION = WamSection(driver="wam")
J = transmission.motor_from_joint(SECTION.gear_ratios)
STOCK = VECTORS["arms"][0]
quick = settings(derandomize=True, deadline=None, max_examples=100)


def axes_for(arm, limits=(8191,) * 7, coupling=J):
    axes = transmission.new_axes([0.0] * 7)
    transmission.calibrate_axes(axes, coupling, arm["cts"], arm["ipnm"], limits)
    return axes


def torque_frames(axes, torque_nm):
    frames = np.array([[0xAA] + [0] * 7] * 2, np.uint8)
    transmission.encode_torques(axes, frames, np.array(torque_nm, float))
    return [data.tobytes() for data in frames]


def test_default_gear_ratios_give_barretts_coupling():
    assert J.tolist() == VECTORS["model"]["j2mp"]


def test_ids():
    for vector in VECTORS["can_ids"]:
        can_id = int(vector["id"], 16)
        assert codec.sender(can_id) == vector["from"]
        if vector["group"]:
            assert codec.reply_id(vector["from"], vector["to"]) == can_id


def test_property_numbers_hold_for_all_firmware_that_the_driver_accepts():
    oldest = {"safety": codec.OLDEST_BOARD_VERSION, "motor": codec.OLDEST_MOTOR_VERSION, "monitor": math.inf}
    accepted = [vector for vector in VECTORS["property_numbers"] if vector["vers"] >= oldest[vector["kind"]]]
    assert len(accepted) == 6
    for vector in accepted:
        for number in (*codec.Common, *(codec.Board if vector["kind"] == "safety" else codec.Motor)):
            assert vector["numbers"].get(number.name, number) == number


def test_requests():
    for vector in VECTORS["get_requests"]:
        assert codec.encode_get(vector["prop"]) == frame(vector["frame"]).data
    for vector in VECTORS["set_requests"]:
        assert codec.encode_set(vector["prop"], vector["value"]) == frame(vector["frame"]).data


def test_property_replies():
    for vector in VECTORS["property_replies"]:
        number, value = codec.decode_reply(frame(vector["frame"]).data) or (None, None)
        assert (value if number == vector["asked_prop"] else None) == vector["value"]


def test_position_replies():
    for vector in VECTORS["position_replies"]:
        data = frame(vector["frame"]).data
        valid = len(data) in codec.POSITION_LENGTHS
        assert (transmission.signed_counts(int.from_bytes(data[:3])) if valid else None) == vector[
            "motor_counts"
        ]


def test_pendant():
    for vector in VECTORS["pendant"]:
        _, pendant = codec.decode_reply(frame(vector["frame"]).data)
        if state := vector["state"]:
            assert codec.pendant_button(pendant) == state["button"]
            assert codec.pendant_faults(pendant) == [lamp for lamp in state if state[lamp] == "fault"]


def test_packed_torques():
    axes = axes_for({"cts": [4096] * 7, "ipnm": [1] * 7}, coupling=np.eye(7))
    for vector in VECTORS["packed_torques"]:
        units = np.zeros(8)
        first = 4 * (vector["group"] - 1)
        units[first : first + len(vector["values"])] = vector["values"]
        assert torque_frames(axes, units)[vector["group"] - 1] == frame(vector["frame"]).data


@pytest.mark.parametrize("arm", VECTORS["arms"], ids=["stock", "optical"])
def test_coupling(arm):
    axes = axes_for(arm)
    for vector in arm["joint_torque_to_frames"]:
        assert torque_frames(axes, vector["joint_torque"]) == [frame(f).data for f in vector["frames"]]
    for vector in arm["frames_to_joint_position"]:
        words = np.array([int.from_bytes(frame(f).data[:3]) for f in sorted(vector["frames"])])
        position_rad = np.zeros(7)
        transmission.decode_positions(axes_for(arm), words, position_rad, np.zeros(7), 0x7F, 1.0)
        assert position_rad == pytest.approx(vector["joint_position"], abs=1e-9)
    for vector in arm["define_position"]:
        counts = transmission.home_counts(J, vector["joint_position"], arm["cts"], [None] * 7)
        assert [codec.encode_set(codec.Motor.P, c) for c in counts] == [
            frame(f).data for f in vector["frames"][1:-1]
        ]


def test_zero_compensation():
    transcript = TRANSCRIPTS["zero_compensation_7dof"]
    calibration, mech = transcript["zerocal"], np.array(transcript["initial"]["mech"])
    offsets_rad = math.tau * mech / 4096 - calibration["zeroangle"]
    counts = transmission.home_counts(J, calibration["home"], [4096] * 7, offsets_rad)
    sent = [frame(f[3:]).data for f in transcript["steps"][-1]["frames"] if "#B0" in f]
    assert [codec.encode_set(codec.Motor.P, count) for count in counts] == sent


def test_a_joint_of_a_differential_needs_both_motors():
    captured_s = np.zeros(7)
    heard_s = transmission.decode_positions(
        axes_for(STOCK), np.ones(7, int), np.zeros(7), captured_s, 0b1101101, 1.0
    )
    assert captured_s.tolist() == [1, 0, 0, 1, 0, 0, 1]
    assert heard_s == -math.inf


def test_bus_time_is_barretts_with_worst_stuffing():
    poll_s = codec.frame_s(1) + codec.frame_s(6)
    assert [codec.tick_s(*arm) - poll_s for arm in ((7, 0), (7, 4), (4, 0))] == pytest.approx(
        [930e-6, 1050e-6, 540e-6]
    )


@quick
@given(st.binary(max_size=8))
def test_any_bytes_decode_as_the_nodes_would_or_not_at_all(data):
    value = wire.set_value(data)
    assert codec.decode_reply(data) == (None if value is None or data[0] < 0x80 else (data[0] - 0x80, value))


@quick
@given(st.lists(st.floats(-300, 300), min_size=7, max_size=7))
def test_constrain_keeps_motors_inside_their_limits_and_differentials_straight(asked):
    limits = np.array(SECTION.motor_limits_puck_units)
    torque_nm = np.array(asked)
    transmission.constrain_torques(axes_for(STOCK, limits), torque_nm)
    load = [abs(np.linalg.solve(J.T, t) * STOCK["ipnm"]) / limits for t in (asked, torque_nm)]
    for group in ([0], [1, 2], [3], [4, 5], [6]):
        assert torque_nm[group] == pytest.approx(np.array(asked)[group] / max(1, load[0][group].max()))
    assert load[1].max() <= 1 + 1e-12


@quick
@given(st.lists(st.floats(), min_size=7, max_size=7))
def test_no_torque_at_all_puts_more_than_the_limit_on_the_wire(torque_nm):
    limits = SECTION.motor_limits_puck_units
    lower, upper = torque_frames(axes_for(STOCK, limits), torque_nm)
    slots = wire.torque_slots(lower) + wire.torque_slots(upper)
    assert all(abs(slot) <= limit for slot, limit in zip(slots, [*limits, 0], strict=True))
    assert math.isfinite(torque_nm[0]) or slots[0] == 0
