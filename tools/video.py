"""The frames of a video file, or of a folder of pictures."""

import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow

from ..config.errors import InputError
from ..drivers.camera.frame import CameraError, Image
from ..drivers.vision.capture import USUAL_RATE_HZ, open_video, rate_hz
from .photo import FORMATS, read_photo

MAX_FRAMES = 1_000_000
# Containers that state no count have it guessed from their length.
COUNT_SLACK_FRAMES, COUNT_SLACK_SHARE = 2, 0.02


def read_frames(path: Path) -> Iterator[tuple[float, Image]]:
    """Each with its time."""
    return _pictures(path) if path.is_dir() else _video(path)


def _pictures(folder: Path) -> Iterator[tuple[float, Image]]:
    suffixes = {suffix for suffix, name in Pillow.registered_extensions().items() if name in FORMATS}

    def pictures_in(place: Path) -> list[Path]:
        return [p for p in place.iterdir() if p.suffix.lower() in suffixes and not p.name.startswith(".")]

    # Tracking benchmarks keep the frames in a folder of their own, beside the true boxes.
    places = (
        [folder] if pictures_in(folder) else [p for p in folder.iterdir() if p.is_dir() and pictures_in(p)]
    )
    if len(places) != 1:
        raise InputError(f"{folder} holds no pictures. Give the folder with the frames, or a video file.")
    paths, shape = sorted(pictures_in(places[0]), key=_by_number), None
    if len(paths) > MAX_FRAMES:
        raise InputError(f"{folder} holds over {MAX_FRAMES:,} pictures. Split it.")
    for index, path in enumerate(paths):
        image = read_photo(path)
        if image.shape != (shape := shape or image.shape):
            raise InputError(
                f"{path} is not the size of {paths[0].name}. Keep only the frames in that folder."
            )
        yield index / USUAL_RATE_HZ, image


def _by_number(path: Path) -> list[str | int]:
    """Puts 2.jpg before 10.jpg."""
    return [int(part) if i % 2 else part.lower() for i, part in enumerate(re.split(r"([0-9]+)", path.stem))]


def _video(path: Path) -> Iterator[tuple[float, Image]]:
    try:
        capture = open_video(path)
    except CameraError as error:
        raise InputError(str(error)) from None
    stated, period_s, count, last_s = capture.get(cv2.CAP_PROP_FRAME_COUNT), 1 / rate_hz(capture), 0, 0.0
    try:
        while (read := capture.read())[0]:
            if count == MAX_FRAMES:
                raise InputError(f"{path} has over {MAX_FRAMES:,} frames. Cut it shorter.")
            last_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1e3
            yield count * period_s, np.asarray(read[1], np.uint8)
            count += 1
    finally:
        capture.release()
    # At a varying rate there are fewer frames than stated, but they reach the end.
    reached = max(count, last_s / period_s + 1)
    if not count or reached < (1 - COUNT_SLACK_SHARE) * stated - COUNT_SLACK_FRAMES:
        raise InputError(f"{path}: damaged or cut short after {count} frames. Copy or save it again.")
