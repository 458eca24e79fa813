"""The pendant, the safety board, and what the motors really get."""

from dataclasses import replace

import numpy as np
import pytest

from gazed.rt_loop.device import Link
from gazed.rt_loop.faults import Cause
from gazed.tools.sim.wam import board, wire
from gazed.tools.sim.wam.wire import AS_DOCUMENTED, Options
from support.wam import frame, text

PUSH_NM = [1, 0, 0, 0, 0, 0, 0]
OLD_WRIST = Options(wrist_groups=(0, 2, 5))


def commands(b, since_s=0.0):
    torques = [p.data for time_s, p in b.cable.sent if time_s >= since_s and p.can_id in (0x401, 0x402)]
    return [slot for data in torques for slot in wire.torque_slots(data)]


@pytest.mark.parametrize("phase_ticks", range(0, 30, 7))
def test_activation_is_caught_within_two_ticks_and_nothing_is_sent_before(bench, phase_ticks):
    b = bench().connect()
    b.world.operator_present = False
    b.effort[:] = PUSH_NM
    b.driver.power_on()
    b.tick(20 + phase_ticks)
    assert commands(b) and not any(commands(b)) and "Shift-Activate" in b.driver.note
    b.pendant.press_activate()
    assert b.until(lambda: any(commands(b))) <= 2 and b.driver.link == Link.POWERED


@pytest.mark.parametrize("needs_loop", [True, False])
@pytest.mark.parametrize("board_version", [197, 150])
def test_activation_without_arm_leaves_the_arm_braked(bench, needs_loop, board_version):
    b = bench(options=Options(activation_needs_loop=needs_loop, board_version=board_version)).connect()
    b.effort[:] = PUSH_NM
    b.run(0.3)
    b.pendant.press_activate()
    assert b.until(b.is_braked) <= 3
    b.run(0.3)
    assert b.is_braked() and b.driver.link == Link.READY and b.driver.zeroed
    assert not any(commands(b)) and not b.errors


def test_power_off_idles_the_board_by_the_next_write_and_it_stays_so(bench):
    b = bench().power()
    b.effort[:] = PUSH_NM
    b.tick(3)
    b.driver.power_off()
    since_s = b.now_s + 1e-4
    b.tick()
    assert b.pendant.mode == board.IDLE and b.driver.link == Link.READY
    b.run(0.5)
    assert b.is_braked() and not any(commands(b, since_s)) and not b.errors
    assert b.power().pendant.mode == board.ACTIVE


def test_power_on_just_after_power_off_waits_for_a_new_activation(bench):
    b = bench().power()
    b.world.operator_present = False
    b.driver.power_off()
    b.driver.power_on()
    b.run(0.2)
    assert b.driver.link == Link.READY and b.is_braked() and not b.errors


def test_a_lost_idle_command_is_repeated(bench):
    b = bench().power()
    b.driver.power_off()
    b.cable.uplink = lambda packet: [] if packet.data[0] == 0x88 else [packet]
    b.tick()
    b.cable.mend()
    assert b.until(lambda: b.pendant.mode == board.IDLE) <= 6


def test_old_safety_firmware_gets_its_motors_idled_and_its_heartbeat_fed(bench):
    b = bench(options=Options(board_version=150)).power()
    b.driver.power_off()
    assert b.until(b.is_braked) <= 2
    b.driver.power_on()
    b.run(0.3)
    assert b.pendant.mode == board.ACTIVE and b.driver.link == Link.READY and b.is_braked()
    assert "press Shift-Idle" in b.driver.note
    b.pendant.press_idle()
    b.until(lambda: b.driver.link == Link.POWERED)


def test_closing_leaves_the_arm_idle_and_zeroed(bench):
    b = bench().power()
    b.effort[:] = PUSH_NM
    b.tick(3)
    b.driver.close()
    b.lockstep.sleep_until(b.now_s + 0.2)
    assert b.pendant.mode == board.IDLE and b.pendant.zeroed and b.is_braked()
    assert not any(puck.command for puck in b.wam.pucks)


@pytest.mark.parametrize(
    ("provoke", "words", "cause"),
    [
        (lambda b: b.pendant.press_idle(), "Shift-Idle was pressed", Cause.POWER_LOST),
        (lambda b: setattr(b.pendant, "supply_v", 28), "voltage fault", Cause.DEVICE_FAULT),
        (lambda b: b.wam.receive(frame("401#AA7FFC0000000000"), b.now_s), "torque fault", Cause.DEVICE_FAULT),
        (lambda b: b.pendant.trip("velocity", board.IDLE), "velocity fault", Cause.DEVICE_FAULT),
    ],
)
def test_a_drop_to_idle_raises_once_with_the_reason_and_samples_go_on(bench, provoke, words, cause):
    b = bench(options=AS_DOCUMENTED).power()
    b.effort[:] = PUSH_NM
    b.tick(3)
    provoke(b)
    assert b.until(lambda: b.errors or b.driver.link != Link.POWERED) <= 9
    since_s = b.now_s
    b.run(0.3)
    (error,) = b.errors
    assert words in str(error) and error.cause == cause
    assert b.driver.link == Link.READY and b.driver.zeroed and b.now_s - b.driver.heard_s < 0.002
    assert b.is_braked() and not any(commands(b, since_s))


@pytest.mark.parametrize("clears_zero", [True, False])
def test_an_emergency_stop_is_named_before_feedback_goes_stale_and_voids_the_zero(bench, clears_zero):
    b = bench(options=Options(estop_clears_zero=clears_zero)).power()
    b.pendant.press_estop()
    error = b.error(timeout_s=0.012)
    assert "emergency stop" in str(error) and error.cause == Cause.POWER_LOST
    b.run(0.7)
    b.pendant.release_estop()
    b.pendant.press_idle()
    b.connect().run(0.3)
    assert not b.driver.zeroed and b.driver.link == Link.READY and b.is_braked()


@pytest.mark.parametrize("lamp", ["voltage", "velocity"])
def test_a_fault_that_cuts_the_power_is_named_and_voids_the_zero(bench, lamp):
    b = bench(options=Options()).power()
    b.pendant.trip(lamp, board.ESTOP)
    error = b.error(timeout_s=0.012)
    assert f"{lamp} fault" in str(error) and "gazed home" in str(error) and not b.driver.zeroed


def test_an_old_wrist_is_read_driven_and_idled_although_it_is_not_in_group_4(bench):
    b = bench(options=replace(OLD_WRIST, board_version=150)).power()
    b.effort[:] = [1, 0, 0, 0, 0.5, -0.3, 0.1]
    b.tick(2)
    assert b.world.effort() == pytest.approx(b.effort, abs=0.025) and b.position_error_rad() < 5e-3
    b.driver.power_off()
    assert b.until(b.is_braked) <= 2 and not b.errors


@pytest.mark.parametrize(("options", "stall_s"), [(AS_DOCUMENTED, 0.03), (Options(), 0.13), (Options(), 1.0)])
def test_a_stalled_host_trips_the_heartbeat_and_is_told_so(bench, options, stall_s):
    b = bench(options=options).power()
    b.lockstep.sleep_until(b.now_s + stall_s)
    assert b.pendant.mode == board.ESTOP and "heartbeat" in str(b.error(timeout_s=0.012))


def test_one_wrong_mode_reply_does_not_drop_the_arm(bench):
    b = bench(options=Options()).power()
    b.cable.outbox.append((b.now_s, frame("546#88000100")))
    b.until(lambda: not b.cable.outbox)
    lies = [frame("546#88000000")]
    b.cable.downlink = lambda t, p: [(t, lies.pop() if lies and text(p) == "546#88000200" else p)]
    b.run(0.1)
    assert not lies and b.driver.link == Link.POWERED and not b.errors


def test_a_silent_board_is_a_fault_and_the_motors_are_idled(bench):
    b = bench().power()
    b.cable.downlink = lambda t, packet: [] if packet.can_id == 0x546 else [(t, packet)]
    assert "safety board" in str(b.error(timeout_s=0.15)) and b.pendant.mode == board.IDLE


@pytest.mark.parametrize("torque_nm", [1e3, -1e3, np.inf, np.nan])
def test_no_effort_reaches_the_boards_warning_level(bench, torque_nm):
    b = bench().power()
    b.effort[:] = torque_nm
    b.tick()
    assert max(map(abs, commands(b))) <= b.pendant.limits[wire.TL1] and not b.pendant.faults
    assert all(abs(puck.command) <= puck.torque_limit for puck in b.wam.pucks)
    assert any(commands(b)) == np.isfinite(torque_nm)


def test_voltage_and_temperature_arrive_without_crowding_the_bus(bench):
    b = bench(options=Options()).power()
    b.pendant.supply_v, b.wam.pucks[1].motor_temperature_c, b.wam.pucks[5].temperature_c = 41, 70, 60
    since_s = b.now_s + 1e-4
    b.run(1.2)
    assert b.context.per_axis("supply_v").tolist() == [41] * 7
    assert b.context.per_axis("temperature_c").tolist() == [35, 70, 35, 35, 35, 60, 35]
    assert len(b.cable.texts(since_s)) < 600 * 3.3
