"""The picture in which sightings are given."""

import math
from typing import Annotated

from pydantic import Field

from .base import Section

MAX_SIDE_PX = 8192


class Lens(Section):
    size_px: list[Annotated[int, Field(ge=16, le=MAX_SIDE_PX)]] = Field(
        default=[640, 480], min_length=2, max_length=2
    )
    """Width and height of the pictures behind `Client.sight`, and those asked of an `opencv` camera."""
    fov_deg: float = Field(default=62.7, ge=1, le=150)
    """The angle across the picture's width. For a camera that calibrates itself it is only a first guess."""

    def focal_px(self, width_px: int) -> float:
        return width_px / 2 / math.tan(math.radians(self.fov_deg) / 2)
