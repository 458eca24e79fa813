"""Which simulated world stands in for a rig."""

from dataclasses import dataclass
from pathlib import Path

from ...config.devices.camera import CameraSection
from ...config.errors import InputError
from ...config.explain import nearest
from ...config.rig import Rig
from .ideal import plugins_of
from .mechanism_physics import SCENARIOS, JointPhysics, Scenario
from .world import World

GAZE_SCENARIOS = tuple(SCENARIOS)
FOLLOW_SCENARIOS = {"follow": "real", "follow-rough": "rough"}
"""A moving target before the head's camera, and the machine that each runs on."""
ROVER_SCENARIOS = ("real", "real-unseen", "nominal", "faults", "family", "paper", "track", "dock")
ROVER_SCENARIOS += ("paper-track", "backlash", "jitter", "lossy")
SCOUT_SCENARIOS = ("dock", "real", "real-unseen")


@dataclass(frozen=True)
class Setting:
    """Everything about a simulation that the rig file does not say."""

    scenario: str | None = None
    seed: int = 0
    motion: Path | None = None
    plant: str | None = None
    """MODULE:NAME of the user's own physics."""
    is_still: bool = False
    """The body under a head does not move."""
    target: str | None = None
    target_path: Path | None = None
    camera_latency_ms: float | None = None
    baseline: str | None = None


def scenario_of(rig: Rig, setting: Setting) -> str:
    valid = (*GAZE_SCENARIOS, *FOLLOW_SCENARIOS) if rig.mechanism else ROVER_SCENARIOS
    if rig.mechanism and rig.chassis:
        valid = SCOUT_SCENARIOS if rig.devices.camera else SCOUT_SCENARIOS[1:]
    scenario = (setting.scenario or valid[0]).lower()
    if scenario not in valid:
        raise InputError(
            f"{rig.name} has no scenario {scenario!r}; choose from {', '.join(valid)}."
            + nearest(scenario, valid)
        )
    following = (setting.target, setting.target_path, setting.camera_latency_ms, setting.baseline)
    if scenario not in FOLLOW_SCENARIOS and any(value is not None for value in following):
        raise InputError(
            "--target, --target-path, --camera-latency-ms and --baseline need --scenario follow."
        )
    return scenario


def with_simulated_camera(rig: Rig) -> Rig:
    """The simulated camera takes the place of the rig's own, and has no calibration file."""
    stated = rig.devices.camera.model_dump(exclude={"calibration"}) if rig.devices.camera else {}
    camera = CameraSection.model_validate(stated | {"driver": "simulated"})
    return rig.model_copy(update={"devices": rig.devices.model_copy(update={"camera": camera})})


def typical_physics(rig: Rig) -> list[JointPhysics]:
    """The drives that the simulator gives the rig's joints, before what the rig file states."""
    from .pantilt.physics import head_physics
    from .wam.physics import WAM_PHYSICS

    mechanism, motors = rig.mechanism, rig.devices.joints
    assert mechanism and motors
    if motors.driver == "wam":
        return WAM_PHYSICS[: mechanism.joints]
    ratios = getattr(motors, "gear_ratio", [1.0] * mechanism.joints)
    return head_physics(mechanism, motors.driver == "dynamixel", ratios)


def build_world(rig: Rig, setting: Setting, *, with_camera: bool = True) -> World:
    """Worlds are imported on demand: a rover needs no mechanism."""
    scenario, seed = scenario_of(rig, setting), setting.seed
    if scenario in FOLLOW_SCENARIOS:
        from .camera.head_camera import put_camera_on

        machine = Setting(
            None if setting.plant else FOLLOW_SCENARIOS[scenario],
            seed,
            setting.motion,
            setting.plant,
            setting.is_still,
        )
        return put_camera_on(
            build_world(rig, machine),
            with_simulated_camera(rig),
            seed,
            setting.target,
            setting.target_path,
            setting.camera_latency_ms,
        )
    drivers = {role: dict(section)["driver"] for role, section in rig.devices.present()}
    if plugins_of(rig):
        raise InputError(f"{rig.name} has a driver with no emulator. Pass it through `with_ideal_drivers`.")
    is_pantilt = drivers.get("joints", "wam") != "wam" and not rig.chassis
    if setting.motion and not is_pantilt:
        raise InputError(f"--motion moves the base of a pan-tilt, and {rig.name} is not one. Leave it out.")
    if setting.plant and rig.chassis:
        raise InputError(f"--plant stands in for an arm or a head, and {rig.name} has wheels. Leave it out.")
    if setting.plant and scenario != GAZE_SCENARIOS[0]:
        raise InputError("--plant takes the place of a scenario's machine. Leave out --scenario.")
    physics = Scenario(plant=setting.plant) if setting.plant else scenario
    if is_pantilt:
        from .pantilt.motion import GeneratedMotion
        from .pantilt.world import PantiltWorld

        still = GeneratedMotion(seed, (0.0, 0.0, 0.0)) if setting.is_still else None
        return PantiltWorld(rig, physics, seed, still or setting.motion)
    if not rig.chassis:
        from .wam.world import WamWorld

        return WamWorld(rig, physics, seed)
    if rig.mechanism:
        from .scout import ScoutWorld

        return ScoutWorld(rig, seed, with_camera=with_camera, scenario=scenario)
    from .rover.world import RoverWorld

    world = RoverWorld(rig, scenario, seed)
    if with_camera and rig.devices.camera:
        from .camera.camera import camera_on_rover

        world.camera = camera_on_rover(rig, seed, world.plant.pose)
    return world
