"""A box in a picture."""

import math
from typing import NamedTuple, Self

from ...config.errors import InputError
from ..camera.frame import Image

MIN_SIDE_PX = 4


class Box(NamedTuple):
    """Left, top, width and height. The first pixel spans 0 to 1, so its centre `u`, `v` is 0, 0."""

    x: float
    y: float
    w: float
    h: float

    @classmethod
    def around(cls, u: float, v: float, w: float, h: float) -> Self:
        return cls(u + 0.5 - w / 2, v + 0.5 - h / 2, w, h)

    @property
    def u(self) -> float:
        return self.x + self.w / 2 - 0.5

    @property
    def v(self) -> float:
        return self.y + self.h / 2 - 0.5

    @property
    def size_px(self) -> float:
        return math.sqrt(self.w * self.h)

    def sizes_from(self, other: "Box") -> float:
        """The distance between the centres, in this box's widths and heights."""
        return math.hypot((self.u - other.u) / self.w, (self.v - other.v) / self.h)

    def clipped(self, image: Image) -> "Box":
        height, width = image.shape[:2]
        x, y = max(self.x, 0.0), max(self.y, 0.0)
        return Box(
            x, y, max(min(self.x + self.w, width) - x, 0.0), max(min(self.y + self.h, height) - y, 0.0)
        )


def chosen_box(box: Box, image: Image) -> Box:
    """The part of a user's box that is in the picture, which must be most of it."""
    inside, (height, width) = box.clipped(image), image.shape[:2]
    given = " ".join(f"{value:g}" for value in box)
    if not min(box.w, box.h) >= MIN_SIDE_PX:
        raise InputError(f"The box {given} is too small. Give X Y W H, at least {MIN_SIDE_PX} pixels a side.")
    if min(inside.w, inside.h) < MIN_SIDE_PX or 2 * inside.w * inside.h < box.w * box.h:
        raise InputError(
            f"The box {given} is outside the picture of {width}×{height} pixels. "
            "Give its left, top, width and height, counted from the top left."
        )
    return inside
