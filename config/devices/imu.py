"""What the section of any IMU holds, whoever makes it."""

from ..base import DeviceSection, Vector3


class ImuSection(DeviceSection):
    position_m: Vector3 = [0.0, 0.0, 0.0]
    """Where the IMU sits on the body (x forward, y left, z up)."""
    rpy_deg: Vector3 = [0.0, 0.0, 0.0]
    """Its roll, pitch and yaw on the body. All zero when it is upright with its x axis forward."""
