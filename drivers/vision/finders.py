"""Locators that find their target afresh in every picture: markers and coloured balls."""

import cv2

from ..camera.color import Hues
from ..camera.finder import find_circles
from ..camera.frame import Image
from .box import Box

# Those that chance patterns imitate least come first.
FAMILIES = (
    *("APRILTAG_36h11", "6X6_1000", "7X7_1000", "ARUCO_MIP_36h12", "5X5_1000", "APRILTAG_25h9"),
    *("ARUCO_ORIGINAL", "4X4_1000", "APRILTAG_16h5"),
)
NEAR_SIZES, BALL_SIZE_RATIO = 3.0, 1.6


class MarkerLocator:
    """The marker's family is the first in which its number is seen."""

    def __init__(self, number: int) -> None:
        self._number, settings = number, cv2.aruco.DetectorParameters()
        settings.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
        families = [
            cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{name}")) for name in FAMILIES
        ]
        self._detector = cv2.aruco.ArucoDetector(families, settings)
        self._was_seen = False

    def candidates(self, image: Image, expected: Box | None, reach_sizes: float) -> list[Box]:
        if expected and self._was_seen:
            # The whole picture takes several times as long.
            side_px = 2 * NEAR_SIZES * expected.size_px
            x, y, w, h = map(int, Box.around(expected.u, expected.v, side_px, side_px).clipped(image))
            if w and h and (boxes := self._detect(image[y : y + h, x : x + w], x, y)):
                return boxes
        return self._detect(image, 0, 0)

    def accept(self, image: Image, box: Box | None) -> None:
        self._was_seen = box is not None

    def _detect(self, image: Image, left_px: int, top_px: int) -> list[Box]:
        corners, numbers, _, families = self._detector.detectMarkersMultiDict(image)
        if numbers is None:
            return []
        seen = zip(corners, numbers.ravel(), families.ravel(), strict=True)
        found = [(int(family), points[0]) for points, number, family in seen if number == self._number]
        if not found:
            return []
        first = min(family for family, _ in found)
        if len(self._detector.getDictionaries()) > 1:
            self._detector.setDictionaries([self._detector.getDictionaries()[first]])
        quads = [points + (left_px, top_px) for family, points in found if family == first]  # noqa: RUF005
        return [
            Box.around(*quad.mean(axis=0).tolist(), *(quad.max(0) - quad.min(0)).tolist()) for quad in quads
        ]


class BallLocator:
    def __init__(self, hues: Hues) -> None:
        self._hues = hues

    def candidates(self, image: Image, expected: Box | None, reach_sizes: float) -> list[Box]:
        circles = find_circles(image, self._hues)
        boxes = [Box.around(each.u, each.v, 2 * each.radius_px, 2 * each.radius_px) for each in circles]
        if not expected:
            return boxes
        # A ball that turns leaves its course, so it may be further from it than a box that is searched for.
        ratio = BALL_SIZE_RATIO * reach_sizes**0.25
        return [
            box
            for box in boxes
            if expected.sizes_from(box) < 4 * reach_sizes and 1 / ratio < box.w / expected.w < ratio
        ]

    def accept(self, image: Image, box: Box | None) -> None:
        pass
