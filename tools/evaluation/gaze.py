"""Scores a gaze law by the true line of sight, and by the effort that it spends."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ...config.errors import InputError, Refusal
from ...config.load import change
from ...config.rig import Rig
from ...rt_loop.compiler import Floats
from ...rt_loop.tick import Part
from ..sim.mechanism_world import MechanismWorld
from ..sim.rigs import Setting, build_world, scenario_of
from .floor import sensed_sight
from .measures import buzz, jitter, rms
from .runner import Run

DURATION_S = 90.0
SCORED_SHARE = 1 / 3
AFTER_PAYLOAD_S, PAYLOAD_GRACE_S = 30.0, 5.0
RECOVERY_WINDOW_S = 1.0
TARGET_SPREAD_M = 0.1


@dataclass(frozen=True)
class Trace:
    """A row for each tick."""

    sight: Floats
    """From the camera to the target, in the camera's frame."""
    sensed: Floats
    """The same by the encoders and the IMU, were they prompt and noiseless."""
    effort_nm: Floats

    @property
    def error_rad(self) -> Floats:
        return np.linalg.norm(image_angles_rad(self.sight), axis=1)


def image_angles_rad(sight: Floats) -> Floats:
    """The angle off the optical axis, resolved along the image's two axes."""
    across = np.hypot(sight[:, 0], sight[:, 1])
    return sight[:, :2] * (np.arctan2(across, sight[:, 2]) / np.maximum(across, 1e-300))[:, None]


def stage(rig: Rig, seed: int) -> Rig:
    """The rig in its gaze scenario: the seed draws the target, and the sway of any carrier joints."""
    if not (rig.mechanism and rig.mechanism.head_axes):
        raise InputError(f"{rig.name} has no head to aim, so it has no gaze to score. Choose another rig.")
    offset_m = np.random.default_rng([seed, 1]).uniform(-TARGET_SPREAD_M, TARGET_SPREAD_M, 3)
    changes: dict[str, Any] = {"gaze.target_m": (rig.gaze.target_m + offset_m).tolist()}
    if rig.mechanism.carrier_axes.stop:
        changes |= {"mechanism.carrier": "sway", "mechanism.sway.seed": seed}
    return change(rig, changes)


def evaluate_gaze(rig: Rig, setting: Setting, duration_s: float = DURATION_S) -> dict[str, Any]:
    """Tracks from untrained weights, and scores the last third. `payload` goes on past its change."""
    rig = stage(rig, setting.seed)
    with Run(rig, build_world(rig, setting)) as run:
        return score_gaze(run, duration_s, with_payload=scenario_of(rig, setting) == "payload")


def score_gaze(run: Run, duration_s: float, with_payload: bool = False) -> dict[str, Any]:
    plant: Any = _world_of(run).plant
    plant.payload_change_s = np.inf
    begin_tracking(run)
    run.run_for((1 - SCORED_SHARE) * duration_s)
    result = figures(run.rig, trace(run, SCORED_SHARE * duration_s))
    if with_payload:
        plant.double_payload()
        after, rate_hz = track(run, AFTER_PAYLOAD_S), run.rig.loop.rate_hz
        result |= {
            "rms_error": rms(after[round(PAYLOAD_GRACE_S * rate_hz) :]),
            "peak_error": float(after.max()),
            "rms_error_before": result["rms_error"],
            "recovery_s": _recovery_s(after, 2 * result["rms_error"], rate_hz),
        }
    if found_s := float(run.ticks["head_delay_s"][0]):
        result["found_delay_ms"] = 1e3 * found_s
    return result | {"fallback": bool(run.ticks["fallback"][0, Part.GAZE]), "faults": run.faults()}


def begin_tracking(run: Run) -> None:
    if not run.start_tracking() and not run.faults():
        raise Refusal(f"{run.rig.name} never began to track: {run.supervisor.obstacle() or run.phase().name}")
    if error := _world_of(run).delay_error:
        error.since_s = min(error.since_s, run.now_s)


def sustained_nm(rig: Rig) -> Floats:
    assert rig.mechanism
    stated_nm = np.array(rig.mechanism.sustained_torque_nm)
    return np.where(stated_nm > 0, stated_nm, rig.mechanism.torque_limit_nm)[rig.mechanism.head]


def figures(rig: Rig, trace: Trace) -> dict[str, Any]:
    errors_rad = image_angles_rad(trace.sight)
    unseen_rad = errors_rad - image_angles_rad(trace.sensed)
    return {
        "jitter": jitter(errors_rad),
        "jitter_floor": jitter(unseen_rad),
        "rms_error": rms(trace.error_rad),
        "sensor_floor": rms(np.linalg.norm(unseen_rad, axis=1)),
        "peak_error": float(trace.error_rad.max()),
        "buzz": buzz(trace.effort_nm, rig.loop.rate_hz, sustained_nm(rig)),
        "rms_effort": max(map(rms, trace.effort_nm.T)),
    }


def head_torque_nm(run: Run) -> Floats:
    """A live view of what was sent or, for joints that take speeds, of what their servos make of it."""
    assert run.rig.mechanism
    torque_nm = _world_of(run).plant.torque_nm if run.rig.takes_speeds else run.ticks["effort"][0]
    return torque_nm[run.rig.mechanism.head]


def track(run: Run, duration_s: float) -> Floats:
    """The true error on every tick."""
    return trace(run, duration_s).error_rad


def trace(run: Run, duration_s: float) -> Trace:
    world, mechanism = _world_of(run), run.rig.mechanism
    assert mechanism
    plant, effort_nm, rows = world.plant, head_torque_nm(run), []

    def note() -> None:
        rows.append((*plant.camera_pose(), plant.position_rad.copy(), effort_nm.copy(), *world.sensed_body()))

    run.run_for(max(duration_s, run.rig.loop.period_s), note)
    camera_m, rotation, angles_rad, efforts_nm, body_xyzw, error_rad = map(np.array, zip(*rows, strict=True))
    target_m = np.array(run.rig.gaze.target_m)
    body = Rotation.from_rotvec(error_rad) * Rotation.from_quat(body_xyzw)
    sensed = sensed_sight(mechanism, angles_rad, body.apply(target_m, inverse=True))
    return Trace(np.einsum("ti,tij->tj", target_m - camera_m, rotation), sensed, efforts_nm)


def _world_of(run: Run) -> MechanismWorld:
    assert isinstance(run.world, MechanismWorld)
    return run.world


def _recovery_s(errors: Floats, bound: float, rate_hz: float) -> float | None:
    """When a second's RMS is first back within the bound, after the worst of it."""
    window = round(RECOVERY_WINDOW_S * rate_hz)
    sums = np.concatenate([[0.0], np.cumsum(errors**2)])
    mean_squares = (sums[window:] - sums[:-window]) / window
    worst = int(mean_squares.argmax())
    within = np.flatnonzero(mean_squares[worst:] <= bound**2)
    return float(worst + within[0]) / rate_hz if len(within) else None
