import itertools

import numpy as np
import pytest

from gazed.config.errors import InputError
from gazed.rt_loop.device import Link
from gazed.rt_loop.goals import Drive
from support.rover import causes, cruising, is_undriven, rover_run

FAST_LOOP = {"loop.rate_hz": 1000.0}


def driver(run):
    return run.loop.devices["wheels"]


def tap(run):
    """Everything that the host sends from now on, with its time."""
    sent, receive = [], run.world.roboclaw.receive

    def note(packet, now_s):
        sent.append((now_s, packet))
        receive(packet, now_s)

    run.world.roboclaw.receive = note
    return sent


def test_connecting_zeroes_the_duty_first_then_sets_the_watchdog_and_limits():
    run = rover_run({"devices.wheels.current_limit_a": 5.0})
    sent = tap(run)
    run.run_for(0.3)
    assert sent[0][1] == bytes.fromhex("80 22 00 00 00 00 98 17")
    assert (run.world.roboclaw.timeout_s, run.world.roboclaw.current_limits_a) == (0.2, [5.0, 5.0])
    assert driver(run).link == Link.READY
    assert "Roboclaw" in driver(run).note


def test_the_owners_regenerative_limits_are_kept():
    run = rover_run({"devices.wheels.current_limit_a": 5.0})
    run.world.roboclaw.regenerative_limits_a = [-2.0, 3.0]
    run.run_for(0.3)
    assert (run.world.roboclaw.regenerative_limits_a, driver(run).link) == ([-2.0, 3.0], Link.READY)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [("ignored", {134}, "M2's current limit is 30 A"), ("encoder_modes", [0, 1], "M2's encoder")],
)
def test_a_limit_that_does_not_stick_or_an_encoder_that_is_not_quadrature_is_refused(name, value, words):
    run = rover_run({"devices.wheels.current_limit_a": 5.0})
    setattr(run.world.roboclaw, name, value)
    run.run_for(0.4)
    assert driver(run).link == Link.CONNECTING and words in driver(run).note


@pytest.mark.parametrize(
    ("channel", "motor", "encoder", "sign"),
    list(itertools.product((1, 2), (False, True), (False, True), ("power", "direction"))),
)
def test_samples_are_true_for_every_wiring_across_the_counters_wrap(channel, motor, encoder, sign):
    wiring = {"right_channel": channel, "current_sign": sign}
    wiring |= {"left.motor_reversed": motor, "left.encoder_reversed": encoder}
    run = cruising({f"devices.wheels.{k}": v for k, v in wiring.items()}, 0.1, 1.5, for_s=1.5)
    tick, plant = run.ticks[0], run.world.plant
    assert plant.wheel_rad_s == pytest.approx([5.33, -2.67], abs=0.1)
    age_s = run.now_s - tick["captured_s"][0]
    assert tick["position_rad"][:2] == pytest.approx(
        plant["motor_rad"] - age_s * plant.wheel_rad_s, abs=0.003
    )
    assert tick["current_a"][:2] == pytest.approx([0.42, -0.39], abs=0.25)
    assert tick["supply_v"][:2] == pytest.approx(plant["battery_v"][0], abs=0.1)


def test_voltage_holds_on_a_low_battery():
    run = rover_run({"daemon.wheels_supply_v": [10.0, 30.0]})
    run.world.plant["open_circuit_v"][:] = 14.0
    assert run.arm()
    run.loop.pursue(Drive(0.9, 0.0, 5.0))
    run.run_for(0.3)
    for then_s in (2.0, 0.0):
        sent_v = run.ticks["effort"][0, :2].tolist()
        run.loop.step()
        assert run.world.effort() == pytest.approx(sent_v, rel=0.01)
        run.run_for(then_s)
    assert 13 < run.ticks["effort"][0, 0] <= 14


def test_a_fast_loop_polls_at_the_wheels_rate_and_never_waits():
    run = cruising(FAST_LOOP)
    sent = tap(run)
    run.run_for(0.5, lambda: np.testing.assert_equal(run.ticks["written_s"], run.ticks["time_s"]))
    polls_s = [time_s for time_s, packet in sent if packet.startswith(b"\x80\x4e")]
    assert np.diff(polls_s) == pytest.approx(0.01)
    assert run.world.plant.wheel_rad_s == pytest.approx(0.5 / 0.075, abs=0.05)


@pytest.mark.parametrize("settings", [{}, FAST_LOOP])
@pytest.mark.parametrize("trap", ["lost_packets", "damaged_replies"])
def test_bad_packets_are_counted_and_ridden_out(trap, settings):
    run = cruising(settings)
    setattr(run.world.roboclaw, trap, 0.01)
    speeds = []
    run.run_for(3.0, lambda: speeds.append(run.world.plant.wheel_rad_s.copy()))
    assert driver(run).bad_frames > 3
    assert not causes(run)
    assert np.array(speeds) == pytest.approx(0.5 / 0.075, abs=0.1)


@pytest.mark.parametrize("settings", [{}, FAST_LOOP])
def test_a_board_stuck_inside_a_packet_is_resynchronised(settings):
    run = cruising(settings)
    run.world.roboclaw.receive(b"\x80\x85\x00", run.now_s + 0.005)
    run.run_for(0.3)
    assert (driver(run).bad_frames, causes(run)) == (1, [])


def test_a_late_reply_is_not_taken_for_the_next_one():
    run = cruising()
    outbox = run.world.roboclaw.outbox
    late = [(run.now_s + 0.021, packet) for _, packet in outbox]
    outbox.clear()
    outbox.extend(late)
    speeds = []
    run.run_for(0.2, lambda: speeds.append(run.ticks["speed_rad_s"][0, 0]))
    assert speeds == pytest.approx([0.5 / 0.075] * len(speeds), abs=0.3)


def unplug(run):
    run.lockstep.unplugged.add("wheels")


BREAKDOWNS = {
    "unplugged": (unplug, "feedback_lost", "unplugged"),
    "dead usb": (lambda run: setattr(run.world.roboclaw, "silent", True), "feedback_lost", ""),
    "noise": (lambda run: setattr(run.world.roboclaw, "damaged_replies", 1.0), "feedback_lost", ""),
    "bad ack": (lambda run: run.world.roboclaw.refused.add(34), "device_fault", "acknowledges no duty"),
    "e-stop": (lambda run: setattr(run.world.roboclaw, "status", 1), "power_lost", "e-stop"),
    "driver fault": (lambda run: setattr(run.world.roboclaw, "status", 1 << 7), "device_fault", "M2 driver"),
    "brown-out": (lambda run: run.world.roboclaw.reboot(), "device_fault", "brown-out"),
}


@pytest.mark.parametrize("name", BREAKDOWNS)
def test_a_breakdown_cuts_within_300_ms_and_the_driver_comes_back_unpowered(name):
    break_it, cause, words = BREAKDOWNS[name]
    run = cruising()
    break_it(run)
    run.run_for(0.3)
    assert is_undriven(run)
    assert causes(run)[0] == cause
    assert words in run.faults()[0]["detail"]
    run.run_for(1.5, lambda: np.testing.assert_equal(run.world.effort(), [0, 0]))
    board = run.world.roboclaw
    board.silent, board.damaged_replies, board.status, board.refused = False, 0.0, 0, set()
    run.lockstep.unplugged.clear()
    run.run_for(2.0, lambda: np.testing.assert_equal(run.world.effort(), [0, 0]))
    assert (driver(run).link, board.timeout_s) == (Link.READY, 0.2)
    assert run.ticks["odometry"][0, 0] == pytest.approx(0.45, abs=0.12)
    run.supervisor.reset()
    assert run.arm()
    run.run_for(0.2)
    assert is_undriven(run)


@pytest.mark.parametrize("ticks_after_poll", range(5))
def test_a_pulled_cable_shows_in_the_next_tick_even_between_two_polls(ticks_after_poll):
    run = rover_run({"loop.rate_hz": 500.0, "drive.rate_hz": 100.0})
    assert run.arm()
    run.run_for(0.02 + ticks_after_poll * 0.002)
    unplug(run)
    run.loop.step()
    assert [fault["cause"] for fault in run.faults()] == ["feedback_lost"]


def test_a_dead_loop_leaves_the_wheels_undriven_within_300_ms():
    run = cruising()
    run.lockstep.sleep_until(run.now_s + 0.15)
    assert not is_undriven(run)
    run.lockstep.sleep_until(run.now_s + 0.1)
    assert is_undriven(run)


def test_closing_cuts_at_once():
    run = cruising()
    run.loop.close()
    run.lockstep.sleep_until(run.now_s + 0.003)
    assert is_undriven(run)


def test_a_board_that_keeps_no_watchdog_is_never_powered():
    run = rover_run()
    run.world.roboclaw.ignored.add(14)
    run.run_for(0.3)
    assert "serial timeout is 0 s" in run.supervisor.obstacle()


@pytest.mark.parametrize("truth", [{"devices.wheels.link.baud": 115200}, {"devices.wheels.address": 0x81}])
def test_a_wrong_baud_or_address_is_explained(truth):
    run = rover_run(truth=truth)
    run.run_for(0.6)
    assert "460800 baud with address 128" in run.supervisor.obstacle()


def test_old_firmware_and_warnings_do_not_stop_the_rover_but_its_errors_do():
    run = rover_run()
    run.world.roboclaw.old_firmware = True
    assert run.arm()
    run.world.roboclaw.status = 1
    run.run_for(0.1)
    assert causes(run) == ["power_lost"]
    run = cruising()
    run.world.roboclaw.status = 1 << 19
    run.run_for(0.2)
    assert not causes(run)


def test_a_board_that_ramps_its_duty_is_a_fault():
    run = rover_run()
    run.world.roboclaw.duty_ramp_per_s = 0.3
    assert run.arm()
    run.loop.pursue(Drive(0.5, 0.0, 5.0))
    run.run_for(1.0)
    assert "default acceleration" in run.faults()[0]["detail"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"devices.wheels.link.baud": 38400}, "Raise devices.wheels.link.baud"),
        ({"devices.wheels.link.baud": 921600}, "at most 460800"),
        ({"drive.rate_hz": 5.0}, "watchdog"),
        ({"drive.rate_hz": 10.0}, "span two polls"),
    ],
)
def test_what_the_wire_cannot_carry_is_refused_at_construction(settings, words):
    with pytest.raises(InputError, match=words):
        rover_run(settings)


def test_115200_baud_is_enough_for_100_hz():
    run = cruising({"devices.wheels.link.baud": 115200})
    assert run.world.plant.wheel_rad_s == pytest.approx(0.5 / 0.075, abs=0.05)
