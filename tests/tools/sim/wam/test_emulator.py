"""The emulated nodes against libbarrett's recorded dialogues, and the safety board's rules."""

import math
from dataclasses import replace

import numpy as np
import pytest

from gazed.tools.sim.wam import board, wire
from gazed.tools.sim.wam.emulator import WamEmulator
from gazed.tools.sim.wam.physics import MOTOR_FROM_JOINT
from gazed.tools.sim.wam.wire import AS_DOCUMENTED, Options
from support.wam import POSITION_IDS, TRANSCRIPTS, VECTORS, frame, text

NO_TORQUE = ("401#AA00000000000000", "402#AA00000000000000")


class Stand:
    """The bus, with an arm that stays wherever the test puts it."""

    def __init__(self, joints=7, zero_angles_rad=None, firmware=None, **options):
        self.q, self.now_s = np.zeros(joints), 0.0
        self.coupling = MOTOR_FROM_JOINT[:joints, :joints]
        self.wam = WamEmulator(
            self, zero_angles_rad or [0.0] * joints, replace(firmware or Options(), **options)
        )
        self.board = self.wam.board

    def sense(self, now_s):
        return (self.coupling @ self.q).tolist(), self.q.tolist()

    def drive(self, motor_torques_nm):
        self.torque_nm = np.dot(motor_torques_nm, self.coupling)

    def brake(self, braked):
        self.braked = braked

    def wait(self, duration_s):
        self.now_s += duration_s
        self.wam.advance(self.now_s)

    def say(self, *texts):
        self.wam.outbox.clear()
        for each in texts:
            self.wam.receive(frame(each), self.now_s)
        return [packet for _, packet in self.wam.outbox if packet.can_id != 0x540]

    def cycle(self, ticks=1, frames=("404#30", *NO_TORQUE), speed_rad_s=0.0):
        for _ in range(ticks):
            self.q += np.multiply(speed_rad_s, 0.002)
            self.say(*frames)
            self.wait(0.002)

    def activate(self):
        self.cycle(15)
        self.board.press_activate()
        assert self.board.mode == board.ACTIVE
        return self


def meaning(packet):
    """A reply may have two value bytes or four."""
    return (
        packet if packet.can_id & 0x1F != 6 else (packet.can_id, packet.data[0], wire.set_value(packet.data))
    )


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_libbarretts_start_up_gets_the_replies_that_it_accepted(name):
    initial, steps = TRANSCRIPTS[name]["initial"], TRANSCRIPTS[name]["steps"]
    stand = Stand(
        initial["dof"], [m * math.tau / 4096 for m in initial["mech"]], roles=tuple(initial["role"])
    )
    stand.board.zeroed = bool(initial["zero"])
    if not initial["motors_awake"]:
        stand.wam.power_cycle()
    last = next(i for i, step in enumerate(steps) if "LowLevelWam" in step["call"])
    lines = [line for step in steps[: last + 1] for line in step["frames"]]
    if initial["zero"]:
        lines = lines[: lines.index("tx 404#30")]  # The recording's arm stood somewhere arbitrary.
    replies = []
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if line.startswith("rx"):
            assert meaning(replies.pop(0)) == meaning(frame(line[3:])), line
            continue
        assert not replies, line
        if following == "rx 546#88000100":
            stand.board.press_idle()
        replies = stand.say(line[3:])
        stand.wait(1.0 if "#8500" in line and "#8500" not in following else 0.001)
    assert not replies and not stand.wam.misuse and stand.board.zeroed


def test_property_numbers():
    for vector in VECTORS["property_numbers"]:
        if vector["vers"] >= 197:
            ours = {name: getattr(wire, name) for name in vector["numbers"] if hasattr(wire, name)}
            assert len(ours) >= 13 and ours.items() <= vector["numbers"].items()


def test_frames():
    for vector in VECTORS["set_requests"]:
        assert wire.set_value(frame(vector["frame"]).data) == vector["value"]
    for vector in VECTORS["packed_torques"]:
        assert wire.torque_slots(frame(vector["frame"]).data) == vector["slots"]
    for vector in VECTORS["property_replies"]:
        data = frame(vector["frame"]).data
        if vector["value"] is not None:
            assert wire.property_data(vector["asked_prop"], vector["value"], len(data) == 6) == data
    for vector in VECTORS["position_replies"] + VECTORS["joint_encoder_replies"]:
        data = frame(vector["frame"]).data
        if (counts := vector.get("motor_counts", vector["joint_counts"])) is not None:
            assert wire.position_data(counts, data[0] >> 6) == data[:3]


@pytest.mark.parametrize("arm", VECTORS["arms"], ids=["stock", "optical"])
def test_coupling(arm):
    stand = Stand(counts_per_turn=arm["cts"], units_per_nm=arm["ipnm"], roles=arm["role"]).activate()
    stand.say("00A#B000FF7F", "404#AB00FF1F")
    for vector in arm["joint_torque_to_frames"]:
        stand.cycle(frames=("404#30", *vector["frames"]))
        assert [puck.command for puck in stand.wam.pucks] == vector["puck_units"]
        if max(map(abs, vector["puck_units"])) < 8191:
            assert stand.torque_nm == pytest.approx(vector["joint_torque"], abs=0.025)
    for vector in arm["frames_to_joint_position"]:
        stand.q[:] = vector["joint_position"]
        golden = sorted(map(frame, vector["frames"]))
        assert [(p.can_id, p.data[:3], len(p.data)) for p in stand.say("404#30")] == [
            (p.can_id, p.data[:3], len(p.data)) for p in golden
        ]
        for node, angle_rad in enumerate(vector["joint_encoder_position"], 1):
            if angle_rad is not None:
                stand.q[node - 1] = angle_rad
                assert stand.say(f"00{node}#60")[0].data == golden[node - 1].data[3:]


def test_libbarretts_limit_commands_and_pendant_reading():
    stand = Stand()
    for vector in VECTORS["safety_commands"][:5]:
        stand.say(*vector["frames"])
        number, scale = (wire.TL2, 2700) if vector["what"] == "torque_limit" else (wire.VL2, 4096)
        assert stand.board.limits[number] == int(vector["args"]["fault"] * scale)
    assert text(stand.say("00A#2B")[0]) == VECTORS["pendant"][0]["frame"]
    assert text(stand.activate().say("00A#2B")[0]) == VECTORS["pendant"][1]["frame"]


def test_groups_and_the_monitor():
    stand = Stand()
    for group, motors in ((0, range(7)), (1, range(4)), (2, range(4, 7)), (4, range(7)), (5, ())):
        assert [p.can_id for p in stand.say(f"40{group}#30")] == [POSITION_IDS[i] for i in motors]
    stand.wam.reboot_puck(2)
    assert not stand.say("002#30", "002#08") and len(stand.say("002#00", "002#01", "002#05")) == 3
    assert stand.say("002#85000200", "001#05") == [wire.BUS_OFF_FRAME] and stand.wam.misuse


def test_a_cycle_takes_barretts_bus_time():
    stand = Stand()
    stand.say(*NO_TORQUE, "404#30")
    assert stand.wam.outbox[-1][0] == pytest.approx(850e-6)


@pytest.mark.parametrize(
    "frames", [(), ("404#30",), NO_TORQUE, ("404#30", NO_TORQUE[0]), ("401#30", *NO_TORQUE)]
)
def test_the_documented_heartbeat_needs_the_whole_cycle_every_25_ms(frames):
    stand = Stand(firmware=AS_DOCUMENTED).activate()
    stand.cycle(11, frames)
    assert stand.board.mode == board.ACTIVE
    stand.cycle(2, frames)
    assert stand.board.mode == board.ESTOP and stand.board.faults == {"heartbeat"} and all(stand.braked)
    assert not stand.say("404#30", "001#05") and not stand.board.zeroed
    stand.board.press_idle()
    assert [text(p) for p in stand.say("001#05")] == ["426#85000000"]


@pytest.mark.parametrize("phase_ticks", range(0, 13, 3))
@pytest.mark.parametrize("frames", [(), NO_TORQUE, ("401#30", *NO_TORQUE)])
def test_version_197_takes_any_frame_from_each_node_and_trips_after_100_to_125_ms(frames, phase_ticks):
    stand = Stand().activate()
    stand.cycle(70 + phase_ticks, ("404#05",))
    stand.cycle(48, frames)
    assert stand.board.mode == board.ACTIVE
    stand.cycle(15, frames)
    assert stand.board.mode == board.ESTOP and stand.board.faults == {"heartbeat"}


@pytest.mark.parametrize(("firmware", "mode"), [(Options(), board.ESTOP), (AS_DOCUMENTED, board.IDLE)])
def test_a_voltage_fault(firmware, mode):
    stand = Stand(firmware=firmware).activate()
    stand.board.supply_v = 28
    stand.cycle()
    assert (stand.board.mode, stand.board.zeroed) == (mode, mode == board.IDLE)


@pytest.mark.parametrize(("temperature_c", "share"), [(66, 1), (75, 0.684), (90, 0)])
def test_a_hot_puck_lowers_its_clamp(temperature_c, share):
    stand = Stand().activate()
    stand.wam.pucks[0].temperature_c = temperature_c
    stand.cycle(1, ("401#AA" + f"{5000 << 42:014X}",))
    assert stand.torque_nm[0] == pytest.approx(-42 * 4860 / 2700 * share, rel=1e-3)


def test_the_seeds_draw_both_boards_with_both_wrists():
    drawn = [wire.drawn_options(seed, 0.02) for seed in range(5, 9)]
    assert len({(options.heartbeat_s, options.wrist_groups) for options in drawn}) == 4


def test_the_host_can_only_lower_the_mode_and_not_on_old_firmware():
    stand, old = Stand(), Stand(board_version=196).activate()
    stand.say("00A#880002000000")
    old.say("00A#880001000000")
    assert (stand.board.mode, old.board.mode) == (board.IDLE, board.ACTIVE) and stand.wam.misuse


@pytest.mark.parametrize(("firmware", "mode"), [(Options(), board.ACTIVE), (AS_DOCUMENTED, board.IDLE)])
def test_activation_without_torque_frames(firmware, mode):
    stand = Stand(firmware=firmware)
    stand.cycle(20, ("404#30",))
    stand.board.press_activate()
    assert stand.board.mode == mode


def test_activation_needs_a_loop_with_zero_torque_and_idle_motors_ignore_torque():
    stand = Stand()
    stand.board.press_activate()
    stand.cycle(15, ("404#30", "401#AA00400000000000", NO_TORQUE[1]))
    stand.board.press_activate()
    assert stand.board.mode == board.IDLE and not stand.torque_nm.any() and all(stand.braked)
    assert not any(stand.activate().braked)


def test_the_board_judges_the_command_and_the_puck_clamps_it():
    stand = Stand().activate()
    stand.cycle(1, ("401#AA" + f"{5204 << 42:014X}",))
    assert stand.torque_nm[0] == pytest.approx(-42 * 4860 / 2700)
    stand.cycle(1, ("401#AA" + f"{5205 << 42:014X}",))
    assert stand.board.mode == board.IDLE and stand.board.faults == {"torque"} and stand.board.zeroed
    stand.cycle(5)
    stand.board.press_activate()
    assert stand.board.mode == board.IDLE


@pytest.mark.parametrize(
    ("joint", "speed_rad_s", "zeroed", "trips"),
    [
        (1, 1.05, True, False),
        (1, 1.2, True, True),
        (0, 3, True, False),
        (4, 20, True, False),
        (0, 1.1, False, True),
    ],
)
def test_speed_is_judged_on_the_forearm_or_before_zeroing_at_the_joints(joint, speed_rad_s, zeroed, trips):
    stand = Stand().activate()
    stand.board.zeroed = zeroed
    stand.cycle(20, speed_rad_s=speed_rad_s * np.eye(7)[joint])
    assert stand.board.mode == (board.IDLE if trips else board.ACTIVE)


@pytest.mark.parametrize(("firmware", "idle_ticks"), [(Options(), 40), (AS_DOCUMENTED, 240)])
def test_ifault_skips_speed_faults_and_lasting_speed_is_an_emergency_stop(firmware, idle_ticks):
    stand, fast = Stand(firmware=firmware).activate(), 2 * np.eye(7)[1]
    stand.say("00A#B70005000000")
    stand.cycle(20, speed_rad_s=fast)
    assert stand.board.mode == board.ACTIVE
    stand.cycle(idle_ticks, speed_rad_s=fast)
    assert stand.board.mode == board.IDLE
    stand.cycle(30, speed_rad_s=fast)
    assert stand.board.mode == board.ESTOP
