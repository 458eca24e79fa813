import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gazed.config.devices.imu import ImuSection
from gazed.config.load import change, load_rig
from gazed.rt_loop.tick import Phase, State
from gazed.tools.evaluation.gaze import score_gaze, track
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.pantilt import imu
from gazed.tools.sim.pantilt.world import PantiltWorld

presets = pytest.mark.parametrize("preset", ["pantilt", "pantilt-serial"])


@presets
def test_the_rest_pose_is_where_the_unpowered_head_stays(preset):
    rig = load_rig(preset)
    world = PantiltWorld(rig)
    world.advance_to(1.0)
    assert world.position_rad() == pytest.approx(rig.mechanism.rest_rad, abs=2e-3)


def test_pan_turns_left_and_tilt_looks_down():
    plant = PantiltWorld(load_rig("pantilt")).plant
    plant.place([0, 0])
    assert plant.camera_pose()[1] == pytest.approx(np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]]))
    plant.place([0.3, 0.2])
    assert plant.camera_pose()[1][:, 2] == pytest.approx(
        Rotation.from_euler("ZY", [0.3, 0.2]).apply([1, 0, 0])
    )


def test_the_imu_feels_its_lever_arm_and_has_the_stated_noise():
    sensor, readings = imu.InertialSensor(ImuSection(position_m=[0.5, 0, 0]), 0.001, seed=1), []
    times_s = np.arange(2000) / 1000
    for time_s, attitude in zip(
        times_s, Rotation.from_rotvec(np.outer(times_s, [0, 0, 2])).as_quat(), strict=True
    ):
        sensor.move(time_s, np.zeros(3), attitude)
        reading = sensor.read(time_s + 4e-4)
        readings.append(reading.rate_rad_s + reading.acceleration_m_s2)
    assert np.mean(readings[3:], axis=0) == pytest.approx([0, 0, 2, -2, 0, 9.81], abs=0.01)
    noise = [imu.RATE_NOISE_RAD_S] * 3 + [imu.ACCELERATION_NOISE_M_S2] * 3
    assert np.std(readings[3:], axis=0) == pytest.approx(noise, rel=0.1)


def test_the_floor_is_what_the_sensors_miss():
    rig = change(load_rig("pantilt"), {"gaze.law": "pid"})
    floors = []
    for noise_scale in (0.0, 1.0):
        with Run(rig, PantiltWorld(rig, "ideal", imu_noise_scale=noise_scale)) as run:
            floors.append(score_gaze(run, 1.0)["sensor_floor"])
    assert floors[0] < 1e-4 < floors[1] < 0.005


@presets
@pytest.mark.parametrize(
    "settings",
    [
        [],
        pytest.param(["devices.joints.link_delay_ms=50"], marks=pytest.mark.slow),
        pytest.param(
            [
                "devices.joints.direction=[-1,-1]",
                "devices.joints.gear_ratio=[2,3]",
                "devices.imu.rpy_deg=[180,0,90]",
            ],
            marks=pytest.mark.slow,
        ),
    ],
    ids=["plain", "delayed", "mounted otherwise"],
)
def test_the_journey_from_rest_to_rest(preset, settings):
    rig = load_rig(preset, settings)
    with Run(rig, world := PantiltWorld(rig, "rough", 1000)) as run:
        assert run.start_tracking(), run.faults()
        run.run_for(5)
        assert np.sqrt(np.mean(track(run, 2) ** 2)) < 0.03
        run.supervisor.estop()
        run.run_for(1)
        held_rad = world.position_rad()
        run.run_for(1)
        assert run.phase() == Phase.HOLDING
        assert world.position_rad() == pytest.approx(held_rad, abs=0.1)
        assert [fault["cause"] for fault in run.faults()] == ["estop"]
        run.supervisor.reset()
        run.supervisor.disarm()
        assert run.run_until(lambda: not run.supervisor.powered, 20)
        run.run_for(0.05)
        assert (run.supervisor.state, run.faults()) == (State.DISARMED, [])
        assert world.position_rad() == pytest.approx(rig.mechanism.rest_rad, abs=0.1)
        assert world.effort() == pytest.approx([0, 0], abs=1e-6)


def test_a_lost_imu_holds_the_head():
    rig = load_rig("pantilt-serial")
    with Run(rig, PantiltWorld(rig, "ideal", 1000)) as run:
        assert run.start_tracking()
        run.lockstep.unplugged.add("imu")
        run.run_for(1)
        assert ([fault["cause"] for fault in run.faults()], run.phase()) == (["sensor_lost"], Phase.HOLDING)
