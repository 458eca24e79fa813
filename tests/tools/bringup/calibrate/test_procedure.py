"""Whole calibrations, through the real loop and drivers."""

import json

import numpy as np
import pytest

from gazed.config.errors import Refusal
from gazed.config.load import change, load_rig, to_toml
from gazed.rt_loop.kinematics.chain import first_moments
from gazed.rt_loop.tick import Phase
from gazed.tools.bringup.calibrate.gravity import joint_moments, plan_poses, regressor
from gazed.tools.bringup.calibrate.guide import Guide
from gazed.tools.bringup.calibrate.procedure import Calibration
from gazed.tools.bringup.calibrate.stand_in import StandIn
from gazed.tools.bringup.operator import Operator
from gazed.tools.bringup.station import lockstep_station
from gazed.tools.cli.main import main
from support.calibration import angle_deg, calibrated, camera_miss_deg, rpy_rotation, spoiled


def test_nothing_moves_without_consent():
    rig, efforts = load_rig("wam"), []
    world, operator = StandIn(rig, 0).world, Operator()
    operator.poll = lambda: efforts.extend(world.effort())
    with pytest.raises(Refusal, match="Nothing was moved"), lockstep_station(rig, world, operator) as station:
        Calibration(station, ["gravity"]).measure()
    assert efforts
    assert not any(efforts)


def test_with_nobody_to_answer_nothing_moves_and_nothing_is_offered():
    rig = load_rig("pantilt")
    with lockstep_station(rig, StandIn(rig, 0).world, Operator(consents=True)) as station:
        calibration = Calibration(station, ["camera", "imu"])
        calibration.measure()
        assert station.now_s < 2
    assert [(r.changes, "Nobody" in r.shortfall) for r in calibration.solve()] == [({}, True)] * 2


def test_an_interrupted_move_parks_along_the_configured_path():
    rig = change(load_rig("pantilt"), {"mechanism.path_rad": [[0.5, 0.6]]})
    world, operator, parking = StandIn(rig, 0).world, Operator(consents=True), []
    with pytest.raises(KeyboardInterrupt), lockstep_station(rig, world, operator) as station:
        guide = Guide(station)
        station.get_consent("")
        station.arm()
        operator.poll = lambda: (
            station.ticks["phase"][0, 0] == Phase.PARKING and parking.append(world.position_rad())
        )
        guide.move_to(
            np.array([-0.5, 0]),
            each_tick=lambda: setattr(station, "interrupted", world.position_rad()[0] < -0.2),
        )
    assert np.linalg.norm(np.array(parking) - [0.5, 0.6], axis=1).min() < 0.05
    assert world.position_rad() == pytest.approx(rig.mechanism.rest_rad, abs=0.05)
    assert not station.supervisor.powered


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("calibrate rover --sim --only gravity", "no gravity"),
        ("calibrate rover --truth rover", "Add --sim"),
        ("calibrate rover --sim --truth wam", "other devices"),
        ("calibrate rover --sim --write", "simulator's values"),
        ("tune wam4 --sim", "no gains"),
        ("tune rover absent.mcap", "absent.mcap"),
    ],
)
def test_bad_usage_is_named(words, cause, capsys):
    assert main(words.split()) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.slow
def test_a_wam_is_calibrated():
    truth = load_rig("wam")
    new, results, world = calibrated(spoiled(truth, 0), truth, 0, scenario="rough")
    truth = change(truth, {"mechanism.payload_kg": float(world.plant.machine.payload_kg)})
    assert [result.shortfall for result in results if result.shortfall] == []
    assert abs(joint_moments(new.mechanism) - joint_moments(truth.mechanism))[1:].max() < 0.015
    assert camera_miss_deg(new, truth) < 0.3


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["pantilt-serial", pytest.param("wam", marks=pytest.mark.evidence)])
def test_on_a_real_machine_the_masses_take_in_what_else_pulls_on_the_joints(preset):
    truth = load_rig(preset)
    new, results, world = calibrated(spoiled(truth, 0), truth, 0, ["gravity", "camera"])
    assert [result.shortfall for result in results if result.shortfall] == []
    assert camera_miss_deg(new, truth) < 0.6
    truth = change(truth, {"mechanism.payload_kg": float(world.plant.machine.payload_kg)})
    drives = world.plant.drives
    for pose_rad in plan_poses(truth.mechanism):
        weigh = regressor(truth.mechanism, pose_rad[None])
        true_nm, found_nm = (weigh @ first_moments(rig.mechanism).ravel() for rig in (truth, new))
        true_nm += drives["cable_nm_rad"] * (pose_rad - drives["cable_rest_rad"])
        left = abs(found_nm * drives["torque_gain"] - true_nm) / drives["drawn_coulomb_nm"]
        assert left[1:].max() < 1


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_command_calibrates_every_part_of_a_scout(tmp_path, capsys):
    truth, given, output = load_rig("scout"), tmp_path / "given.toml", tmp_path / "new.toml"
    given.write_text(to_toml(spoiled(truth, 0)))
    assert (
        main(["calibrate", str(given), "--sim", "--truth", "scout", "--output", str(output), "--json"]) == 0
    )
    parts = json.loads(capsys.readouterr().out)["parts"]
    assert [part["part"] for part in parts] == ["gravity", "camera", "wheels", "imu"]
    world = StandIn(truth, 0, with_camera=False).world
    new, plant = load_rig(output), world.plant
    assert new.chassis.wheel_radius_m == pytest.approx(plant["radius_m"].mean(), rel=0.004)
    assert new.chassis.half_track_m == pytest.approx(plant["half_track_m"][0], rel=0.004)
    assert camera_miss_deg(new, truth) < 0.4
    # A real IMU does not sit quite as the rig file says.
    assert angle_deg(rpy_rotation(new.devices.imu.rpy_deg), world.head.sensor.mounting.as_matrix()) < 0.4


@pytest.mark.slow
def test_a_rover_stops_short_of_an_obstacle():
    rig = load_rig("rover")
    operator, ahead_m = StandIn(rig, 0), []
    operator.world.camera.room.add_box(1.35, 0.1)
    operator.poll = lambda: ahead_m.append(operator.world.plant.pose[0])
    with lockstep_station(rig, operator.world, operator) as station:
        Calibration(station, ["wheels"]).measure()
    assert 0.2 < max(ahead_m) < 0.5


def test_a_scout_whose_camera_looks_aside_does_not_drive():
    rig = change(load_rig("scout"), {"mechanism.ready_rad": [1.0, 0.0]})
    operator = StandIn(rig, 0)
    with lockstep_station(rig, operator.world, operator) as station:
        calibration = Calibration(station, ["wheels"])
        calibration.measure()
    assert "watch the way" in calibration.solve()[0].shortfall
    assert not operator.world.plant.pose.any()
