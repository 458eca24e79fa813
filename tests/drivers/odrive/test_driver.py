import math
import struct
from types import SimpleNamespace

import can
import numpy as np
import pytest

from gazed.config.errors import InputError
from gazed.config.load import load_rig
from gazed.drivers.odrive import driver
from gazed.rt_loop.device import Link
from gazed.rt_loop.faults import Cause
from gazed.tools.sim.pantilt import odrive
from gazed.tools.sim.pantilt.devices import emulate_motors
from gazed.tools.sim.world import CanFrame
from support.bench import pantilt_bench

both_firmwares = pytest.mark.parametrize("firmware", ["0.5.6", "0.6"])


def command_of(frame):
    return frame.can_id & 0x1F


@both_firmwares
@pytest.mark.parametrize("config", [{"enable_watchdog": False}, {"watchdog_timeout_s": 0.11}])
def test_a_board_with_no_watchdog_or_a_slow_one_never_gets_torque(boards, firmware, config):
    bench = boards(firmware=firmware, **config).connect()
    bench.command[:] = 1
    bench.device.home()
    bench.device.power_on()
    bench.until(lambda: bench.errors or bench.applied().any())
    assert "enable_watchdog" in bench.failure()
    assert bench.run(0.1) == 0
    assert [axis.state for axis in bench.emulator.axes] == [odrive.IDLE] * 2


def test_the_watchdog_is_proved_again_after_a_reconnection(boards):
    bench = boards().arm()
    bench.lockstep.unplugged.add("joints")
    bench.failure()
    bench.lockstep.unplugged.clear()
    bench.emulator.axes[1].config.enable_watchdog = False
    assert "watchdog of ODrive node 1" in bench.arm().failure()


def test_nothing_enters_closed_loop_unasked_or_without_a_zero(boards):
    bench = boards().connect()
    bench.device.power_on()
    assert not any(axis.state != odrive.IDLE for _ in bench.ticking(0.3) for axis in bench.emulator.axes)


def test_a_setpoint_left_by_another_program_is_not_resumed(boards):
    bench = boards()
    for axis in bench.emulator.axes:
        axis.input_torque_nm = 1.0
    bench.connect().device.home()
    bench.device.power_on()
    assert bench.run(0.6) == 0
    assert bench.device.link == Link.POWERED


@pytest.mark.parametrize("command", [odrive.CLEAR, odrive.MODE, odrive.STATE])
def test_arming_survives_a_lost_command(boards, command):
    bench, lost = boards().connect(), []
    bench.tamper(lambda frame: frame if lost or command_of(frame) != command else lost.append(frame))
    bench.arm()
    assert lost
    assert not bench.errors
    assert [axis.control_mode for axis in bench.emulator.axes] == [odrive.TORQUE_CONTROL] * 2


def test_a_lost_idle_command_is_repeated(boards):
    bench, lost = boards().arm(), []
    bench.tamper(lambda frame: frame if len(lost) >= 4 else lost.append(frame))
    bench.device.power_off()
    bench.run(0.05)
    assert [axis.state for axis in bench.emulator.axes] == [odrive.IDLE] * 2


def test_home_finds_the_zero_although_estimates_start_at_zero(boards):
    bench = boards("devices.joints.direction=[-1,1]", "devices.joints.gear_ratio=[4,2.5]").connect()
    assert not bench.device.zeroed
    bench.device.home()
    assert bench.run(0.6) == 0
    bench.world.plant.place([0.5, -0.25])
    bench.run(0.01)
    assert bench.context.per_axis("position_rad") == pytest.approx([0.5, -0.25], abs=1e-3)
    assert bench.device.link == Link.READY
    assert [axis.state for axis in bench.emulator.axes] == [odrive.IDLE] * 2


def test_a_restart_loses_the_zero_and_a_pulled_cable_does_not(boards):
    bench = boards().arm()
    bench.lockstep.unplugged.add("joints")
    bench.failure()
    bench.lockstep.unplugged.clear()
    assert bench.connect().device.zeroed
    bench.emulator.power_cycle(bench.now_s)
    bench.failure()
    assert not bench.connect().device.zeroed


def test_a_restart_too_quick_to_drop_the_link_loses_the_zero_too(boards):
    bench = boards().arm()
    bench.emulator.axes[0].boot(bench.now_s, after_s=0.12)
    bench.device.power_off()
    assert "node 0 has restarted" in bench.failure()
    assert not bench.device.zeroed


@pytest.mark.parametrize("delay_ms", [[0], [20.5, 100]])
def test_samples_carry_their_capture_time(boards, delay_ms):
    bench = boards(f"devices.joints.link_delay_ms={delay_ms}", jammed=False).arm()
    bench.command[:] = 0.12, -0.25
    truth, seen = [], []
    for now_s in bench.ticking(0.3):
        truth.append([now_s, *bench.world.position_rad()])
        seen.append([bench.context.per_axis(name).copy() for name in ("captured_s", "position_rad")])
    truth, seen = np.array(truth), np.array(seen)[-150:]
    for joint, delay in enumerate(np.resize(delay_ms, 2)):
        then_rad = np.interp(seen[:, 0, joint], truth[:, 0], truth[:, 1 + joint])
        assert np.ptp(then_rad) > 0.05
        assert seen[:, 1, joint] == pytest.approx(then_rad, abs=5e-4)
        assert 1e3 * (bench.now_s - seen[-1, 0, joint]) == pytest.approx(delay + 0.7, abs=0.6)


@pytest.mark.parametrize(("offset_s", "error_s"), [(1.8e9, 1e-6), (12345.0, 5e-4)])
def test_timestamps_may_be_on_the_wall_clock_or_the_adapters(boards, monkeypatch, offset_s, error_s):
    plain, stamped = boards().connect(), boards().connect()
    plain.run(0.01)
    init = can.Message.__init__
    monkeypatch.setattr(can.Message, "__init__", lambda m, t=0.0, *a, **k: init(m, t + offset_s, *a, **k))
    monkeypatch.setattr(driver, "time", SimpleNamespace(time=lambda: 1.8e9, monotonic=lambda: 0.0))
    stamped.run(0.01)
    expected_s = plain.context.per_axis("captured_s")
    assert stamped.context.per_axis("captured_s") == pytest.approx(expected_s, abs=error_s)


@both_firmwares
def test_an_unplugged_motor_is_a_fault_although_no_error_is_set(boards, firmware):
    bench = boards(firmware=firmware).arm()
    bench.emulator.axes[1].motor_is_unplugged = True
    assert "node 1 has stopped driving" in bench.failure()
    assert bench.emulator.axes[0].state == odrive.IDLE


@both_firmwares
@pytest.mark.parametrize(
    ("reading", "value", "word", "cause"),
    [("temperature_c", 130, "too hot", Cause.OVERHEATING), ("supply_v", 7, "supply", Cause.DEVICE_FAULT)],
)
def test_errors_are_named_in_either_firmware(boards, firmware, reading, value, word, cause):
    bench = boards(firmware=firmware).arm()
    setattr(bench.emulator.axes[0], reading, value)
    bench.until(lambda: bench.errors, timeout_s=0.12)
    assert word in str(bench.errors[0]) and bench.errors[0].cause == cause


def test_the_other_axes_are_cut_while_the_reason_is_asked_for(boards):
    bench = boards(firmware="0.5.6").arm()
    bench.command[:] = 1.0
    bench.tamper(lambda frame: None if frame.is_remote else frame)
    bench.emulator.axes[0].fail("hot")
    bench.run(0.105)
    assert not bench.applied().any() and "motor failed" in bench.failure()


@both_firmwares
@pytest.mark.parametrize("direction", [1, -1])
def test_either_order_of_the_phases_drives_and_gives_the_current_its_true_sign(boards, firmware, direction):
    bench = boards(firmware=firmware, direction=direction).arm()
    bench.command[:] = 1.0, -0.5
    bench.run(0.5)
    assert not bench.errors and bench.context.per_axis("current_a") == pytest.approx([4, -2])


def test_the_gimbal_motor_type_is_named(boards):
    bench = boards(firmware="0.5.6", gimbal_resistance_ohm=5.0).arm()
    bench.command[:] = 1.0
    assert "gimbal" in bench.failure()


def test_the_seeds_draw_both_firmwares_and_both_orders_of_the_phases():
    rig, shafts = load_rig("pantilt"), pantilt_bench("pantilt").world.head.shafts
    axes = [axis for seed in range(6) for axis in emulate_motors(rig, shafts, [0, 0], 1e-3, seed).axes]
    assert len({(axis.config.firmware, axis.config.direction) for axis in axes}) == 4


@both_firmwares
def test_overspeed_is_reported(boards, firmware):
    bench = boards(jammed=False, firmware=firmware, vel_limit_turns_s=0.5).arm()
    bench.command[0] = 0.3
    assert "overspeed" in bench.failure()


@both_firmwares
def test_an_uncalibrated_axis_is_reported_and_gives_no_zero(boards, firmware):
    bench = boards(firmware=firmware, is_calibrated=False).arm()
    assert "calibrated" in bench.failure()
    assert not bench.device.zeroed


@pytest.mark.parametrize(
    "config",
    [{"enable_torque_mode_vel_limit": True, "vel_limit_turns_s": 2.0}, {"torque_constant_nm_a": 0.5}],
)
def test_torque_that_is_silently_changed_is_noticed(boards, config):
    bench = boards(**config).arm()
    bench.command[:] = 1.0
    assert "enable_torque_mode_vel_limit" in bench.failure()


def test_lost_replies_to_requests_are_tolerated_but_lost_heartbeats_are_not(boards):
    bench = boards().arm()
    bench.tamper(lambda frame: None if frame.is_remote else frame)
    bench.run(0.3)
    assert not bench.errors
    bench.tamper(incoming=lambda frame: None if command_of(frame) == odrive.HEARTBEAT else frame)
    assert "no heartbeat" in bench.failure()


@pytest.mark.parametrize("stall_s", [0.5, 1.5])
def test_after_a_long_stall_the_watchdog_is_reported_and_not_a_lost_heartbeat(boards, stall_s):
    bench = boards().arm()
    bench.go_silent(stall_s)
    bench.tick()
    assert (bench.context.per_axis("captured_s") < bench.now_s - stall_s / 2).all()
    assert "watchdog" in bench.failure()


def test_health_is_read_with_remote_requests_and_foreign_frames_are_ignored(boards):
    bench = boards("devices.joints.direction=[1,-1]", firmware="0.6", direction=-1).arm()
    bench.command[:] = 0.5
    bench.run(0.1)
    for frame in [
        CanFrame(0x021, bytes(8), is_error=True),
        CanFrame(0x0A1, bytes(8)),
        CanFrame(0x009, struct.pack("<ff", math.nan, 0)),
    ]:
        bench.emulator.outbox.appendleft((0.0, frame))
    bench.tick()
    readings = [bench.context.per_axis(name).tolist() for name in ("current_a", "supply_v", "temperature_c")]
    assert readings == [[2, 2], [24, 24], [35, 35]]
    assert (bench.device.bad_frames, bench.errors) == (2, [])


@pytest.mark.parametrize(
    ("firmware", "setting"), [("0.5.6", "encoder_rate_ms"), ("0.6", "encoder_msg_rate_ms")]
)
def test_the_factory_rate_of_estimates_is_refused(boards, firmware, setting):
    message = boards(firmware=firmware, encoder_rate_ms=10).failure()
    assert f"100 positions a second. Set its config.can.{setting} to 1" in message


def test_a_missing_node_is_named(boards):
    bench = boards()
    bench.emulator.axes[1].node = 5
    assert "no heartbeat from ODrive node 1" in bench.failure()


def test_the_wire_budget(boards):
    slow = "devices.joints.link.bitrate_bit_s=250000"
    with pytest.raises(InputError, match=r"1000 Hz needs 228% .*bitrate"):
        boards(slow)
    assert not boards(slow, "loop.rate_hz=200").arm().errors
    assert "of the bus" in boards(slow, "loop.rate_hz=200", encoder_rate_ms=1).failure()


def test_a_patient_loop_does_not_excuse_a_real_boards_watchdog(boards):
    assert "within 100 ms" in boards("loop.overrun_after_ms=600", watchdog_timeout_s=0.5).arm().failure()


def test_the_longest_link_delay_is_no_silence(boards):
    bench = boards("devices.joints.link_delay_ms=250").arm()
    bench.command[:] = 1.0
    assert (bench.run(0.8), bench.errors) == (1.0, [])


def test_a_late_report_of_a_changing_torque_is_no_fault(boards):
    bench = boards().arm()
    for now_s in bench.ticking(1.5):
        # Each tick's torque is far from the last, which is the one that a reply tells of.
        bench.command[:] = 1.0 if round(1e3 * now_s) % 2 else -0.5
    assert not bench.errors
