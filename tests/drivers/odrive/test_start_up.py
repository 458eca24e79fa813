"""Boards that are still booting, and encoders that need calibrating after every boot."""

import pytest

from gazed.rt_loop.device import Link
from gazed.tools.sim.pantilt import odrive

both_firmwares = pytest.mark.parametrize("firmware", ["0.5.6", "0.6"])


@pytest.fixture(autouse=True)
def quick_calibration(monkeypatch):
    monkeypatch.setattr(odrive, "CALIBRATION_S", 0.5)


def states(bench):
    return [axis.state for axis in bench.emulator.axes]


def boot(bench, after_s):
    for axis in bench.emulator.axes:
        axis.boot(bench.now_s, after_s)
    return bench


def calibrating(boards, **config):
    bench = boards("loop.rate_hz=250", 'devices.joints.encoder=["incremental","index"]', **config).connect()
    bench.device.home()
    bench.until(lambda: states(bench) == [odrive.OFFSET_CALIBRATION, odrive.INDEX_SEARCH])
    return bench


@both_firmwares
@pytest.mark.parametrize("boots_after_s", [0.0, 0.33, 0.6, 0.9])
def test_a_board_that_calibrates_itself_at_boot_is_fed_and_left_to_it(boards, firmware, boots_after_s):
    habit = {"boot_calibration": odrive.OFFSET_CALIBRATION, "calibrates_at_startup": True}
    bench = boot(boards("loop.rate_hz=250", firmware=firmware, **habit), boots_after_s).connect()
    assert f"firmware {firmware[:3]}" in bench.device.note
    bench.errors.clear()
    assert bench.arm().device.link == Link.POWERED, bench.errors


@both_firmwares
def test_home_calibrates_an_encoder_that_needs_it_and_then_asks_for_the_rest_pose(boards, firmware):
    bench = calibrating(boards, firmware=firmware, jammed=False)
    assert bench.device.link == Link.CONNECTING
    bench.connect()
    assert not bench.device.zeroed and "`gazed home` again" in bench.device.note
    bench.world.plant.place(bench.rig.mechanism.rest_rad)
    bench.run(0.02)
    assert bench.arm().device.link == Link.POWERED and not bench.errors and "home" not in bench.device.note
    assert bench.context.per_axis("position_rad") == pytest.approx(bench.world.position_rad(), abs=5e-3)


def test_home_turns_nothing_that_is_calibrated_already(boards):
    bench = calibrating(boards).connect()
    bench.device.close()
    bench.connect().device.home()
    assert bench.run(1.0) == 0 and bench.device.zeroed and bench.device.link == Link.READY


@pytest.mark.parametrize("stop", ["power_off", "close"])
def test_a_stop_ends_a_calibration(boards, stop):
    bench = calibrating(boards)
    getattr(bench.device, stop)()
    bench.run(0.01)
    assert states(bench) == [odrive.IDLE] * 2 and bench.run(1.0) == 0 and not bench.device.zeroed


@both_firmwares
def test_a_motor_is_not_turned_to_calibrate_unless_the_rig_file_says_so(boards, firmware):
    bench = boot(boards("loop.rate_hz=250", firmware=firmware, boot_calibration=odrive.INDEX_SEARCH), 0.0)
    bench.connect().device.home()
    bench.device.power_on()
    assert bench.run(1.5) == 0 and "devices.joints.encoder" in bench.failure()


def test_a_calibration_that_fails_is_named_and_not_repeated(boards):
    bench = calibrating(boards)
    bench.emulator.axes[1].supply_v = 7.0
    assert "node 1" in (message := bench.failure()) and "supply" in message
    assert bench.run(1.0) == 0 and not bench.device.zeroed
