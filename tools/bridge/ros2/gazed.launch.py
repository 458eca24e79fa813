"""ros2 launch "$(gazed bridge ros2 --launch-file)" namespace:=scout allow_arming:=true"""

# pyright: reportMissingImports=false
import sys
from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction

ARGUMENTS = {
    "namespace": ("", "Keeps this robot's topics apart from another's."),
    "socket": ("", "The daemon's control socket, if it is not the usual one."),
    "allow_arming": ("false", "Lets anyone on the ROS network arm the robot."),
}


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_bridge)])


def _bridge(context: LaunchContext) -> list[ExecuteProcess]:
    given = context.launch_configurations
    words = [sys.executable, str(Path(__file__).resolve().with_name("start.py"))]
    words += [f"--namespace={given['namespace']}"]
    words += ["--allow-arming"] * (given["allow_arming"].lower() == "true")
    environment = {"GAZED_SOCKET": given["socket"]} if given["socket"] else {}
    return [ExecuteProcess(cmd=words, additional_env=environment, name="gazed", output="screen")]
