"""Reads photographs as people have them, and marks a circle on one."""

import io
import warnings
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageOps, UnidentifiedImageError

from ..config.errors import InputError
from ..drivers.camera.color import hue_and_chroma
from ..drivers.camera.finder import Circle
from ..drivers.camera.frame import Image

MAX_BYTES, MAX_PIXELS, MAX_SIDE_PX = 256 * 2**20, 120_000_000, 32_000
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM", "JPEG2000")
PICK_REACH_PX, MIN_PICK_CHROMA = 2, 20
MARK_BITS = 4


def read_photo(path: Path) -> Image:
    """Upright as a viewer shows it, on white where it is transparent, in 8-bit blue, green, red."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give a picture file.") from None
    too_large = InputError(
        f"{path}: larger than {MAX_BYTES >> 20} MiB, {MAX_PIXELS // 10**6} megapixels "
        f"or {MAX_SIDE_PX} pixels a side. Scale it down."
    )
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Pillow.open(io.BytesIO(data), formats=FORMATS) as photo,
        ):
            if (
                len(data) > MAX_BYTES
                or photo.width * photo.height > MAX_PIXELS
                or max(photo.size) > MAX_SIDE_PX
            ):
                raise too_large
            ImageOps.exif_transpose(photo, in_place=True)
            return _as_bgr(photo)
    except Pillow.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: not a picture in a known format. Save it as JPEG or PNG.") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"{path}: damaged ({error}). Copy or save it again.") from None


def _as_bgr(photo: Pillow.Image) -> Any:
    if photo.mode.startswith("I"):
        # Pillow would clip 16-bit grey to 8 bits, not scale it.
        return cv2.cvtColor((np.asarray(photo) >> 8).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    if photo.has_transparency_data:
        photo = Pillow.alpha_composite(Pillow.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
    # Each conversion is a copy, of up to half a gigabyte.
    pixels = (photo if photo.mode == "RGB" else photo.convert("RGB")).tobytes("raw", "BGR")
    return np.frombuffer(pixels, np.uint8).reshape(photo.height, photo.width, 3)


def picked_hue_deg(image: Image, u: int, v: int) -> float:
    height, width = image.shape[:2]
    if not (0 <= u < width and 0 <= v < height):
        raise InputError(f"--pick {u} {v} is outside the picture, which is {width} wide and {height} high.")
    top, left = max(v - PICK_REACH_PX, 0), max(u - PICK_REACH_PX, 0)
    patch = image[top : v + PICK_REACH_PX + 1, left : u + PICK_REACH_PX + 1].reshape(-1, 3)
    # The half that is most like the pixel itself, as a small target has background all around.
    alike = np.argsort(np.abs(patch - image[v, u].astype(int)).sum(axis=1))[: (len(patch) + 1) // 2]
    hue_deg, chroma = hue_and_chroma(patch[alike])
    if chroma < MIN_PICK_CHROMA:
        raise InputError(f"--pick {u} {v} is white, grey or black. Pick a vivid part of the target.")
    return hue_deg


def write_overlay(path: Path, image: Image, circle: Circle | None) -> None:
    marked = image.copy()
    if circle:
        angles = np.linspace(0, 2 * np.pi, 180)
        edge = (circle.ellipse @ [np.cos(angles), np.sin(angles), np.ones_like(angles)]).T
        arm = circle.radius_px / 4 * np.eye(2)
        cross = [np.array([[circle.u, circle.v]]) + [-half, half] for half in arm]  # noqa: RUF005
        lines = [np.rint(line * 2**MARK_BITS).astype(np.int32) for line in (edge, *cross)]
        thickness = max(round(max(image.shape) / 800), 1)
        for color, width in (((0, 0, 0), thickness + 2), ((255, 255, 255), thickness)):
            cv2.polylines(marked, lines, False, color, width, cv2.LINE_AA, MARK_BITS)
    try:
        is_encoded, data = cv2.imencode(path.suffix, marked)
    except cv2.error:
        is_encoded, data = False, b""
    if not is_encoded:
        raise InputError(f"--overlay {path}: cannot be written in that format. End its name in .png or .jpg.")
    try:
        path.write_bytes(bytes(data))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Choose another place.") from None
