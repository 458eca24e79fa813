"""What a robot may leave out of its install, and how to get it back. Imports nothing heavy."""

import importlib.util
import shlex
import sys

from ...config.errors import Refusal

# Module: its package on PyPI.
OPTIONAL = {
    "aiohttp": "aiohttp",
    "cv2": "opencv-contrib-python-headless",
    "joblib": "joblib",
    "matplotlib": "matplotlib",
    "mujoco": "mujoco-core",
    "PIL": "pillow",
    "prometheus_client": "prometheus-client",
    "rich": "rich",
    "scipy": "scipy",
    "tomlkit": "tomlkit",
}


def lacking(module: str) -> Refusal:
    pip = f"{shlex.quote(sys.executable)} -m pip install"
    return Refusal(
        f"This needs {OPTIONAL[module]}, which is not installed. Run `{pip} {OPTIONAL[module]}`, "
        f"or `{pip} .` in gazed's folder for everything."
    )


def require(module: str) -> None:
    """For what only a child process imports, which would fail out of sight."""
    if importlib.util.find_spec(module) is None:
        raise lacking(module)
