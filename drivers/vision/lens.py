"""From pixels to rays, by a standard calibration file or a field of view."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

from ...config.errors import InputError
from ...rt_loop.compiler import Floats
from ..camera.frame import Lens

MAX_BYTES, MAX_BRACKETS = 1 << 20, 400
_COEFFICIENTS = {"plumb_bob": (4, 5, 8, 12, 14), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}


@dataclass(frozen=True)
class Intrinsics:
    size_px: tuple[int, int]
    matrix: Floats
    distortion: Floats
    is_fisheye: bool = False

    def rays(self, pixels: Floats, size_px: tuple[int, int]) -> Floats:
        """x/z and y/z for each row. The picture may be scaled from the one calibrated."""
        scaled = (pixels + 0.5) * np.divide(self.size_px, size_px) - 0.5
        undistort: Any = cv2.fisheye.undistortPoints if self.is_fisheye else cv2.undistortPoints
        return undistort(scaled.reshape(-1, 1, 2), self.matrix, self.distortion).reshape(-1, 2)

    def centre_px(self, size_px: tuple[int, int]) -> Floats:
        return (self.matrix[:2, 2] + 0.5) * np.divide(size_px, self.size_px) - 0.5


def pinhole(lens: Lens, size_px: tuple[int, int]) -> Intrinsics:
    focal_px, u, v = lens
    return Intrinsics(size_px, np.array([[focal_px, 0, u], [0, focal_px, v], [0, 0, 1]]), np.zeros(5))


def read_calibration(path: Path) -> Intrinsics:
    """ROS's camera_info YAML, or what OpenCV's FileStorage writes as YAML, XML or JSON."""
    remedy = "Give the file that ROS's camera_calibration or OpenCV's calibration sample wrote."
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        if max(text.count("["), text.count("{"), text.count("<")) > MAX_BRACKETS:
            raise ValueError("it is too deeply nested")
        return _intrinsics(_document(text))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. {remedy}") from None
    except KeyError as error:
        raise InputError(f"{path}: it has no {error.args[0]}. {remedy}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}. {remedy}") from None
    except (yaml.YAMLError, cv2.error, SystemError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path}: not a calibration file. {remedy}") from None


class _Loader(yaml.SafeLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise ValueError("it uses YAML aliases")
        return super().compose_node(parent, index)


def _document(text: str) -> dict[str, Any]:
    if "opencv" not in text or not text.lstrip().startswith(("%YAML", "<", "{")):
        return {key.lower(): value for key, value in yaml.load(text, _Loader).items()}
    storage, document = cv2.FileStorage(text.lstrip(), cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY), {}
    for key in storage.root().keys():  # noqa: SIM118
        node = storage.getNode(key)
        is_matrix = node.isMap() and "data" in node.keys()  # noqa: SIM118
        document[key.lower()] = node.mat() if is_matrix else node.string() if node.isString() else node.real()
    return document


def _intrinsics(document: dict[str, Any]) -> Intrinsics:
    def numbers(key: str) -> Floats:
        value = document[key]
        return np.array(value["data"] if isinstance(value, dict) else value, float).ravel()

    matrix, distortion = numbers("camera_matrix"), numbers("distortion_coefficients")
    width, height = float(document["image_width"]), float(document["image_height"])
    is_fisheye = document.get("fisheye_model") or document.get("distortion_model") == "fisheye"
    model = "equidistant" if is_fisheye else str(document.get("distortion_model", "plumb_bob")).lower()
    if model not in _COEFFICIENTS:
        raise ValueError(f"its distortion_model is none of {', '.join(_COEFFICIENTS)}")
    if len(distortion) not in _COEFFICIENTS[model] or not np.isfinite(distortion).all():
        raise ValueError(f"its distortion_coefficients do not suit {model}")
    if not (
        len(matrix) == 9
        and np.isfinite(matrix).all()
        and min(matrix[0], matrix[4]) > 0
        and 1 <= width < 1e5
        and 1 <= height < 1e5
    ):
        raise ValueError("its camera_matrix or its size is impossible")
    return Intrinsics((round(width), round(height)), matrix.reshape(3, 3), distortion, model == "equidistant")
