"""What other programs call the robot's axes and frames. Imports nothing, so that a bridge stays light."""

WORLD, BODY, IMU, CAMERA = "odom", "base_link", "imu_link", "camera_optical_frame"
WHEEL_NAMES = ("right_wheel", "left_wheel")


def axis_names(axes: int, has_wheels: bool) -> list[str]:
    wheels = WHEEL_NAMES if has_wheels else ()
    return [*(f"joint_{j + 1}" for j in range(axes - len(wheels))), *wheels]
