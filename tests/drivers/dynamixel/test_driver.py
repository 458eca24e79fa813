import numpy as np
import pytest

from gazed.config.errors import InputError, Refusal
from gazed.drivers import budget
from gazed.rt_loop.device import Link
from gazed.rt_loop.faults import Cause
from gazed.tools.sim.pantilt import servo as table
from support.bench import pantilt_bench


def servos(*settings, **options):
    return pantilt_bench("pantilt-serial", *settings, **options)


def column(bench, address):
    return [servo[address] for servo in bench.emulator.servos]


def set_all(bench, values):
    for servo in bench.emulator.servos:
        for address, value in values.items():
            servo[address] = value
    return bench


def test_a_goal_does_not_turn_the_torque_on_and_each_servo_keeps_the_rest_of_its_drive_mode():
    bench = set_all(servos(), {table.DRIVE_MODE: table.TORQUE_ON_BY_GOAL})
    bench.emulator.servos[1][table.DRIVE_MODE] |= table.TIME_PROFILE
    bench.arm().device.power_off()
    bench.run(0.01)
    assert not any(any(column(bench, table.TORQUE)) for _ in bench.ticking(0.2))
    assert column(bench, table.DRIVE_MODE) == [0, table.TIME_PROFILE]


def test_a_servo_left_in_current_mode_will_not_start_at_full_current():
    bench = set_all(servos(), {table.STARTUP: table.TORQUE_ON_AT_STARTUP}).connect()
    bench.emulator.power_cycle(bench.now_s)
    assert bench.run(0.6) == 0


def test_servos_that_were_told_not_to_answer_are_found():
    assert not set_all(servos(), {table.STATUS_LEVEL: 0}).connect().errors


@pytest.mark.parametrize("model", [1001, 1011, 1101, 1111, 1170, 1180])
def test_the_xd_and_xw_models_are_driven(model):
    assert set_all(servos(), {table.MODEL: model}).arm().device.link == Link.POWERED


def test_factory_servos_are_set_up_once_and_start_without_a_kick():
    bench = set_all(servos(), {table.MODEL: table.XM430_W350, table.DRIVE_MODE: 0}).connect()
    assert [column(bench, a) for a in (table.MODE, table.RETURN_DELAY, table.WATCHDOG)] == [
        [0, 0],
        [0, 0],
        [4, 4],
    ]
    assert "XM430-W350 firmware 45" in bench.device.note
    bench.device.close()
    bench.connect().device.home()
    bench.device.power_on()
    assert bench.run(0.1) == 0
    assert bench.device.link == Link.POWERED
    assert [servo.eeprom_writes for servo in bench.emulator.servos] == [2, 2]


@pytest.mark.parametrize("lost", range(13))
def test_set_up_and_arming_survive_any_lost_packet(lost):
    bench, sent = servos(), []
    bench.tamper(lambda packet: sent.append(packet) or (None if len(sent) == lost + 1 else packet))
    bench.arm()
    assert (bench.run(0.05), bench.errors, column(bench, table.WATCHDOG)) == (0, [], [4, 4])


def test_a_lost_cut_is_repeated():
    bench, lost = servos().arm(), []
    bench.tamper(lambda packet: packet if lost else lost.append(packet))
    bench.device.power_off()
    bench.run(0.06)
    assert column(bench, table.TORQUE) == [0, 0]


@pytest.mark.parametrize(
    ("address", "value", "message"),
    [
        (table.MODEL, table.XL430, "servo 2 is model 1060"),
        (table.MODEL, 1200, "servo 2 is model 1200"),
        (table.HOMING_OFFSET, 100, "servo 2 has a homing offset"),
        (table.FIRMWARE, 37, "servo 2 has firmware 37"),
        (table.SECONDARY_ID, 1, "servo 2 has Secondary ID 1"),
        (table.DRIVE_MODE, table.SLAVE, "servo 2 is in slave mode"),
        (table.ID, 9, "servo 2 does not answer"),
    ],
)
def test_unfit_servos_are_refused_and_left_unchanged(address, value, message):
    bench = servos()
    bench.emulator.servos[1][address] = value
    assert message in bench.failure()
    assert column(bench, table.MODE) == [table.POSITION_MODE] * 2


def test_the_factory_baud_rate_is_suggested():
    bench = servos()
    bench.emulator.baud = 57600
    assert "57600 from the factory" in bench.failure()


def test_a_slow_usb_adapter_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "USB_SERIAL_DEVICES", tmp_path)
    (tmp_path / "ttyUSB7").mkdir()
    (tmp_path / "by-id").symlink_to("ttyUSB7")
    (setting := tmp_path / "ttyUSB7" / "latency_timer").write_text("16\n")
    bench = servos(f"devices.joints.link.port={tmp_path}/by-id")
    assert f"16 ms. Write 1 to {setting}" in bench.failure()
    setting.write_text("1\n")
    assert not bench.connect().errors


def test_goals_stay_within_the_servos_current_limit():
    bench = servos()
    bench.emulator.servos[0][table.CURRENT_LIMIT] = 100
    bench.arm().command[:] = -2.0
    bench.run(0.02)
    assert bench.applied() == pytest.approx([-100 * 0.00269 * 1.78, -2], abs=0.01)
    assert bench.effort == pytest.approx(bench.applied(), abs=0.01)


def test_a_tripped_watchdog_is_noticed_and_keeps_the_zero():
    bench = servos().arm()
    bench.command[:] = 1
    bench.run(0.02)
    bench.go_silent(0.1)
    assert "stopped by its watchdog" in bench.failure()
    assert bench.run(0.7) == 0
    assert bench.device.zeroed
    assert bench.arm().run(0.02) == pytest.approx(1, abs=0.01)


def test_an_overload_is_named_although_its_alert_bit_is_set_and_cleared_by_a_reboot():
    bench = servos().arm()
    bench.command[:] = 0.5, 0.94 * 1.78
    assert "servo 2 reports a hardware error: overload" in bench.failure()
    assert bench.run(2.0) == 0
    assert (bench.device.link, column(bench, table.HARDWARE_ERROR)) == (Link.READY, [0, 0])


def test_the_presets_sustained_torque_stays_below_an_overload():
    rig = servos().rig
    assert max(rig.mechanism.sustained_torque_nm) / 1.78 < table.OVERLOAD_A


def test_an_alert_is_followed_up_at_once():
    bench = servos().arm()
    bench.emulator.servos[0].fail(table.OVERHEATING)
    bench.run(0.01)
    assert bench.errors[0].cause == Cause.OVERHEATING


def test_torque_that_goes_off_is_a_fault():
    bench = servos().arm()
    bench.emulator.servos[0][table.TORQUE] = 0
    assert "servo 1 has turned its torque off" in bench.failure()


def test_home_gives_a_zero_that_a_restart_loses():
    bench = servos("devices.joints.direction=[-1,1]", "devices.joints.gear_ratio=[3,2]").connect()
    assert not bench.device.zeroed
    bench.device.home()
    bench.world.plant.place([2.5, -0.25])
    bench.run(0.01)
    assert bench.context.per_axis("position_rad") == pytest.approx([2.5, -0.25], abs=2e-3)
    bench.emulator.power_cycle(bench.now_s)
    bench.failure()
    assert not bench.connect().device.zeroed


def test_a_zero_in_the_rig_file_outlasts_a_restart_past_the_end_of_the_turn():
    bench = servos("devices.joints.zero_counts=[4000,100]", "devices.joints.direction=[1,-1]").connect()
    position_rad = bench.context.per_axis("position_rad")
    assert position_rad == pytest.approx([0, 1.2], abs=2e-3)
    bench.world.plant.place([2.0, -0.5])
    bench.emulator.power_cycle(bench.now_s)
    bench.failure()
    assert bench.connect().device.zeroed
    assert position_rad == pytest.approx([2.0, -0.5], abs=2e-3)
    with pytest.raises(Refusal, match="zero_counts"):
        bench.device.home()


@pytest.mark.parametrize(
    "settings",
    [[], ["devices.joints.link_delay_ms=[21,100]"], ["loop.rate_hz=1000", "devices.joints.rate_hz=250"]],
)
def test_samples_carry_their_capture_time_and_requests_never_collide(settings):
    bench = servos(*settings, jammed=False).arm()
    bench.command[:] = 1.0, -1.0
    truth, seen = [], []
    for now_s in bench.ticking(0.3):
        truth.append([now_s, *bench.world.position_rad()])
        seen.append([bench.context.per_axis(name).copy() for name in ("captured_s", "position_rad")])
    truth, seen = np.array(truth), np.array(seen)[len(seen) // 2 :]
    for joint in range(2):
        then_rad = np.interp(seen[:, 0, joint], truth[:, 0], truth[:, 1 + joint])
        assert np.ptp(then_rad) > 0.2
        assert seen[:, 1, joint] == pytest.approx(then_rad, abs=1.6e-3)
    assert (bench.emulator.collisions, bench.errors) == (0, [])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["link.baud=57600", "rate_hz=50"], "50 Hz needs 19.% of the link"),
        (["link.baud=1000000"], "400 Hz needs 130%"),
        (["rate_hz=300"], "must divide loop.rate_hz"),
        (["rate_hz=100"], "stale_after_ms must exceed"),
        (["link.baud=250000"], "baud must be one of"),
        (["ids=[1,1]"], "ids must all differ"),
        (["direction=[1]"], "direction has 1 entries"),
        (["zero_counts=[0,0]", "gear_ratio=[2,1]"], "forgets whole turns"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        servos(*[f"devices.joints.{setting}" for setting in settings])


def test_the_longest_link_delay_is_no_silence():
    bench = servos("devices.joints.link_delay_ms=250").arm()
    assert (bench.device.link, bench.errors) == (Link.POWERED, [])


def test_a_loop_too_slow_for_the_watchdog_is_refused():
    with pytest.raises(InputError, match="watchdog"):
        servos("loop.rate_hz=20", "devices.joints.stale_after_ms=200", "devices.imu.stale_after_ms=200")


def speed_servos(*settings, **options):
    return pantilt_bench("pantilt-speed", *settings, **options)


@pytest.mark.parametrize("model", [table.XL430, table.XM430_W350])
def test_a_jammed_speed_servo_keeps_to_the_torque_limit_and_reports_its_load(model):
    bench = speed_servos("devices.joints.direction=[1,-1]", "devices.joints.gear_ratio=[1,2]")
    set_all(bench, {table.MODEL: model, table.MODE: table.VELOCITY_MODE, table.PROFILE_ACCELERATION: 1}).arm()
    bench.command[:] = 1.0, -1.0
    bench.run(0.3)
    assert column(bench, table.GOAL_VELOCITY) == [42, 83]
    assert column(bench, table.PROFILE_ACCELERATION) == [0, 0]
    assert bench.world.effort() == pytest.approx([1.2, -1.2], rel=0.01)
    assert bench.context.per_axis("load_nm") == pytest.approx([1.2, -1.2], rel=0.01)


def test_a_speed_beyond_the_servos_own_limit_is_lowered_not_ignored():
    bench = set_all(speed_servos(), {table.VELOCITY_LIMIT: 50}).arm()
    bench.command[:] = 3.0, -3.0
    bench.run(0.02)
    assert column(bench, table.GOAL_VELOCITY) == [50, -50]
    assert bench.effort == pytest.approx([1.2, -1.2], rel=0.01)


def test_a_speed_servo_has_its_stated_lag_and_stands_once_the_loop_falls_silent():
    bench = speed_servos(jammed=False).arm()
    plant, from_s, from_rad = bench.world.plant, bench.now_s, bench.world.position_rad()[0]
    bench.command[0] = 2.0
    bench.run(0.4)
    behind_s = bench.now_s - from_s - (plant.position_rad[0] - from_rad) / 2.0
    assert 0.03 < behind_s < 0.055
    bench.go_silent(0.3)
    assert abs(plant.speed_rad_s[0]) < 0.05 and plant.powered[0]
    assert "watchdog" in bench.failure()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["mechanism.breakaway_nm=[0.8,1.1]"], "at most 0.9 for joint 2"),
        (["devices.joints.stall_torque_nm=[1,1]"], "at most 0.75 for joint 1"),
        (["gaze.law=fel"], "choose from predictive, pid, pd"),
        (["mechanism.carrier=float"], "cannot float"),
    ],
)
def test_what_does_not_suit_speeds_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        speed_servos(*settings)
