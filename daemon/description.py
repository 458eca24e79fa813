"""A rig as other programs need to know it."""

import math
from collections.abc import Sequence

from ..config.rig import Rig
from .frames import BODY, CAMERA, IMU, TOOL, Description, Link, Pose, axis_names, turned

_OPTICAL_RPY_DEG = (-90.0, 0.0, -90.0)
_HERE = (0.0, 0.0, 0.0)


def describe(rig: Rig, urdf: str | None = None) -> Description:
    return {
        "name": rig.name,
        "rate_hz": rig.loop.rate_hz,
        "axes": axis_names(rig.axes, rig.chassis is not None),
        "links": _links(rig),
        "has_imu": rig.devices.imu is not None,
        "wheel_radius_m": rig.chassis.wheel_radius_m if rig.chassis else None,
        "half_track_m": rig.chassis.half_track_m if rig.chassis else None,
        "urdf": urdf,
    }


def _links(rig: Rig) -> list[Link]:
    links: list[Link] = []
    if imu := rig.devices.imu:
        links.append(_link(BODY, IMU, _pose(imu.position_m, imu.rpy_deg)))
    if m := rig.mechanism:
        parent, origin = BODY, _pose(m.base_position_m, m.base_rpy_deg)
        for j, joint in enumerate(axis_names(m.joints, False)):
            links.append(_link(parent, f"link_{j + 1}", origin, joint))
            reach = _pose((m.dh_a_m[j], 0.0, m.dh_d_m[j]), (m.dh_alpha_deg[j], 0.0, 0.0))
            parent, origin = links[-1]["child"], turned(m.zeros_rad[j]).then(reach)
        lens = _pose(m.camera_position_m, m.camera_mount_rpy_deg)
        links += [_link(parent, TOOL, origin), _link(TOOL, CAMERA, lens)]
    elif camera := rig.devices.camera:
        housing = _pose(camera.position_m, (0.0, camera.pitch_deg, camera.yaw_deg))
        links.append(_link(BODY, CAMERA, housing.then(_pose(_HERE, _OPTICAL_RPY_DEG))))
    return links


def _link(parent: str, child: str, origin: Pose, joint: str | None = None) -> Link:
    return {
        "parent": parent,
        "child": child,
        "position_m": origin.position_m,
        "quaternion_xyzw": origin.quaternion_xyzw,
        "joint": joint,
    }


def _pose(position_m: Sequence[float], rpy_deg: Sequence[float]) -> Pose:
    roll, pitch, yaw = map(math.radians, rpy_deg)
    pitched = Pose(_HERE, (0.0, math.sin(pitch / 2), 0.0, math.cos(pitch / 2)))
    rolled = Pose(_HERE, (math.sin(roll / 2), 0.0, 0.0, math.cos(roll / 2)))
    return turned(yaw, position_m).then(pitched).then(rolled)
