import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gazed.config.errors import InputError
from gazed.rt_loop.device import Link
from gazed.rt_loop.faults import Cause
from gazed.tools.sim.pantilt.motion import GeneratedMotion
from gazed.tools.sim.pantilt.vn100 import Saved
from support.bench import pantilt_bench


def imu(*settings, **options):
    return pantilt_bench("pantilt-serial", *[f"devices.imu.{s}" for s in settings], role="imu", **options)


def with_saved(bench, **settings):
    bench.emulator.start_with(Saved(**settings))
    return bench


@pytest.mark.parametrize(
    "settings",
    [{"baud": 38400}, {"baud": 460800}, {"replies_with_crc": True}, {"second_output": (1, 1, 1, 8)}],
)
def test_what_an_owner_has_saved_does_not_get_in_the_way(settings):
    bench = with_saved(imu("link.baud=460800"), **settings).connect()
    assert not bench.errors and bench.emulator.registers[76][0] == 0


def test_a_saved_rotation_of_the_axes_is_refused():
    assert "register 26" in with_saved(imu(), frame_rotation=(0, 1, 0, 1, 0, 0, 0, 0, -1)).failure()


def test_it_finds_a_unit_that_is_already_streaming_at_the_wanted_baud():
    bench = imu().connect()
    bench.device.close()
    assert not bench.connect().errors
    assert (bench.emulator.baud, bench.device.note) == (921600, "VN-100T-CR at 400 Hz")


@pytest.mark.parametrize("lost", ["VNASY,0", "VNWRG,05", "VNWRG,75"])
@pytest.mark.parametrize("way", ["outgoing", "incoming"])
def test_set_up_survives_a_lost_line(lost, way):
    bench, dropped = with_saved(imu()), []
    bench.tamper(**{way: lambda line: line if dropped or lost.encode() not in line else dropped.append(line)})
    assert not bench.connect().errors
    assert dropped


@pytest.mark.parametrize(("latency_timer_s", "delay_ms"), [(0, 0), (0.016, 0), (0, 30)])
def test_samples_are_true_to_their_capture_time_in_the_units_own_axes(latency_timer_s, delay_ms):
    motion, mounting = GeneratedMotion(1), Rotation.from_euler("xyz", [170, 10, 90], degrees=True)
    bench = imu("rpy_deg=[170,10,90]", f"link_delay_ms={delay_ms}", motion=motion, imu_noise_scale=0)
    bench.emulator.latency_timer_s = latency_timer_s
    bench.world.plant.torque_nm[0] = 1e-9
    bench.world.emulators.pop("joints")
    bench.connect().run(1.5)
    for _ in bench.ticking(0.3):
        tick = bench.ticks[0]
        before, at, after = Rotation.from_quat(
            motion.poses(tick["imu_captured_s"] + np.array([-1e-4, 0, 1e-4]))[1]
        )
        rate_rad_s = mounting.inv().apply((before.inv() * after).as_rotvec() / 2e-4)
        # An arrival is seen only at the next tick, which here is up to a sample's period later.
        lateness_s = 2.5e-3
        error_rad = (Rotation.from_quat(tick["imu_attitude"]).inv() * at * mounting).magnitude()
        assert error_rad < lateness_s * np.linalg.norm(rate_rad_s) + 1e-5
        assert tick["imu_rate_rad_s"] == pytest.approx(rate_rad_s, abs=0.015)
        assert tick["imu_acceleration_m_s2"] == pytest.approx(
            (at * mounting).inv().apply([0, 0, 9.81]), abs=0.6
        )


def test_a_restart_is_a_lost_sensor_until_the_filter_has_settled():
    bench = imu().connect()
    bench.emulator.power_cycle(restarted_s := bench.now_s)
    bench.until(lambda: bench.errors)
    assert bench.errors[0].cause == Cause.SENSOR_LOST
    assert bench.connect().now_s - restarted_s > 3
    assert bench.now_s - bench.ticks["imu_captured_s"][0] < 0.005


def test_time_that_jumps_back_is_a_restart_too():
    bench = imu().connect()
    saved = bench.emulator.baud, bench.emulator.registers
    bench.emulator.power_cycle(bench.now_s)
    bench.emulator.baud, bench.emulator.registers = saved
    assert "has restarted" in bench.failure()


def test_an_unplugged_imu_does_not_cut_the_joints():
    bench = imu().connect()
    bench.lockstep.unplugged.add("imu")
    bench.tick()
    assert (bench.errors[0].cause, bench.device.link) == (Cause.SENSOR_LOST, Link.CONNECTING)
    bench.lockstep.unplugged.clear()
    bench.connect()


def test_the_second_port_must_be_named():
    bench, named = imu(), imu("output_port=2")
    bench.emulator.cable_port = named.emulator.cable_port = 2
    assert "Set output_port" in bench.failure()
    assert not named.connect().errors


@pytest.mark.parametrize(
    ("name", "value", "message"), [("model", "VN-200T", "not a VN-100"), ("baud", 1200, "no VN-100 answers")]
)
def test_the_wrong_unit_or_none_is_reported(name, value, message):
    bench = imu()
    setattr(bench.emulator, name, value)
    assert message in bench.failure()


def test_a_refusal_is_put_in_words():
    bench = imu()
    bench.tamper(lambda line: b"$VNWRG,75,1,0,1,131*XX\r\n" if b"VNWRG,75" in line else line)
    assert "refuses VNWRG,75,1,2,1,131: bad parameter" in bench.failure()


def test_the_rate_is_measured():
    bench, frames = imu(), iter(range(10**6))
    bench.tamper(incoming=lambda packet: None if packet[0] == 0xFA and next(frames) % 4 == 0 else packet)
    assert "samples a second, not 400" in bench.failure()


def test_the_wire_budget():
    with pytest.raises(InputError, match="200 Hz needs 94% of the link"):
        imu("link.baud=115200", "rate_hz=200")
    assert not imu("link.baud=115200", "rate_hz=160").connect().errors
