import cv2
import numpy as np
import pytest

from gazed.config.errors import InputError
from gazed.drivers.vision.lens import read_calibration

MATRIX = np.array([[500.0, 0, 330], [0, 505, 235], [0, 0, 1]])
DISTORTION = np.array([-0.2, 0.05, 0.001, -0.002, 0.0])
RAYS = np.array([[0.3, -0.2], [-0.1, 0.25]])
POINTS = np.column_stack([RAYS, [1, 1]])
ROS = f"""image_width: 640
image_height: 480
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: {MATRIX.ravel().tolist()}
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: {DISTORTION.tolist()}
"""
PIXELS = cv2.projectPoints(POINTS, np.zeros(3), np.zeros(3), MATRIX, DISTORTION)[0].reshape(-1, 2)


def saved(tmp_path, text):
    (tmp_path / "camera.yaml").write_bytes(text.encode())
    return tmp_path / "camera.yaml"


@pytest.mark.parametrize("text", [ROS, "\ufeff" + ROS.replace("\n", "\r\n"), "# By opencv.\n\n" + ROS])
def test_a_ros_file_undoes_the_distortion_at_any_scale(tmp_path, text):
    lens = read_calibration(saved(tmp_path, text))
    assert lens.rays(PIXELS, (640, 480)) == pytest.approx(RAYS, abs=1e-4)
    assert lens.rays(2 * PIXELS + 0.5, (1280, 960)) == pytest.approx(RAYS, abs=1e-4)


def test_a_fisheye(tmp_path):
    text = ROS.replace("plumb_bob", "equidistant").replace("-0.002, 0.0]", "-0.002]")
    pixels = cv2.fisheye.distortPoints(RAYS[None], MATRIX, DISTORTION[:4])[0]
    assert read_calibration(saved(tmp_path, text)).rays(pixels, (640, 480)) == pytest.approx(RAYS, abs=1e-4)


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
def test_what_opencv_writes(tmp_path, suffix):
    storage = cv2.FileStorage(str(tmp_path / f"camera.{suffix}"), cv2.FILE_STORAGE_WRITE)
    values = {"calibration_time": "noon", "image_width": 640, "image_height": 480, "camera_matrix": MATRIX}
    for key, value in (values | {"distortion_coefficients": DISTORTION[:, None]}).items():
        storage.write(key, value)
    storage.release()
    assert read_calibration(tmp_path / f"camera.{suffix}").rays(PIXELS, (640, 480)) == pytest.approx(
        RAYS, abs=1e-4
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not a calibration file"),
        ("<opencv_storage><a>", "not a calibration file"),
        ("[" * 5000, "nested"),
        ("a: &a [1]\nb: [*a, *a]", "aliases"),
        (ROS.replace("camera_matrix", "k"), "no camera_matrix"),
        (ROS.replace("500.0", "0"), "impossible"),
        (ROS.replace("640", ".inf"), "impossible"),
        (ROS.replace("-0.2", ".nan"), "distortion_coefficients"),
        (ROS.replace("plumb_bob", "omni"), "distortion_model"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read_calibration(saved(tmp_path, text))
