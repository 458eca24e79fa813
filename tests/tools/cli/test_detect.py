import json
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from gazed.tools.cli.main import main
from support.following import moving_square, write_video
from support.pictures import BLUE, backdrop, paint

PICTURE = paint(paint(paint(backdrop(), 80, 60, 30), 230, 170, 20, BLUE), 250, 50, 10)
UPRIGHT = Image.fromarray(PICTURE[..., ::-1])


@pytest.fixture
def detect(capsys):
    def run(*words, expect=0):
        assert main(["detect", *map(str, words), "--json"]) == expect
        output = capsys.readouterr()
        return output.err if expect else json.loads(output.out)

    return run


@pytest.fixture
def photo(tmp_path):
    UPRIGHT.save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def place(result):
    return pytest.approx((result["u"], result["v"], result["radius"]), abs=1)


def test_by_name_and_by_pick(detect, photo):
    assert place(detect(photo)) == (80, 60, 30)
    assert place(detect(photo, "--color", "Blue")) == (230, 170, 20)
    assert place(detect(photo, "--pick", 252, 48)) == (250, 50, 10)
    assert detect(photo, "--color", "green") == {"found": False, "u": None, "v": None, "radius": None}


def rotated(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    UPRIGHT.rotate(90, expand=True).save(path, exif=exif)


def with_a_hidden_disc(path):
    alpha = cv2.circle(np.full(PICTURE.shape[:2], 255, np.uint8), (100, 170), 65, 0, -1)
    cv2.imwrite(path, np.dstack([paint(PICTURE.copy(), 100, 170, 55), alpha]))


SAVED = {
    "rotated.jpg": rotated,
    "rotated.png": rotated,
    "alpha.png": with_a_hidden_disc,
    "sixteen.png": lambda path: cv2.imwrite(path, PICTURE.astype(np.uint16) * 257),
    "sixteen.tif": lambda path: cv2.imwrite(path, PICTURE.astype(np.uint16) * 257),
    "cmyk.jpg": lambda path: UPRIGHT.convert("CMYK").save(path),
    "palette.gif": UPRIGHT.save,
    "é ü.WEBP": UPRIGHT.save,
    "really-a-png.jpg": lambda path: UPRIGHT.save(path, "png"),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_circle(detect, tmp_path, name):
    SAVED[name](tmp_path / name)
    assert place(detect(tmp_path / name)) == (80, 60, 30)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_grey_picture_has_no_coloured_circle(detect, tmp_path, dtype):
    cv2.imwrite(tmp_path / "grey.png", PICTURE[..., 0].astype(dtype))
    assert not detect(tmp_path / "grey.png")["found"]


def claiming(png, side):
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda png: b"", "not a picture"),
        (lambda png: b"u,v\n1,2\n", "not a picture"),
        (lambda png: png[: len(png) // 2], "damaged"),
        (lambda png: claiming(png, 12_000), "Scale it down"),
        (lambda png: claiming(png, 100_000), "Scale it down"),
    ],
)
def test_bad_files_are_refused(detect, photo, spoil, message):
    photo.write_bytes(spoil(photo.read_bytes()))
    assert message in detect(photo, expect=2)


def test_bad_arguments_are_refused_and_the_photo_is_kept(detect, photo, tmp_path):
    before = photo.read_bytes()
    assert "No such file" in detect(tmp_path / "missing.jpg", expect=2)
    assert "directory" in detect(tmp_path, expect=2)
    assert "outside the picture" in detect(photo, "--pick", 320, 10, expect=2)
    assert "grey" in detect(photo, "--pick", 160, 200, expect=2)
    assert "would replace" in detect(photo, "--overlay", photo, expect=2)
    assert ".png" in detect(photo, "--overlay", tmp_path / "marked.txt", expect=2)
    assert "cannot write" in detect(photo, "--overlay", tmp_path / "missing" / "marked.png", expect=2)
    assert photo.read_bytes() == before


def test_the_overlay_marks_the_circle_only(detect, photo, tmp_path):
    detect(photo, "--overlay", tmp_path / "marked.png")
    rows, columns = np.nonzero((cv2.imread(tmp_path / "marked.png") != PICTURE).any(axis=2))
    assert np.hypot(columns - 80, rows - 60).max() == pytest.approx(32, abs=2)


BOX = ("--box", 20, 40, 30, 30)


def test_a_box_is_followed_through_a_video_and_null_once_gone(detect, tmp_path):
    boxes = detect(write_video(tmp_path / "clip.avi", moving_square(20, gone_from=10)), *BOX)["boxes"]
    assert np.array(boxes[:10]) == pytest.approx(
        np.array([[20 + 2 * i, 40, 30, 30] for i in range(10)]), abs=2
    )
    assert boxes[15:] == [None] * 5


def test_frames_in_a_folder_are_taken_by_number(detect, tmp_path):
    (tmp_path / "img").mkdir()
    for name in ("groundtruth.txt", "img/.DS_Store", "img/._1.png"):
        (tmp_path / name).write_text("20,40,30,30")
    for index, picture in enumerate(moving_square(4), 8):
        Image.fromarray(picture).save(tmp_path / f"img/frame{index}.PNG")
    assert [box[0] for box in detect(tmp_path, *BOX)["boxes"]] == pytest.approx([20, 22, 24, 26], abs=1)


def test_what_cannot_be_followed_is_explained(detect, tmp_path):
    clip = write_video(tmp_path / "clip.avi", moving_square(12))
    assert "outside the picture" in detect(clip, "--box", 500, 40, 30, 30, expect=2)
    assert "no pictures" in detect(tmp_path, *BOX, expect=2)
    assert "backbone" in detect(clip, *BOX, "--weights", tmp_path, expect=2)
    for name in ("backbone.onnx", "head.onnx"):
        (tmp_path / name).write_text("not a network")
    assert "no working NanoTrack" in detect(clip, *BOX, "--weights", tmp_path, expect=2)
    for share in (0.6, 0.001):
        clip.write_bytes(clip.read_bytes()[: round(share * clip.stat().st_size)])
        assert "damaged" in detect(clip, *BOX, expect=2)
