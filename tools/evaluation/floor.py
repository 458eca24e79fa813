"""Where the sensors say that the target is. What they miss is an error that no law can remove."""

import numpy as np
from scipy.spatial.transform import Rotation

from ...config.mechanism import Mechanism
from ...rt_loop.compiler import Floats


def sensed_sight(mechanism: Mechanism, angles_rad: Floats, target_m: Floats) -> Floats:
    """Takes a target from the body's frame into the camera's, through rigid links. A row for each instant."""

    def into(rpy_deg: list[float], point_m: Floats) -> Floats:
        return point_m @ Rotation.from_euler("xyz", rpy_deg, degrees=True).as_matrix()

    point_m = into(mechanism.base_rpy_deg, target_m - mechanism.base_position_m)
    for j, angle_rad in enumerate((angles_rad + mechanism.zeros_rad).T):
        (x, y, z), cos, sin = point_m.T, np.cos(angle_rad), np.sin(angle_rad)
        turned_m = [cos * x + sin * y - mechanism.dh_a_m[j], cos * y - sin * x, z - mechanism.dh_d_m[j]]
        point_m = into([mechanism.dh_alpha_deg[j], 0.0, 0.0], np.column_stack(turned_m))
    return into(mechanism.camera_mount_rpy_deg, point_m - mechanism.camera_position_m)
