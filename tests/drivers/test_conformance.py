"""What every driver must do, judged by what the emulated motors really apply."""

import itertools

import numpy as np
import pytest

from gazed.config.devices.ratings import cuts_within_s
from gazed.config.load import load_rig
from gazed.daemon.wiring import DRIVERS, build_device
from gazed.drivers.context import DriverContext
from gazed.rt_loop.device import Link
from gazed.rt_loop.safety.limits import Limits
from gazed.rt_loop.tick import Mode
from gazed.tools.sim.rover.world import RoverWorld
from gazed.tools.sim.wam.wire import AS_DOCUMENTED, Options
from gazed.tools.sim.wam.world import WamWorld
from support import example_driver
from support.bench import JAMMED_NM, Bench, pantilt_bench


def wam(*settings, options=AS_DOCUMENTED):
    rig = load_rig("wam", settings)
    world = WamWorld(rig, "ideal", options=options)
    world.plant.coulomb_nm[:] = JAMMED_NM
    return Bench(rig, world, "joints")


def libbarrett():
    pytest.importorskip("gazed_libbarrett", reason="libbarrett's binding is not installed")
    return wam("devices.joints.backend=libbarrett")


def roboclaw():
    rig = load_rig("rover", ["chassis.voltage_limit_v=8"])
    return Bench(rig, RoverWorld(rig), "wheels")


def odrive(firmware, *settings):
    bench = pantilt_bench("pantilt", *settings)
    for axis, direction in zip(bench.emulator.axes, (1, -1), strict=True):
        axis.config.firmware, axis.config.direction = firmware, direction
    return bench


CASES = {
    "wam": wam,
    "wam-197": lambda: wam(options=Options(wrist_groups=(0, 2, 5))),
    "libbarrett": libbarrett,
    "roboclaw": roboclaw,
    "odrive": lambda: odrive("0.6"),
    "odrive-0.5": lambda: odrive(
        "0.5.6", "devices.joints.direction=[1,-1]", "devices.joints.gear_ratio=[3,2]"
    ),
    "dynamixel": lambda: pantilt_bench("pantilt-serial", "devices.joints.direction=[-1,1]"),
    "dynamixel-speed": lambda: pantilt_bench("pantilt-speed", "devices.joints.direction=[-1,1]"),
    "gimbal": lambda: pantilt_bench("gimbal"),
    "plugin": lambda: Bench(example_driver.example_rig(), example_driver.GimbalWorld(), "joints"),
}
SENSOR_CASES = {"vn100": lambda: pantilt_bench("pantilt", role="imu")}


@pytest.fixture
def bench(request, tmp_path, monkeypatch):
    example_driver.install(tmp_path, monkeypatch)
    bench = (CASES | SENSOR_CASES)[request.param]()
    yield bench
    bench.device.close()


motors = pytest.mark.parametrize("bench", CASES, indirect=True)
devices = pytest.mark.parametrize("bench", CASES | SENSOR_CASES, indirect=True)


def limit_of(bench):
    rig = bench.rig
    return np.array(rig.joint_effort_limits if rig.mechanism else [rig.chassis.voltage_limit_v] * 2)


def driving(bench):
    bench.arm()
    bench.command[:] = 0.2 * limit_of(bench)
    bench.run(0.05)
    assert bench.applied() == pytest.approx(bench.command, rel=0.1)
    return bench


def watchdog_s(bench):
    return cuts_within_s(getattr(bench.rig.devices, bench.role))


def two_ticks_s(bench):
    return 2 * bench.rig.loop.period_s


def test_every_driver_has_a_case():
    wireless = {name for name, target in DRIVERS.items() if target.startswith(("camera", "client"))}
    assert set(DRIVERS) - wireless <= set(CASES | SENSOR_CASES)


@devices
def test_the_constructor_opens_nothing_and_stopping_is_safe_at_once(bench):
    context = DriverContext(bench.rig, bench.role, bench.ticks, None, bench.lockstep)
    device = build_device(getattr(bench.rig.devices, bench.role), context)
    device.power_off()
    device.close()
    assert device.link == Link.CONNECTING


@motors
def test_it_is_born_unpowered_and_ignores_commands(bench):
    bench.command[:] = limit_of(bench)
    bench.until(lambda: bench.applied().any() or bench.device.link == Link.READY)
    for factor in (0.5, -1, 2, -1e6, np.inf, np.nan):
        bench.command[:] = factor * limit_of(bench)
        assert bench.run(0.05) == 0
    assert bench.device.link == Link.READY
    assert not bench.errors


@motors
def test_commands_past_both_limits_arrive_clamped(bench):
    limits, limit = Limits(bench.rig, bench.ticks), limit_of(bench)
    bench.arm().ticks["mode"] = Mode.RUN
    for factor in (0.1, -0.1, 0.99, 1.01, 1e9, 0, -0.99, -1.01, -1e9, 0):
        bench.context.per_axis("command")[:] = factor * limit
        for _ in bench.ticking(0.06):
            limits.limit()
            bench.command[:] = bench.effort
            assert np.all(np.abs(bench.applied()) <= 1.03 * limit)
        bench.tick()
        assert np.all(np.abs(bench.applied() - bench.effort) <= 0.03 * limit)
        assert np.all(bench.applied() * np.sign(factor) >= 0.25 * min(abs(factor), 1) * limit)
    assert not bench.errors


@motors
def test_power_off_cuts_at_once_and_arming_again_starts_from_zero(bench):
    driving(bench).device.power_off()
    bench.run(two_ticks_s(bench))
    assert bench.run(0.3) == 0
    assert bench.device.link == Link.READY
    bench.command[:] = 0
    bench.device.power_on()
    bench.until(lambda: bench.applied().any() or bench.device.link == Link.POWERED)
    assert bench.run(0.2) == 0
    assert not bench.errors


@motors
@pytest.mark.parametrize("after_s", [0.004, 0.15])
def test_power_off_cancels_power_on(bench, after_s):
    driving(bench).device.power_off()
    bench.run(0.05)
    bench.device.power_on()
    bench.run(after_s)
    bench.device.power_off()
    bench.run(two_ticks_s(bench))
    assert bench.run(0.4) == 0
    assert bench.device.link == Link.READY


@motors
def test_the_device_cuts_the_drive_when_the_loop_falls_silent(bench):
    driving(bench).go_silent(watchdog_s(bench))
    assert not bench.applied().any()


@motors
def test_close_leaves_nothing_driven(bench):
    driving(bench).device.close()
    bench.go_silent(two_ticks_s(bench))
    assert not bench.applied().any()
    assert bench.device.link == Link.CONNECTING


@motors
@pytest.mark.parametrize("port_vanishes", [True, False], ids=["adapter", "cable"])
def test_after_an_unplugging_it_reconnects_unpowered(bench, port_vanishes):
    driving(bench)
    if port_vanishes:
        bench.lockstep.unplugged.add(bench.role)
    else:
        bench.tamper(lambda packet: None, lambda packet: None)
    bench.run(watchdog_s(bench))
    assert not bench.applied().any()
    assert bench.failure()
    assert bench.device.link == Link.CONNECTING
    bench.lockstep.unplugged.clear()
    bench.tamper(lambda packet: packet, lambda packet: packet)
    # A WAM's lost heartbeat is an emergency stop, which only its operator can clear.
    if isinstance(bench.world, WamWorld):
        bench.world.pendant.press_idle()
    bench.until(lambda: bench.applied().any() or bench.device.link != Link.CONNECTING)
    assert bench.run(0.3) == 0
    assert bench.device.link == Link.READY


def lose(packet):
    return None


def damage(packet):
    """CAN checks its frames, but a serial adapter can cut one short."""
    if isinstance(packet, bytes):
        middle = len(packet) // 2
        return packet[:middle] + bytes([packet[middle] ^ 0x55]) + packet[middle + 1 :]
    return packet._replace(data=packet.data[:1])


def now_and_then(harm, bench):
    due_s = itertools.count(bench.now_s, 0.0537)
    next_s = next(due_s)

    def tamper(packet):
        nonlocal next_s
        if bench.now_s < next_s:
            return packet
        next_s = next(due_s)
        return harm(packet)

    return tamper


@devices
@pytest.mark.parametrize(("way", "harm"), [("outgoing", lose), ("incoming", lose), ("incoming", damage)])
def test_single_lost_or_damaged_frames_are_ridden_through(bench, way, harm):
    link = (bench.connect() if bench.role == "imu" else driving(bench)).device.link
    stale_s = getattr(bench.rig.devices, bench.role).stale_after_ms / 1e3
    bench.tamper(**{way: now_and_then(harm, bench)})
    for now_s in bench.ticking(0.6):
        assert bench.device.link == link, bench.errors
        assert now_s - bench.device.heard_s <= stale_s
    assert not bench.errors


@pytest.mark.parametrize("bench", ["odrive-0.5", "dynamixel"], indirect=True)
def test_replies_that_slowly_become_20_ms_later_than_stated_are_ridden_through(bench):
    started_s, bus = driving(bench).now_s, bench.emulator
    for now_s in bench.ticking(1.3):
        bench.command[:] = 0.2 * limit_of(bench) * np.sin(20 * now_s)
        for motor in getattr(bus, "axes", None) or bus.servos:
            motor.delay_s = 0.02 * min(now_s - started_s, 1.0)
    assert (bench.device.link, bench.errors) == (Link.POWERED, [])


@pytest.mark.parametrize("bench", ["wam-197", "roboclaw", "odrive", "dynamixel", "vn100"], indirect=True)
def test_a_stall_of_the_host_is_not_blamed_on_the_cable(bench):
    bench.connect().go_silent(0.6)
    bench.emulator.outbox.clear()
    bench.run(0.05)
    assert (bench.device.link, bench.errors) == (Link.READY, [])


@devices
def test_capture_times_advance_and_are_never_in_the_future(bench):
    captured_s = (
        bench.ticks["imu_captured_s"] if bench.role == "imu" else bench.context.per_axis("captured_s")
    )
    stale_s = getattr(bench.rig.devices, bench.role).stale_after_ms / 1e3
    bench.connect()
    before_s = captured_s.copy()
    for now_s in bench.ticking(0.2):
        assert np.all((before_s <= captured_s) & (captured_s <= now_s) & (now_s - captured_s < stale_s))
        before_s[:] = captured_s
