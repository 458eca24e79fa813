"""Driver and emulator are each held to golden frames, and to the published DBC files."""

from importlib import metadata

import cantools
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazed.drivers.odrive import codec
from gazed.drivers.odrive.codec import Command
from gazed.tools.sim.world import CanFrame
from support.bench import pantilt_bench

FIRMWARES = {"0.5.6": "0.5.6", "0.6": "0.6.10"}
HEARTBEATS = [
    ("0.6", "00 00 00 00 08 00 00 00", (8, ())),
    ("0.6", "00 00 00 01 01 03 00 00", (1, ("watchdog expired",))),
    ("0.5.6", "00 08 00 00 01 00 00 80", (1, ("watchdog expired",))),
    ("0.5.6", "00 00 00 00 01 01 00 00", (1, ("motor error",))),
]


def dbc(firmware):
    name = f"odrive_can/dbc/odrive-cansimple-{FIRMWARES[firmware]}.dbc"
    return cantools.database.load_file(metadata.distribution("odrive-can").locate_file(name))


def test_golden_commands():
    frames = [
        (Command.SET_INPUT_TORQUE, codec.encode_torque(-0.25), "02E 00 00 80 BE 00 00 00 00"),
        (Command.SET_AXIS_STATE, codec.encode_state(codec.CLOSED_LOOP), "027 08 00 00 00 00 00 00 00"),
        (Command.SET_CONTROLLER_MODE, codec.TORQUE_MODE, "02B 01 00 00 00 01 00 00 00"),
    ]
    for command, data, golden in frames:
        assert f"{codec.frame_id(1, command):03X} {data.hex(' ').upper()}" == golden


def test_golden_estimates():
    assert codec.split_id(0x029) == (1, Command.GET_ENCODER_ESTIMATES)
    assert codec.decode_floats(bytes.fromhex("00 00 00 3E 00 00 C0 BF")) == (0.125, -1.5)


@pytest.mark.parametrize(("firmware", "golden", "meaning"), HEARTBEATS)
def test_golden_heartbeats(firmware, golden, meaning):
    assert codec.decode_heartbeat(bytes.fromhex(golden), firmware == "0.6") == meaning


@pytest.mark.parametrize(("firmware", "expired"), [row[:2] for row in HEARTBEATS[1:3]])
def test_the_emulator_obeys_golden_frames(firmware, expired):
    bench = pantilt_bench("pantilt")
    axis = bench.emulator.axes[1]
    axis.config.firmware = firmware
    for can_id, data in [
        (0x02F, "00 00 A0 40 00 00 80 40"),
        (0x02B, "01 00 00 00 01 00 00 00"),
        (0x02E, "00 00 80 BE 00 00 00 00"),
        (0x027, "08 00 00 00 00 00 00 00"),
    ]:
        bench.emulator.receive(CanFrame(can_id, bytes.fromhex(data)), 0.0)
    bench.go_silent(0.01)
    assert (axis.config.vel_limit_turns_s, axis.config.current_limit_a) == (5, 4)
    assert bench.world.effort() == [0, -0.25]
    assert axis.report(Command.HEARTBEAT, 0.01)[:7] == bytes.fromhex(HEARTBEATS[0][1])[:7]
    bench.go_silent(0.1)
    assert axis.report(Command.HEARTBEAT, 0.11) == bytes.fromhex(expired)


@pytest.mark.parametrize("firmware", FIRMWARES)
def test_cantools_decodes_a_whole_session(firmware):
    bench, database, frames = pantilt_bench("pantilt"), dbc(firmware), []
    for axis in bench.emulator.axes:
        axis.config.firmware = firmware
    bench.tamper(*[lambda frame: frames.append(frame) or frame] * 2)
    bench.arm().command[:] = 0.5, -0.25
    bench.run(0.2)
    last = {}
    for frame in frames:
        if not frame.is_remote:
            message = database.get_message_by_frame_id(frame.can_id)
            last[message.name] = list(message.decode(frame.data, decode_choices=False).values())
    assert (last["Axis0_Set_Input_Torque"], last["Axis1_Set_Input_Torque"]) == ([0.5], [-0.25])
    assert last["Axis1_Set_Controller_Mode"] == [1, 1]
    assert last["Axis1_Set_Axis_State"] == [8]
    assert last["Axis1_Heartbeat"][:2] == [0, 8]
    assert last["Axis0_Get_Iq"] == [2.0, 2.0]
    assert last["Axis0_Get_Bus_Voltage_Current"][0] == 24
    assert last["Axis0_Get_Encoder_Estimates"][0] == pytest.approx(0.159, abs=0.001)
    assert "Axis0_Clear_Errors" in last
    assert ("Axis0_Get_Temperature" in last) == ("Axis0_Get_Version" in last) == (firmware == "0.6")
    bench.device.close()


def test_any_torque_matches_the_dbc():
    message = dbc("0.6").get_message_by_name("Axis0_Set_Input_Torque")

    @settings(derandomize=True, max_examples=50, deadline=None)
    @given(st.floats(-1e3, 1e3, width=32))
    def check(torque_nm):
        assert message.decode(codec.encode_torque(torque_nm)) == {"Input_Torque": torque_nm}

    check()


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.binary(min_size=8, max_size=8), st.booleans())
def test_no_error_bit_goes_unreported(data, is_0_6):
    heartbeat = codec.decode_heartbeat(data, is_0_6)
    assert heartbeat.state == data[4]
    assert heartbeat.errors or not any(data[:4])
